//! `installgate run`: the operator's engine, with the caller's permissions and no writes.
//!
//! A `Draft` of the gate comes from its `source`: a file (`file`, `subset`) or the command line (`words`, `build`, `manifests`).
//! `helm` and `connect` find its cluster, and this file hands it to `engine::run_locally` and shows each status.

mod build;
mod connect;
mod file;
mod helm;
mod manifests;
mod source;
mod subset;
mod words;

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use self::connect::LaterConnection;
pub(super) use self::{
    build::Settings,
    source::{Drafted, Source},
    words::Words,
};
use super::{
    Connection, DefaultNamespace, Error, Exit,
    exit::unless_signalled,
    flags, logging,
    output::{self, Format},
    progress::ProgressView,
    reports::{ReportFiles, Reports},
};
use crate::{
    api::{self, Gate, Link, Phase, Spec},
    cluster::Api,
    engine,
    observe::{Observers, Probing},
    sandbox::Sandbox,
};

/// CI systems kill a process some 7 s after they have asked it to end.
const EVIDENCE_AFTER_SIGNAL: Duration = Duration::from_secs(3);

const EXAMPLES: &str = "\
Only reads, and needs neither the CRD nor the operator. Ends when the gate passes or first fails.

Examples:
  helm upgrade --install cm ./chart && installgate run --helm-release cm
  kubectl apply -k . -o json | installgate run --manifests -
  installgate run deploy/db --then deploy/web job/migrate --budget 10m
  installgate run helmreleases --all -A --member-budget 15m
  installgate run deploy/old --state Absent --then pods -l app=web --min-ready 2
  installgate run ks/apps -n flux-system --contents --revision \"$GIT_SHA\"
  installgate run --tcp db.example.com:5432 --then --url https://example.com/healthz
  installgate run --helm-release cm --print-gate > gate.yaml
  installgate run -f gate.yaml -o json | jq -r .status.captured.digest";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A gate in a YAML or JSON file, a directory of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", conflicts_with_all = ["RawWords", "Settings"])]
    files: Vec<PathBuf>,
    /// The gate to run, if the input has several. Without -f, what to call the gate
    #[arg(long)]
    name: Option<String>,
    /// Run only this link. May be repeated
    #[arg(long = "link", value_name = "NAME")]
    links: Vec<String>,
    /// Print the gate, and wait for nothing
    #[arg(long, conflicts_with_all = ["junit", "summary"])]
    print_gate: bool,
    /// Run the programs that the gate's command targets name, as you
    #[arg(long)]
    allow_commands: bool,
    /// How long the kubeconfig and the API server have to come into being [default: 5s, or after links that need no
    /// cluster, the budget of the first that does]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    connect_within: Option<Duration>,
    /// Argo CD health scripts, laid out as GROUP/KIND/health.lua
    #[arg(long, value_name = "DIR")]
    health_dir: Option<PathBuf>,
    /// With json, the final gate is printed, and progress goes to standard error
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    reports: ReportFiles,
    #[command(flatten)]
    words: Words,
    #[command(flatten)]
    settings: Settings,
}

/// A gate that is ready to run.
pub(super) struct Draft {
    pub name: String,
    /// `None` takes the context's.
    pub namespace: Option<String>,
    pub spec: Spec,
    /// As its file has it, if it has one and all its links are to run.
    object: Option<Value>,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    logging::start_if_asked();
    // While the first requests are under way.
    let _ = std::thread::Builder::new().spawn(crate::health::load_rules);
    let (reports, mut gate) = (Reports::open(&args.reports)?, None);
    let result = super::block_on(Box::pin(prepare_and_run(args, connection, &mut gate)));
    reports.write(gate.as_ref(), &result);
    result
}

