//! `installgate health`: the verdict on objects in a file.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{
    Error, Exit,
    input::{self, Document, Files},
    output::{self, Format},
};
use crate::{
    api::{Link, Spec, Target, limits},
    health::{self, Facts, Judgement, Membership, Verdict},
    object::RawObject,
    sandbox::{Owner, Sandbox},
    text,
};

const EXAMPLES: &str = "\
Exits 0 if every object is Ready, and 1 if not.

Examples:
  kubectl get deployments -o yaml | installgate health -f -
  kubectl get pvc data -o yaml | installgate health -f - --cel \"status.phase == 'Bound'\"
  installgate health -f broker.yaml --lua health.lua -o json";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// A file with an Argo CD health script, by which to judge every object
    #[arg(long, value_name = "SCRIPT")]
    lua: Option<PathBuf>,
    /// A CEL expression by which to judge every object, as a target's `cel` would
    #[arg(long, value_name = "EXPRESSION")]
    cel: Option<String>,
    /// A directory of Argo CD health scripts, laid out as GROUP/KIND/health.lua
    #[arg(long, value_name = "DIR")]
    health_dir: Option<PathBuf>,
    /// With json, one line an object
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct VerdictLine<'a> {
    verdict: Verdict,
    message: &'a str,
    lua_status: Option<&'a str>,
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let sandbox = Sandbox::new(args.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
    super::block_on(async {
        let mut target = Target { name: Some(String::new()), ..Target::default() };
        if let Some(path) = &args.lua {
            target.lua = Some(read_script(path, &sandbox).await?.into());
        }
        if let Some(source) = &args.cel {
            target.cel = Some(source.as_str().into());
            check_code("--cel", Target { cel: target.cel.clone(), ..Target::default() }, &sandbox).await?;
        }
        let facts = Facts::at(Timestamp::now());
        let mut worst = None;
        for document in args.files.documents(input::OBJECTS_BYTES) {
            let objects = [aim(&mut target, &document?)?];
            for membership in sandbox.judge(Owner::COMMAND, &target, &facts, &objects).await {
                // Only a set leaves objects out.
                let Membership::Member(judgement) = membership else { continue };
                worst = worst.max(Some(judgement.verdict));
                print(&target, &objects[0], &judgement, args.output)?;
            }
        }
        match worst {
            None => Err(Error::BadInput(format!("no objects in {}", args.files.describe()))),
            Some(Verdict::Ready) => Ok(Exit::Success),
            Some(_) => Ok(Exit::Failure),
        }
    })
}

async fn read_script(path: &Path, sandbox: &Sandbox) -> Result<String, Error> {
    let name = path.display();
    let script = fs::read_to_string(path).map_err(|error| Error::BadInput(format!("cannot read {name}: {error}")))?;
    check_code(&name.to_string(), Target { lua: Some(script.as_str().into()), ..Target::default() }, sandbox).await?;
    Ok(script)
}

/// `name` is what errors call the target's one expression or script.
async fn check_code(name: &str, target: Target, sandbox: &Sandbox) -> Result<(), Error> {
    let spec = Spec { links: vec![Link { wait_for: vec![target], ..Link::default() }], ..Spec::default() };
    if let Some(problem) = sandbox.problems(Owner::COMMAND, &spec).await.first() {
        return Err(Error::BadInput(format!("{name} {}", problem.message)));
    }
    let mistake = sandbox.mistakes(Owner::COMMAND, &spec).await.into_iter().find(|mistake| mistake.is_fatal);
    mistake.map_or(Ok(()), |mistake| Err(Error::BadInput(format!("{name}: {}", mistake.problem.message))))
}

/// Points `target` at the document's kind, and returns its object.
fn aim(target: &mut Target, document: &Document) -> Result<Arc<RawObject>, Error> {
    let field = |name| document.value[name].as_str().unwrap_or_default().to_owned();
    (target.api_version, target.kind) = (field("apiVersion"), field("kind"));
    let kind = &target.kind;
    // A cluster would refuse these, and here they would get the generic rule in place of their own.
    let flaw = if kind.is_empty() {
        "not a Kubernetes object: it has no kind".to_owned()
    } else if !kind.chars().all(|character| character.is_ascii_alphanumeric() || character == '-') {
        format!("{kind:?} is not a kind")
    } else if let Some(meant) = health::misspelt_kind(target.group(), kind) {
        format!("the kind {kind} is spelt {meant}")
    } else {
        return RawObject::from_value(&document.value).map(Arc::new).map_err(|error| Error::Failed(error.to_string()));
    };
    Err(Error::BadInput(format!("{}: {flaw}", document.position())))
}

fn print(target: &Target, object: &RawObject, judgement: &Judgement, format: Format) -> Result<(), Error> {
    let line = VerdictLine {
        verdict: judgement.verdict,
        message: &judgement.message,
        lua_status: judgement.lua_status.as_deref(),
        api_version: &target.api_version,
        kind: &target.kind,
        namespace: object.key.namespace(),
        name: Some(object.key.name()).filter(|name| !name.is_empty()),
    };
    match format {
        Format::Json => output::print_json_line(&line),
        Format::Yaml => output::print("---\n").and_then(|()| output::print_yaml(&line)),
        Format::Text => {
            let path = [Some(line.kind), line.namespace, line.name].into_iter().flatten().collect::<Vec<_>>().join("/");
            let verdict = format!("{:?}", line.verdict);
            output::print(&format!("{verdict:<11}  {}: {}\n", text::line(&path, limits::MESSAGE_BYTES), line.message))
        }
    }
}
