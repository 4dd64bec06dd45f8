//! `lint --cluster`: the kinds and the permissions that each link needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease};
use kube::api::ListParams;
use serde_json::Value;

use crate::{
    api::{self, Gate, Problem, Spec, State, Target, TargetIndex},
    cli::{
        Connection, DefaultNamespace, Error, connection::namespace, exit::unless_signalled, flags, manifest::Manifest,
        output,
    },
    cluster::{Api, ApiError, Cluster, ReadError, Resolution, Tenancy, Watches, collection},
    engine::argo_cd,
    evaluate::probe::ProbePolicy,
    health::Fields,
    observe::{GateContext, Need, Observers, Probing, Purpose},
    projects,
    sandbox::Sandbox,
};

#[derive(Debug, Default, clap::Args)]
#[group(id = "ClusterArgs")]
pub struct Args {
    /// Also check that the cluster has every kind, and that the operator would let the gate see it
    #[arg(long)]
    pub cluster: bool,
    /// The operator's flag of this name [default: as its Deployment has it]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = namespace, requires = "cluster")]
    trusted_namespaces: Vec<String>,
    /// The operator's flag of this name [default: as its Deployment has it]
    #[arg(long, requires = "cluster")]
    require_service_account: bool,
}

pub async fn check(args: &Args, connection: &Connection, manifests: &mut [Manifest]) -> Result<(), Error> {
    if !args.cluster || manifests.iter().all(|manifest| manifest.spec.is_none()) {
        return Ok(());
    }
    let unchecked = |error: ApiError| Error::Unreachable(format!("cannot check against the cluster: {error}"));
    unless_signalled(async {
        let api = connection.open(connection.config(DefaultNamespace::OfPod)?, None).await?;
        let checker = Checker::new(args, &api, Sandbox::default()).await.map_err(unchecked)?;
        for manifest in manifests {
            if let Some(gate) = manifest.gate(api.default_namespace()) {
                let (errors, warnings) = checker.findings(&gate).await.map_err(unchecked)?;
                manifest.add_cluster_findings(errors, warnings);
            }
        }
        Ok(())
    })
    .await
}

/// Sees the cluster as its operator would.
pub struct Checker {
    observers: Arc<Observers>,
    probes: Option<ProbePolicy>,
    of_argo_cd: Vec<String>,
}

impl Checker {
    pub async fn new(args: &Args, api: &Api, sandbox: Sandbox) -> Result<Self, ApiError> {
        let operators = ListParams::default().labels("app.kubernetes.io/name=installgate");
        let operators: Value = match api.call(collection::<Deployment>(None).list(&operators)).await {
            Err(ApiError::Refused { code: 403, .. }) => Value::Null,
            found => found?,
        };
        if !operators.is_null() && !is_operator_running(api, operators.items("items")).await {
            output::eprint("warning: no operator is running, so a gate would get no status: install or start one\n");
        }
        let (tenancy, probes) = operator_settings(args, operators.items("items").first());
        let cluster = Cluster::new(api.clone(), Watches::new(api.clone(), None));
        let observers = Observers::new(cluster, tenancy, sandbox, Probing::nothing());
        let of_argo_cd = match argo_cd::problems(&observers.own_reader("")).await {
            Ok(problems) => problems,
            Err(ReadError::Api(error)) if error.code() != Some(403) => return Err(error),
            // A caller who may not list them cannot tell.
            Err(_) => Vec::new(),
        };
        Ok(Self { observers, probes, of_argo_cd: of_argo_cd.into_iter().flatten().collect() })
    }

    /// The errors and the warnings.
    pub async fn findings(&self, gate: &Gate) -> Result<(Vec<Problem>, Vec<Problem>), ApiError> {
        let Some(gate) = GateContext::of(gate) else { return Ok(Default::default()) };
        let (mut errors, mut warnings) = Box::pin(unmet_needs(&self.observers, &gate)).await?;
        errors.extend(api::only_for_run(&gate.spec));
        errors.extend(self.of_argo_cd.iter().map(|it| Problem { path: "kind".into(), message: it.clone() }));
        // Unseen settings are taken to be the defaults, which is only a guess.
        if self.probes.is_some() { &mut errors } else { &mut warnings }
            .extend(refused_probes(&gate, &self.probes.clone().unwrap_or_default()));
        Ok((errors, warnings))
    }
}

/// By its Deployments, or for one that runs elsewhere by its Lease.
async fn is_operator_running(api: &Api, deployments: &[Value]) -> bool {
    if deployments.iter().any(|deployment| deployment.count("status.availableReplicas") > 0) {
        return true;
    }
    let leases = collection::<Lease>(None).list(&ListParams::default().fields("metadata.namespace!=kube-node-lease"));
    let leases: Value = api.call(leases).await.unwrap_or_default();
    let lately = Timestamp::now() - api.clock_lead() - SignedDuration::from_secs(30);
    leases.items("items").iter().any(|lease| {
        lease.text("metadata.name").starts_with("installgate")
            && !lease.text("spec.holderIdentity").is_empty()
            && lease.time("spec.renewTime") > Some(lately)
    })
}

