//! `installgate rbac`: the account and the roles that a gate needs under the operator.

mod grants;
mod needs;

use std::{collections::BTreeSet, sync::Arc};

use grants::Grants;
use serde_json::Value;

use super::{
    Connection, DefaultNamespace, Error, Exit,
    exit::unless_signalled,
    input::{self, Files},
    manifest::{self, Manifest},
    output,
};
use crate::{
    api::{self, Gate, Target, guess_plural, is_applier},
    cluster::{Api, ApiError, Filter, Query, Reader, Resolution},
    engine,
    health::Fields,
    observe::{GateContext, Need, Observers, Probing, Purpose},
    sandbox::Sandbox,
    text,
};

const EXAMPLES: &str = "\
It asks the cluster for plurals, scopes and the kinds of an install's members, and says what it had to guess.

Example:
  installgate rbac -f gate.yaml | kubectl apply -f -";

/// For a guess at the scope of a kind that the cluster does not have.
const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CustomResourceDefinition GatewayClass IngressClass \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass RuntimeClass StorageClass \
    ValidatingWebhookConfiguration";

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
    let sandbox = || Sandbox::new(None).map_err(|error| Error::Failed(error.to_string()));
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
            let manifest = Manifest::check(document, &namespace, &sandbox()?).await;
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
                .map(|api| Ok(engine::local_observers(api, sandbox()?, &gate.namespace, Probing::nothing())));
            let mut survey =
                Survey { observers: observers.transpose()?, warnings: &mut warnings, grants: Grants::default() };
            let account =
                Box::pin(survey.gate(&gate, args.logs)).await.map_err(|error| Error::Unreachable(error.to_string()))?;
            objects.extend(
                survey
                    .grants
                    .objects(&gate, &account)
                    .into_iter()
                    .filter(|it| !objects.contains(it))
                    .collect::<Vec<_>>(),
            );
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

/// Works out one gate's rights, looking with the caller's own.
struct Survey<'a> {
    observers: Option<Arc<Observers>>,
    warnings: &'a mut BTreeSet<String>,
    grants: Grants,
}

impl Survey<'_> {
    /// Gives the name of the gate's account.
    async fn gate(&mut self, gate: &Gate, logs: bool) -> Result<String, ApiError> {
        let Some(mut context) = GateContext::of(gate) else { return Ok(String::new()) };
        let account = Arc::make_mut(&mut context.spec).service_account_name.take().unwrap_or_else(|| {
            let name = gate.name.trim_end_matches('-');
            self.warnings.insert(format!("gate {name} names no account: set spec.serviceAccountName to {name}"));
            name.to_owned()
        });
        let (spec, reader) = (context.spec.clone(), self.observers.as_ref().map(|it| it.reader(&context)));
        self.warnings.extend(api::only_for_run(&spec).iter().map(|it| format!("gate {}: {it}", gate.name)));
        for link in (0..spec.links.len()).filter(|link| spec.links[*link].needs_cluster()) {
            let mut places = BTreeSet::new();
            for index in spec.targets_of(link) {
                let target = spec.target(index);
                let found = match &self.observers {
                    Some(observers) => observers.needs(&context, index).await,
                    None => Need::of_target(target, &gate.namespace),
                };
                let applies_to = where_it_applies(reader.as_ref(), target, &gate.namespace).await;
                let (guessed, warning) = needs::guessed(target, &found, &gate.namespace, applies_to.as_deref());
                self.warnings.extend(warning);
                for need in found.iter().chain(&guessed) {
                    let is_namespaced = self.grant(reader.as_ref(), need, target).await?;
                    if need.purpose == Purpose::Target && !is_namespaced {
                        // The Events of a cluster-scoped object are kept there.
                        self.grants.add(Some("default"), "", "events", None);
                    }
                    places.extend(is_namespaced.then(|| need.namespace.clone()));
                    for cause in needs::of_causes(need, target, is_namespaced, applies_to.as_deref()) {
                        if let Some(reader) = reader.as_ref().filter(|_| need.kind == "Secret")
                            && cause.resolve(reader).await? == Resolution::Unserved
                        {
                            continue;
                        }
                        places.insert(cause.namespace.clone());
                        self.grants.add(cause.namespace.as_deref(), cause.group(), &guess_plural(&cause.kind), None);
                    }
                }
            }
            places.extend(places.is_empty().then(|| Some(gate.namespace.clone())));
            places.extend(spec.diagnostics.iter().filter_map(|it| it.namespaces.clone()).flatten().map(Some));
            for place in &places {
                let resources = ["pods", "events"].into_iter().chain(logs.then_some("pods/log"));
                resources.for_each(|resource| self.grants.add(place.as_deref(), "", resource, None));
            }
        }
        Ok(account)
    }

    /// Says whether the kind is namespaced.
    async fn grant(&mut self, reader: Option<&Reader>, need: &Need, target: &Target) -> Result<bool, ApiError> {
        let resolution = if let Some(reader) = reader { need.resolve(reader).await? } else { Resolution::Unserved };
        let (plural, is_namespaced) = if let Resolution::Served(found) | Resolution::OtherVersion(found) = resolution {
            (found.plural.clone(), found.namespaced)
        } else {
            let is_namespaced =
                !need.kind.starts_with("Cluster") || need.kind == "Cluster" || need.kind == "ClusterServiceVersion";
            let is_namespaced = is_namespaced && !CLUSTER_SCOPED.split_whitespace().any(|kind| kind == need.kind);
            let (plural, scope) =
                (guess_plural(&need.kind), if is_namespaced { "namespaced" } else { "cluster-scoped" });
            self.warnings.insert(format!(
                "guessed that {} of {} is {scope}, with the plural {plural}",
                need.kind, need.api_version
            ));
            (plural, is_namespaced)
        };
        let (namespace, mut name) = (need.namespace.as_deref().filter(|_| is_namespaced), None);
        if (need.group(), need.kind.as_str()) == ("", "Secret") {
            if need.purpose == Purpose::Member && target.objects.is_none() {
                let unchecked =
                    format!("the Secrets among the members of {target} are not granted, so they are not checked");
                self.warnings.extend(target.helm_release.is_none().then_some(unchecked));
                return Ok(true);
            }
            name = need.name.as_deref();
            let what = name.map_or_else(|| "every Secret".into(), |name| format!("Secret {name}"));
            let place =
                namespace.map_or_else(|| "every namespace".into(), |namespace| format!("namespace {namespace}"));
            self.warnings.insert(format!("whoever can use this account can read {what} in {place}"));
        }
        self.grants.add(namespace, need.group(), &plural, name);
        Ok(is_namespaced)
    }
}

/// The namespace that a Flux or Argo CD object deploys to, if it exists and names one.
async fn where_it_applies(reader: Option<&Reader>, target: &Target, gate_namespace: &str) -> Option<String> {
    let (reader, name) = reader.zip(target.name.clone()).filter(|_| is_applier(target.group(), &target.kind))?;
    let Ok(Resolution::Served(resource)) = reader.resolve(&target.api_version, &target.kind).await else { return None };
    let query = Query::new(resource, target.namespace_or(gate_namespace), Filter::Name(name));
    let applier: Value = reader.list(&query).await.ok()?.collect().await.ok()?.pop()?;
    let fields = ["spec.targetNamespace", "spec.destination.namespace"];
    fields
        .iter()
        .find_map(|field| applier.at(field).as_str())
        .filter(|it| manifest::is_namespace(it))
        .map(str::to_owned)
}
