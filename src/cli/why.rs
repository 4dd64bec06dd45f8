//! `installgate why`: one look at what is not ready, with the caller's permissions.

use std::path::PathBuf;

use console::Term;
use serde_json::{Value, json};

use super::{
    Connection, Error, Exit,
    exit::unless_signalled,
    logging, names,
    output::{self, Format},
    remote::RemoteGate,
    render,
    run::{Drafted, Inputs, Source, Timings, Words},
};
use crate::{
    api::{self, CauseReason, Gate},
    cluster::Api,
    engine::{self, Findings},
    evidence::FoundRoot,
    health::Conditions,
    observe::Probing,
    sandbox::Sandbox,
};

const TARGETS: &str = "What to look at";
const EXAMPLES: &str = "\
Looks once, waits for nothing, and needs neither the CRD nor the operator.
With no target it looks at the whole namespace, or with -A the cluster.
Exits 0 if everything is ready, and 1 if anything is not or could not be read.
If you may not list Secrets, it says that Helm's releases were not checked, and judges the rest.

Examples:
  installgate why -n shop
  installgate why -A
  installgate why deploy/web
  installgate why helmreleases --all -A
  installgate why --helm-release cm
  installgate why storage              (the gate of that name)
  installgate why -o json | jq -r '.roots[].message'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_args = in_own_words)]
pub struct Args {
    /// The gate to look at, if the input has several
    #[arg(long, requires = "files")]
    name: Option<String>,
    /// Argo CD health scripts, laid out as GROUP/KIND/health.lua
    #[arg(long, value_name = "DIR")]
    health_dir: Option<PathBuf>,
    /// With json or yaml, the roots are printed as one object
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    words: Words,
}

/// `run` describes the same arguments as things to wait for.
fn in_own_words(argument: clap::Arg) -> clap::Arg {
    let help = match argument.get_id().as_str() {
        "names" => "A gate's name, or objects as kubectl names them: deploy/web, or a type with its names, -l or --all",
        "helm_release" => {
            "A Helm release and all its objects. Helm's variables, such as HELM_NAMESPACE, say where it is"
        }
        "manifests" => "The objects in a file, a directory, or - for standard input",
        "files" => "A gate, or else the objects, in a file, a directory, or - for standard input",
        "kustomize" => "The objects that `kubectl kustomize` gives for this directory",
        "field_selector" => "The objects of the type that have these fields",
        "url" => "A URL, which must answer a GET request with a status from 200 to 299",
        "tcp" => "An address, which must accept a TCP connection",
        "selector" => "The objects of the type that have these labels",
        "all" => "All objects of the type",
        "contents" => "Also all that the named Kustomization, HelmRelease or Application applied",
        "then" => "Look at what follows only if all before it is ready",
        "state" | "goals" | "recursive" | "all_namespaces" | "min_ready" | "revision" | "except" => {
            return argument.help_heading(TARGETS);
        }
        _ => return argument,
    };
    argument.help(help).help_heading(TARGETS)
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    logging::start_if_asked();
    let Some((place, findings)) = super::block_on(unless_signalled(look(args, connection)))? else {
        return Ok(Exit::BadInput);
    };
    match args.output {
        Format::Text => output::print(&render::findings(&findings, &place, output::style_of(&Term::stdout())))?,
        format => output::print_data(format, &to_json(&findings))?,
    }
    Ok(if findings.is_ready() { Exit::Success } else { Exit::Failure })
}

