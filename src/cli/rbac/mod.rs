//! `installgate rbac`: the ServiceAccount and the roles that a gate needs under the operator.
//!
//! A `Survey` follows the gate's edges with the caller's own permissions, and `Grants` turns what it meets into roles.

mod grants;
mod survey;

use std::collections::BTreeSet;

use survey::Survey;

use super::{
    Connection, DefaultNamespace, Error, Exit,
    exit::unless_signalled,
    input::{self, Files},
    manifest::{self, Manifest},
    output,
};
use crate::{
    cluster::{Api, ApiError},
    engine,
    observe::Probing,
    sandbox::Sandbox,
    text,
};

const EXAMPLES: &str = "\
It asks the cluster for plurals, scopes and the kinds of an install's members, and says what it had to guess.

Example:
  installgate rbac -f gate.yaml | kubectl apply -f -";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Let the gate read pods' logs, which then show in its status
    #[arg(long)]
    logs: bool,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    let mut documents = args.files.documents(input::GATES_BYTES).collect::<Result<Vec<_>, _>>()?;
    documents.retain(|document| manifest::is_gate(&document.value));
    if documents.is_empty() {
        return Err(Error::BadInput(format!("there is no InstallGate in {}", args.files.describe())));
    }
    super::block_on(unless_signalled(async {
        let config = connection.config(DefaultNamespace::OfPod);
        let namespace = connection.namespace_or(config.as_ref().map_or("default", |it| &it.namespace)).to_owned();
        let mut gates = Vec::new();
        for document in documents {
            let manifest = Manifest::check(document, &namespace, &Sandbox::default()).await;
            let Some(gate) = manifest.gate(&namespace) else {
                output::eprint(&manifest.report());
                return Ok(Exit::BadInput);
            };
            gates.push(gate);
        }
        let mut warnings = BTreeSet::new();
        let api = match async { reach(connection.open(config?, None).await?).await }.await {
            Err(Error::Unreachable(why)) => {
                warnings.insert(format!("the cluster could not be asked: {why}"));
                None
            }
            api => Some(api?),
        };
        let mut objects = Vec::new();
        for gate in gates {
            let observers = api
                .as_ref()
                .map(|api| engine::local_observers(api, Sandbox::default(), &gate.namespace, Probing::nothing()));
            let survey = Box::pin(Survey::of(&gate, observers, args.logs));
            let mut survey = survey.await.map_err(|error| Error::Unreachable(error.to_string()))?;
            warnings.append(&mut survey.warnings);
            let mut granted = survey.grants.objects(&gate, &survey.service_account);
            granted.retain(|object| !objects.contains(object));
            objects.extend(granted);
        }
        for object in &objects {
            output::print("---\n")?;
            output::print_yaml(object)?;
        }
        for warning in &warnings {
            output::eprint(&format!("warning: {}\n", text::line(warning, 2048)));
        }
        Ok(Exit::Success)
    }))
}

async fn reach(api: Api) -> Result<Api, Error> {
    match api.ping().await {
        Ok(()) | Err(ApiError::Refused { code: 403, .. }) => Ok(api),
        Err(error) => Err(Error::Unreachable(error.to_string())),
    }
}
