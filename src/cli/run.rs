//! `installgate run`: the operator's engine, on a file, with the caller's rights and no writes.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    Connection, DefaultNamespace, Error, Exit,
    connection::FIRST_CONTACT,
    exit::unless_signalled,
    input::{self, Document, Files},
    logging,
    manifest::{self, Manifest},
    output::{self, Format},
    progress::ProgressView,
};
use crate::{
    api::{Gate, Phase, Spec},
    cluster::{Api, ApiError},
    concurrency::Backoff,
    engine,
    sandbox::Sandbox,
};

const EXAMPLES: &str = "\
Only reads, and needs neither the CRD nor the operator. Ends when the gate passes or first fails.

Examples:
  installgate run -f gate.yaml
  installgate run -f gate.yaml -o json | jq -r .status.captured.digest
  helm template web ./chart | installgate run -f - -n shop";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The gate to run, if the input has several
    #[arg(long)]
    name: Option<String>,
    /// Argo CD health scripts, laid out as GROUP/KIND/health.lua
    #[arg(long, value_name = "DIR")]
    health_dir: Option<PathBuf>,
    /// With json, the final gate is printed, and progress goes to standard error
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    logging::start_if_asked();
    let document = the_gate(args)?;
    let sandbox = Sandbox::new(args.health_dir.as_deref()).map_err(|error| Error::BadInput(error.to_string()))?;
    super::block_on(async {
        // A mistake in the file is reported even where there is no cluster.
        let config = connection.config(DefaultNamespace::OfPod);
        let default_namespace = connection.namespace_or(config.as_ref().map_or("default", |config| &config.namespace));
        let mut manifest = Manifest::check(document, default_namespace, &sandbox).await;
        output::eprint(&manifest.report());
        let Some(spec) = manifest.spec.take() else { return Ok(Exit::BadInput) };
        let namespace = manifest.namespace.as_deref().unwrap_or(default_namespace).to_owned();
        if connection.namespace_or(&namespace) != namespace {
            return Err(Error::BadInput(format!(
                "the gate is in namespace {namespace}, and -n says {default_namespace}"
            )));
        }
        if spec.service_account_name.is_some() {
            output::eprint("warning: serviceAccountName is for the operator: `run` reads with your own rights\n");
        }

        let api = unless_signalled(connection.open(config?, None)).await?;
        let mut gate = unstored(namespace, manifest.name, spec);
        let mut progress = ProgressView::new(args.output);
        let result = unless_signalled(drive(api, sandbox, &mut gate, &mut progress)).await;
        progress.finish();
        let exit = result?;
        if args.output == Format::Json {
            let mut object = manifest.object;
            object["metadata"]["namespace"] = json!(gate.namespace);
            object["metadata"]["generation"] = json!(gate.generation);
            object["status"] = json!(gate.status);
            output::print_json(&object)?;
        }
        Ok(exit)
    })
}

fn the_gate(args: &Args) -> Result<Document, Error> {
    let documents = args.files.documents(input::GATES_BYTES);
    let gates = documents.filter(|document| document.as_ref().map_or(true, |found| manifest::is_gate(&found.value)));
    let mut gates = gates.collect::<Result<Vec<_>, _>>()?;
    let names = gates.iter().map(|gate| manifest::name_of(&gate.value)).collect::<Vec<_>>().join(", ");
    let (count, files) = (gates.len(), args.files.describe());
    gates.retain(|gate| args.name.as_deref().is_none_or(|name| manifest::name_of(&gate.value) == name));
    match gates.pop() {
        Some(gate) if gates.is_empty() => Ok(gate),
        None if count == 0 => Err(Error::BadInput(format!("there is no InstallGate in {files}"))),
        _ => Err(Error::BadInput(format!("choose one gate with --name: {files} has {names}"))),
    }
}

/// A gate as the API server would first store it. A status in the file is of some other run.
fn unstored(namespace: String, name: String, spec: Spec) -> Gate {
    Gate {
        namespace,
        name,
        uid: String::new(),
        resource_version: String::new(),
        generation: 1,
        retry: None,
        owner_marks: Vec::new(),
        spec: Ok(Arc::new(spec)),
        status: Arc::default(),
    }
}

/// The engine would spend the first link's whole budget on a wrong address or on expired credentials.
async fn reach(api: &Api) -> Result<(), Error> {
    let (start, mut backoff) = (Instant::now(), Backoff::default());
    loop {
        match api.ping().await {
            Ok(()) | Err(ApiError::Refused { code: 403, .. }) => return Ok(()),
            Err(error) if error.code() == Some(401) || start.elapsed() >= FIRST_CONTACT => {
                return Err(Error::Unreachable(error.to_string()));
            }
            Err(error) => sleep(backoff.next_wait(Duration::from_secs(1), error.retry_after())).await,
        }
    }
}

async fn drive(api: Api, sandbox: Sandbox, gate: &mut Gate, progress: &mut ProgressView) -> Result<Exit, Error> {
    reach(&api).await?;
    let mut updates = engine::run_locally(api, sandbox, gate.clone());
    loop {
        let update = tokio::select! {
            update = updates.recv() => update,
            () = progress.tick() => continue,
        };
        match update {
            Some(engine::RunUpdate::Status(status)) => {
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