/// With words for where it looked, such as ` in namespace shop`. `None` if a file has problems.
async fn look(args: &Args, flags: &Connection) -> Result<Option<(String, Findings)>, Error> {
    let sandbox = Sandbox::new(args.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
    let (words, timings, name) = (&args.words, &Timings::default(), args.name.as_deref());
    let source = Source { name, words, timings, connect_within: None, is_kubectl_wait: false };
    let inputs = Inputs::read(words)?;
    let has_gate_file = inputs.has_gate();
    let probing = Probing::Caller { allows_commands: false, proxy_for: super::connection::proxy_for };
    if words.names_no_target() {
        if !words.has_no_flag_but_all_namespaces() {
            return Err(Error::BadInput("these flags need a target, as in: why pods -l app=web".into()));
        }
        let api = source.connect(flags).await?;
        let namespace = words.links[0].all_namespaces.is_none().then(|| api.default_namespace());
        let observers = engine::local_observers(&api, sandbox, namespace.unwrap_or_default(), probing);
        let findings = engine::look_at_namespace(observers, namespace).await;
        let mut findings = findings.map_err(|error| Error::Unreachable(error.to_string()))?;
        if let Some(namespace) = namespace {
            findings.roots.extend(namespace_itself(&api, namespace).await?);
        }
        let place = namespace.map_or(" in the cluster".into(), |namespace| format!(" in namespace {namespace}"));
        return Ok(Some((place, findings)));
    }
    let (api, gate) = if let Some(name) = words.gate_name() {
        stored_gate(flags, &name).await?
    } else {
        let Some(Drafted { draft, connection, api }) = source.draft(inputs, flags, &sandbox).await? else {
            return Ok(None);
        };
        let api = if let Some(api) = api { api } else { source.connect(&connection).await? };
        let namespace = draft.namespace.unwrap_or_else(|| api.default_namespace().to_owned());
        (api, Gate::unstored(namespace, draft.name, draft.spec))
    };
    let invalid = |problem| Error::Failed(format!("gate {} is invalid: {problem}", render::full_name(&gate)));
    let spec = gate.spec.clone().map_err(invalid)?;
    if let Some(problem) = api::validate_unstored(&spec, &gate.namespace, &gate.name).into_iter().next() {
        return Err(invalid(problem));
    }
    let observers = engine::local_observers(&api, sandbox, &gate.namespace, probing);
    let mut findings = Box::pin(engine::look_at_gate(observers, &gate, &spec)).await.map_err(Error::Unreachable)?;
    if findings.roots.iter().any(|root| root.reason == Some(CauseReason::NotFound)) {
        findings.notes.extend(names::advice_on_targets(&api, &gate).await);
    }
    let is_gate = gate.is_stored() || has_gate_file;
    Ok(Some((if is_gate { format!(" for gate {}", render::full_name(&gate)) } else { String::new() }, findings)))
}

async fn stored_gate(connection: &Connection, name: &str) -> Result<(Api, Gate), Error> {
    let remote = RemoteGate::open(connection, name, None).await?;
    let gate = remote.get().await.map_err(|error| match error {
        Error::BadInput(missing) => {
            Error::BadInput(format!("{missing}; for other objects write TYPE/NAME, or TYPE --all"))
        }
        other => other,
    })?;
    Ok((remote.api, gate))
}

/// A namespace that is misspelt, or cannot be deleted, may have nothing in it that is not ready.
async fn namespace_itself(api: &Api, name: &str) -> Result<Option<FoundRoot>, Error> {
    match api.get_json::<Value>(&format!("/api/v1/namespaces/{name}")).await {
        Err(error) if error.code() == Some(404) => {
            names::missing_namespace(api, name).await.map(Error::BadInput).map_or(Ok(None), Err)
        }
        Ok(namespace) if namespace["status"]["phase"] == "Terminating" => {
            let conditions = Conditions::of(&namespace["status"], None);
            let blocker = conditions.with("NamespaceFinalizersRemaining", "True").map(|it| it.to_string());
            let (reason, object) =
                (blocker.as_ref().map(|_| CauseReason::FinalizerPending), format!("Namespace/{name}"));
            let detail = blocker.map_or("is being deleted".into(), |blocker| format!("is being deleted: {blocker}"));
            Ok(Some(FoundRoot::new(reason, &object, None, &detail)))
        }
        _ => Ok(None),
    }
}

fn to_json(findings @ Findings { roots, unread, left_out, notes, .. }: &Findings) -> Value {
    let unread = unread.iter().map(
        |it| json!({"kind": it.kind, "namespace": it.namespace, "error": it.error.as_deref().unwrap_or("forbidden")}),
    );
    json!({"ready": findings.is_ready(), "roots": roots, "unread": unread.collect::<Vec<_>>(), "leftOut": left_out, "notes": notes})
}
