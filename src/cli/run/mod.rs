//! `installgate run`: the operator's engine, with the caller's permissions and no writes.
//!
//! A `Draft` of the gate comes from its `source`: a `file`, or the command line, where `words`, `goal` and `timings` are
//! the grammar and `build` makes the links. `helm_variables` and `connect` find its cluster. Then it is either printed
//! (`print`), or a `Runner` hands it to `engine::run_locally` and shows each status. `helm` does that beside Helm.

mod build;
mod connect;
mod file;
mod goal;
mod helm;
mod helm_variables;
mod json_path;
mod manifests;
mod print;
mod runner;
mod source;
mod subset;
mod timings;
mod words;

use std::{ffi::OsString, path::PathBuf, time::Duration};

use serde_json::{Value, json};

use self::{connect::LaterConnection, helm::HelmCommand, runner::Runner};
pub(super) use self::{
    file::Inputs,
    goal::Goal,
    source::{Drafted, Source},
    timings::Timings,
    words::Words,
};
use super::{
    Connection, Error, Exit, flags, logging,
    output::{self, Format},
    render::Detail,
    reports::{ReportFiles, Reports},
};
use crate::{
    api::{Gate, Link, Spec, limits},
    engine,
    observe::Probing,
    sandbox::Sandbox,
};

pub const EMPTY_REVISION: &str = "--revision is empty: is a variable not set?";

const EXAMPLES: &str = "\
Needs neither the CRD nor the operator. Ends when the gate passes or first fails.

Examples:
  installgate run --rollback -- helm upgrade --install web ./chart -n shop
  kubectl apply -k . -o json | installgate run --manifests -
  installgate run deploy/db --budget 15m --then job/migrate --budget 2m
  installgate run helmreleases --all -A --member-budget 15m
  installgate run deploy/old --for=delete --then pods -l app=web --min-ready 2
  installgate run ks/apps -n flux-system --contents --revision \"$GIT_SHA\"
  installgate run --tcp db.example.com:5432 --then --url https://example.com/healthz
  installgate run --helm-release cm --print-gate > gate.yaml
  installgate run -f gate.yaml -o json | jq -r .status.captured.digest";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    common: Common,
    /// Helm's own command: install, upgrade, rollback or uninstall. Its release is the first target
    #[arg(last = true, value_name = "HELM", help_heading = "Arguments", conflicts_with_all = ["links", "print_gate"])]
    helm: Vec<OsString>,
}

#[derive(Debug, Default, clap::Args)]
struct Options {
    /// The gate to run, if the input has several. Without a file, what to call the gate
    #[arg(long)]
    name: Option<String>,
    /// Run only this link. May be repeated
    #[arg(long = "link", value_name = "NAME")]
    links: Vec<String>,
    /// Print the gate and what it would lack under the operator, and wait for nothing
    #[arg(long, conflicts_with_all = ["junit", "summary"])]
    print_gate: bool,
    /// If the revision that Helm makes fails, return to the one that was deployed before
    #[arg(long, requires = "helm")]
    rollback: bool,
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
}

/// The arguments that `wait` has too.
#[derive(Clone, Debug, clap::Args)]
pub struct Common {
    /// With json or yaml, the final gate is printed, and all else goes to standard error
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub output: Format,
    /// On a failure, show all the pods, Events and logs that were gathered
    #[arg(short, long)]
    pub verbose: bool,
    /// How many lines of a failing container's log to show; 0 for none
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(0..=MOST_LOG_LINES))]
    pub log_lines: Option<i32>,
    #[command(flatten)]
    pub reports: ReportFiles,
    #[command(flatten)]
    pub words: Words,
    #[command(flatten)]
    pub timings: Timings,
}

#[allow(clippy::cast_possible_wrap, reason = "it is small")]
const MOST_LOG_LINES: i64 = limits::DIAGNOSTIC_LOG_LINES as i64;

/// A gate that is ready to run.
pub(super) struct Draft {
    pub name: String,
    /// `None` takes the context's.
    pub namespace: Option<String>,
    pub spec: Spec,
    /// As its file has it, if it has one and is run as it is there.
    object: Option<Value>,
}

/// What a command has asked to be run.
struct Job<'a> {
    options: &'a Options,
    common: &'a Common,
    helm: &'a [OsString],
    /// Set by `wait`, which has read them already.
    inputs: Option<Inputs>,
}

pub fn run(Args { options, common, helm }: &Args, connection: &Connection) -> Result<Exit, Error> {
    Job { options, common, helm, inputs: None }.run(connection)
}