/// From the flags, and from the operator's Deployment. Without that there is no `ProbePolicy`.
fn operator_settings(args: &Args, operator: Option<&Value>) -> (Tenancy, Option<ProbePolicy>) {
    let given = Tenancy {
        trusted_namespaces: args.trusted_namespaces.clone(),
        require_service_account: args.require_service_account,
    };
    let is_given = args.require_service_account || !args.trusted_namespaces.is_empty();
    let Some(operator) = operator else {
        if !is_given {
            output::eprint(
                "warning: the operator's Deployment is not to be seen, so no namespace is taken to be trusted\n",
            );
        }
        return (given, None);
    };
    let arguments =
        operator.items("spec.template.spec.containers").iter().flat_map(|container| container.items("args"));
    let words: Vec<_> = arguments.filter_map(Value::as_str).flat_map(|argument| argument.splitn(2, '=')).collect();
    let list = |flag: &str| -> Vec<String> {
        let values = words.windows(2).filter(|pair| pair[0] == flag).flat_map(|pair| pair[1].split(','));
        values.map(|value| value.trim().to_owned()).collect()
    };
    let deployed = Tenancy {
        trusted_namespaces: [vec![operator.text("metadata.namespace").into()], list("--trusted-namespaces")].concat(),
        require_service_account: words.contains(&"--require-service-account"),
    };
    let networks = flags::networks(&list("--probe-networks").join(",")).unwrap_or_default();
    (if is_given { given } else { deployed }, Some(ProbePolicy { namespaces: list("--probe-namespaces"), networks }))
}

fn refused_probes(gate: &GateContext, policy: &ProbePolicy) -> Vec<Problem> {
    let of_network = gate.spec.targets().filter(|(_, target)| target.http.is_some() || target.tcp.is_some());
    let refused = of_network.filter_map(|(index, target)| {
        let message = policy.permits_target(target, &gate.gate.namespace).err()?;
        Some(Problem { path: index.path(), message })
    });
    refused.collect()
}

/// The errors and the warnings.
async fn unmet_needs(observers: &Arc<Observers>, gate: &GateContext) -> Result<(Vec<Problem>, Vec<Problem>), ApiError> {
    let (reader, spec, mut errors, mut warnings) = (observers.reader(gate), &gate.spec, Vec::new(), Vec::new());
    for (index, target) in spec.targets() {
        let problem = |message| Problem { path: index.path(), message };
        let needs = observers.needs(gate, index).await;
        if target.is_install() && needs.iter().all(|need| need.purpose != Purpose::Member) {
            warnings.push(problem(
                "its members cannot be seen yet, so the permissions to list them were not checked".into(),
            ));
        }
        let mut unchecked = BTreeMap::<String, BTreeSet<String>>::new();
        for need in needs {
            let Need { api_version, kind, .. } = &need;
            let unserved = format!("kind {kind} is not served at {api_version}");
            let finding = match need.resolve(&reader).await? {
                Resolution::OtherVersion(meant) | Resolution::NearMiss(meant)
                    if need.purpose != Purpose::Target || target.state() != State::Absent || meant.kind != *kind =>
                {
                    Some(format!("{unserved}: write apiVersion: {}, kind: {}", meant.api_version, meant.kind))
                }
                Resolution::NotListable => Some(format!("kind {kind} cannot be listed, so it cannot be waited for")),
                Resolution::Unserved if target.allow_unserved == Some(true) => None,
                Resolution::Unserved if may_be_installed_before(spec, index) => {
                    warnings.push(problem(format!("{unserved} yet, so the permission to list it was not checked")));
                    None
                }
                Resolution::Unserved => Some(format!("{unserved}, and no link so far waits for what would install it")),
                _ => match need.refusal(&reader).await {
                    // The caller may not look up the gate's permissions, which says nothing about them.
                    Err(ApiError::Refused { code: 403, message, .. }) => {
                        unchecked.entry(message).or_default().insert(kind.clone());
                        None
                    }
                    refusal => refusal?.map(|refusal| refusal.to_string()),
                },
            };
            errors.extend(finding.map(problem));
        }
        for (why, kinds) in unchecked {
            let kinds = Vec::from_iter(kinds).join(", ");
            warnings.push(problem(format!("the gate's permission to list {kinds} was not checked: {why}")));
        }
    }
    errors.dedup();
    warnings.dedup();
    Ok((errors, warnings))
}

fn may_be_installed_before(spec: &Spec, index: TargetIndex) -> bool {
    let installs = |target: &Target| {
        let installers =
            ["CustomResourceDefinition", "APIService", "Subscription", "ClusterServiceVersion", "Provider"];
        target.is_install()
            || projects::applier((target.group(), &target.kind)).is_some()
            || installers.contains(&target.kind.as_str())
    };
    let targets = (0..=index.link).flat_map(|link| spec.targets_of(link));
    targets.filter(|other| *other != index || spec.target(index).is_install()).any(|other| installs(spec.target(other)))
}
