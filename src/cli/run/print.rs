//! `--print-gate`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Draft, source::warn};
use crate::{
    api::{self, Gate, Problem, Spec},
    cli::{
        Connection, DefaultNamespace, Error, Exit,
        connection::FIRST_CONTACT,
        exit::unless_signalled,
        lint::cluster::{self, Checker},
        output::{self, Format},
    },
    sandbox::Sandbox,
    text,
};

impl Draft {
    /// With the fields in the order that people write them in.
    pub(super) fn manifest(&self) -> impl Serialize {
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

/// `flags` lead to the cluster that kubectl would apply it to, and `connection` to that of its targets.
pub async fn print_gate(
    mut draft: Draft,
    (connection, flags): (&Connection, &Connection),
    sandbox: Sandbox,
    format: Format,
) -> Result<Exit, Error> {
    draft.namespace = match draft.namespace.or_else(|| connection.namespace().map(str::to_owned)) {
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
    let namespace = draft.namespace.clone().unwrap_or_default();
    if let Some(problem) = api::validate(&draft.spec, &namespace, &draft.name).first() {
        return Err(Error::BadInput(format!("this can be run, but is too large to be stored as a gate: {problem}")));
    }
    output::print_data(format, &draft.manifest())?;

    let gate = Gate::unstored(namespace, draft.name, draft.spec);
    let check = async { Ok(tokio::time::timeout(FIRST_CONTACT, lacks(&gate, flags, sandbox)).await) };
    match unless_signalled(check).await?.unwrap_or_else(|_| Err("the cluster did not answer in time".into())) {
        Ok(problems) => warn(problems),
        Err(why) => output::eprint(&format!(
            "warning: whether the operator can run the gate was not checked, which `lint --cluster` does: {}\n",
            text::line(&why, 1024)
        )),
    }
    Ok(Exit::Success)
}

/// What `lint --cluster` would find.
async fn lacks(gate: &Gate, connection: &Connection, sandbox: Sandbox) -> Result<Vec<Problem>, String> {
    let config = connection.config(DefaultNamespace::OfPod).map_err(|error| error.to_string())?;
    let api = connection.open(config, None).await.map_err(|error| error.to_string())?;
    let checker = Checker::new(&cluster::Args::default(), &api, sandbox).await.map_err(|error| error.to_string())?;
    let (errors, warnings) = checker.findings(gate).await.map_err(|error| error.to_string())?;
    let blocking =
        |it: Problem| Problem { message: format!("under the operator it cannot pass: {}", it.message), ..it };
    Ok(errors.into_iter().map(blocking).chain(warnings).collect())
}