/// For `wait` with anything but a gate.
pub fn wait_for_objects(common: &Common, inputs: Inputs, connection: &Connection) -> Result<Exit, Error> {
    Job { options: &Options::default(), common, helm: &[], inputs: Some(inputs) }.run(connection)
}

impl Job<'_> {
    fn run(self, connection: &Connection) -> Result<Exit, Error> {
        logging::start_if_asked();
        // While the first requests are under way.
        let _ = std::thread::Builder::new().spawn(crate::health::load_rules);
        let (reports, mut gate) = (Reports::open(&self.common.reports)?, None);
        let result = super::block_on(Box::pin(self.prepare_and_run(connection, &mut gate)));
        reports.write(gate.as_ref(), &result);
        result
    }

    /// `last_seen` is left with the gate as it was at the end.
    async fn prepare_and_run(self, flags: &Connection, last_seen: &mut Option<Gate>) -> Result<Exit, Error> {
        let Self { options, common, helm, inputs } = self;
        let sandbox =
            Sandbox::new(options.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
        let helm = (!helm.is_empty()).then(|| HelmCommand::parse(helm, options.rollback)).transpose()?;
        let (words, flags) = match &helm {
            Some(helm) if helm.changes_nothing() => return helm::pass_through(helm, common.output).await,
            Some(helm) => (&helm.with_releases(&common.words)?, &helm.connection(flags)?),
            None => (&common.words, flags),
        };
        let (name, connect_within) = (options.name.as_deref(), options.connect_within);
        let timings = &common.timings.or_first_budget(helm.as_ref().and_then(HelmCommand::timeout));
        let source = Source { name, words, timings, connect_within, is_kubectl_wait: inputs.is_some() };
        let inputs = inputs.map_or_else(|| Inputs::read(words), Ok)?;
        let Some(Drafted { mut draft, connection, api }) = source.draft(inputs, flags, &sandbox).await? else {
            return Ok(Exit::BadInput);
        };
        if !options.links.is_empty() {
            (draft.spec, draft.object) = (subset::of(&draft.spec, &options.links).map_err(Error::BadInput)?, None);
        }
        if common.log_lines.is_some() {
            (draft.spec.diagnostics.get_or_insert_default().log_lines, draft.object) = (common.log_lines, None);
        }
        if options.print_gate {
            helm_variables::warn_of_other_cluster(&connection, flags);
            return print::print_gate(draft, (&connection, flags), sandbox, common.output).await;
        }
        if let Some((_, command)) = draft.spec.targets().find(|(_, it)| it.command.is_some() && !options.allow_commands)
        {
            return Err(Error::BadInput(format!(
                "the gate has a {command}: give --allow-commands, if you trust the gate"
            )));
        }
        let (api, later) = match api {
            Some(api) => (api, None),
            None if draft.spec.links.first().is_some_and(Link::needs_cluster) => {
                (source.connect(&connection).await?, None)
            }
            None => {
                let later = LaterConnection::new(&connection, &draft, connect_within)?;
                (later.api.clone(), Some(later))
            }
        };
        let namespace = draft.namespace.get_or_insert_with(|| api.default_namespace().to_owned()).clone();
        let mut object = draft.object.take().unwrap_or_else(|| json!(draft.manifest()));
        if draft.spec.service_account_name.take().is_some() {
            output::eprint("warning: serviceAccountName is for the operator: `run` reads with your own permissions\n");
        }

        let probing =
            Probing::Caller { allows_commands: options.allow_commands, proxy_for: super::connection::proxy_for };
        let observers = engine::local_observers(&api, sandbox, &namespace, probing);
        let runner = Runner { api, observers, format: common.output, detail: Detail::of(common.verbose) };
        let gate = Gate::unstored(namespace, draft.name, draft.spec);
        let result = match &helm {
            Some(helm) => Box::pin(helm::run(helm, &runner, gate, common.timings.first_budget(), last_seen)).await,
            None => runner.run(last_seen.insert(gate), later).await,
        };
        if let Some(gate) = last_seen.as_ref().filter(|_| matches!(result, Ok(_) | Err(Error::Helm(..))))
            && common.output != Format::Text
        {
            if helm.is_some() {
                object["spec"] = json!(gate.spec.as_ref().ok());
            }
            object["metadata"]["namespace"] = json!(gate.namespace);
            object["metadata"]["generation"] = json!(gate.generation);
            object["status"] = json!(gate.status);
            output::print_data(common.output, &object)?;
        }
        result
    }
}