/// `last_seen` is left with the gate as it was at the end.
async fn prepare_and_run(args: &Args, flags: &Connection, last_seen: &mut Option<Gate>) -> Result<Exit, Error> {
    let sandbox = Sandbox::new(args.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
    let Args { files, words, settings, connect_within, .. } = args;
    let source = Source { files, name: args.name.as_deref(), words, settings, connect_within: *connect_within };
    let Some(Drafted { mut draft, connection, api }) = source.draft(flags, &sandbox).await? else {
        return Ok(Exit::BadInput);
    };
    if !args.links.is_empty() {
        (draft.spec, draft.object) = (subset::of(&draft.spec, &args.links).map_err(Error::BadInput)?, None);
    }
    if args.print_gate {
        helm::warn_of_other_cluster(&connection, flags);
        return print_gate(draft, &connection, args.output);
    }
    if let Some((_, command)) = draft.spec.targets().find(|(_, it)| it.command.is_some() && !args.allow_commands) {
        return Err(Error::BadInput(format!("the gate has a {command}: give --allow-commands, if you trust the gate")));
    }
    let (api, later) = match api {
        Some(api) => (api, None),
        None if draft.spec.links.first().is_some_and(Link::needs_cluster) => (source.connect(&connection).await?, None),
        None => {
            let later = LaterConnection::new(&connection, &draft, args.connect_within)?;
            (later.api.clone(), Some(later))
        }
    };
    let namespace = draft.namespace.get_or_insert_with(|| api.default_namespace().to_owned()).clone();
    let mut object = draft.object.take().unwrap_or_else(|| json!(draft.manifest()));
    if draft.spec.service_account_name.take().is_some() {
        output::eprint("warning: serviceAccountName is for the operator: `run` reads with your own permissions\n");
    }

    let probing = Probing::Caller { allows_commands: args.allow_commands, proxy_for: super::connection::proxy_for };
    let observers = engine::local_observers(&api, sandbox, &namespace, probing);
    let (gate, mut progress) =
        (last_seen.insert(Gate::unstored(namespace, draft.name, draft.spec)), ProgressView::new(args.output));
    let result = unless_signalled(drive(api, later, observers.clone(), gate, &mut progress)).await;
    if matches!(result, Err(Error::Interrupted | Error::Terminated)) {
        // A second signal ends it at once.
        let evidence = async { Ok(engine::evidence_now(observers, gate, EVIDENCE_AFTER_SIGNAL).await) };
        if let Ok(Some(with_evidence)) = unless_signalled(evidence).await {
            *gate = with_evidence;
            progress.show(gate);
        }
    }
    progress.finish();
    let exit = result?;
    if args.output == Format::Json {
        object["metadata"]["namespace"] = json!(gate.namespace);
        object["metadata"]["generation"] = json!(gate.generation);
        object["status"] = json!(gate.status);
        output::print_json(&object)?;
    }
    Ok(exit)
}

impl Draft {
    /// With the fields in the order that people write them in.
    fn manifest(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Manifest<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Value,
            spec: &'a Spec,
        }
        let mut metadata = json!({"name": self.name});
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = json!(namespace);
        }
        Manifest { api_version: api::API_VERSION, kind: api::KIND, metadata, spec: &self.spec }
    }
}

fn print_gate(mut draft: Draft, connection: &Connection, format: Format) -> Result<Exit, Error> {
    draft.namespace = match draft.namespace.or_else(|| connection.namespace.clone()) {
        None => match connection.config(DefaultNamespace::OfPod) {
            // With no kubeconfig, the namespace is left to whoever applies the gate.
            Err(Error::Unreachable(_)) => None,
            config => Some(config?.namespace),
        },
        named => named,
    };
    if !api::is_name(&draft.name) {
        return Err(Error::BadInput("give --name lower-case letters, digits, '-' and '.'".into()));
    }
    if let Some(problem) =
        api::validate(&draft.spec, draft.namespace.as_deref().unwrap_or_default(), &draft.name).first()
    {
        return Err(Error::BadInput(format!("this can be run, but is too large to be stored as a gate: {problem}")));
    }
    match format {
        Format::Json => output::print_json(&json!(draft.manifest()))?,
        Format::Text => output::print_yaml(&draft.manifest())?,
    }
    Ok(Exit::Success)
}

async fn drive(
    api: Api,
    later: Option<LaterConnection<'_>>,
    observers: Arc<Observers>,
    gate: &mut Gate,
    progress: &mut ProgressView,
) -> Result<Exit, Error> {
    let mut updates = engine::run_locally(api, observers, gate.clone());
    let (statuses, status) = watch::channel(gate.status.clone());
    let mut connection_failed = pin!(async {
        if let Some(later) = later {
            later.establish(status).await?;
        }
        std::future::pending().await
    });
    loop {
        let update = tokio::select! {
            update = updates.recv() => update,
            failure = &mut connection_failed => return failure,
            () = progress.tick() => continue,
        };
        match update {
            Some(engine::RunUpdate::Status(status)) => {
                statuses.send_replace(status.clone());
                gate.status = status;
                progress.show(gate);
            }
            Some(engine::RunUpdate::Unreachable(why)) => return Err(Error::Unreachable(why)),
            None => break,
        }
    }
    match gate.status.phase {
        Some(Phase::Passed) => Ok(Exit::Success),
        Some(Phase::Failed) => Ok(Exit::Failure),
        Some(Phase::Invalid) => Ok(Exit::BadInput),
        Some(Phase::Waiting | Phase::Other(_)) | None => Err(Error::Failed("the run stopped before a verdict".into())),
    }
}
