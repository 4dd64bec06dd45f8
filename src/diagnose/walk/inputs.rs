//! The Secrets and ConfigMaps that an object needs, and what should have produced them.

use serde_json::Value;

use super::{Container, TO_BE_APPLIED, TO_BE_RECONCILED, Unreadable, Walk, created};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, deepest, mention},
    },
    health::Fields,
};

const PRODUCERS: [(&str, &str); 2] =
    [("cert-manager.io/v1", "Certificate"), ("external-secrets.io/v1", "ExternalSecret")];
/// Of one container, pod or release.
const MOST_INPUTS: usize = 16;

/// A Secret or ConfigMap that must exist, with these keys.
pub(super) struct Input<'a> {
    kind: &'a str,
    name: &'a str,
    keys: Vec<&'a str>,
}

impl<'a> Input<'a> {
    /// From any of the shapes in which Kubernetes and Flux refer to one. `None` if it is optional.
    pub fn new(kind: &'a str, reference: &'a Value) -> Option<Self> {
        let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
        let keys = [reference].into_iter().chain(reference.items("items")).filter_map(|it| it["key"].as_str());
        let keys = keys.chain(reference["valuesKey"].as_str()).collect();
        (!reference.flag("optional") && ["Secret", "ConfigMap"].contains(&kind)).then_some(Self { kind, name, keys })
    }

    fn absent(&self) -> String {
        format!("{} {} does not exist", self.kind, self.name)
    }

    fn lacks(&self, key: &str) -> String {
        format!("{} {} has no key {key}", self.kind, self.name)
    }

    fn fault(&self, found: Option<&Value>) -> Option<String> {
        let Some(found) = found else { return Some(self.absent()) };
        let missing =
            self.keys.iter().find(|key| ["data", "binaryData"].iter().all(|field| found[field].get(key).is_none()));
        missing.map(|key| self.lacks(key))
    }

    /// What the kubelet has said of it, which a gate may see even if it may not look for itself.
    fn fault_in(&self, complaint: &str) -> Option<String> {
        if complaint.contains(&format!("{} \"{}\" not found", self.kind.to_lowercase(), self.name)) {
            return Some(self.absent());
        }
        let names = |key: &&&str| {
            complaint.contains(&format!("find key {key} in {} ", self.kind))
                && complaint.ends_with(&format!("/{}", self.name))
        };
        self.keys.iter().find(names).map(|key| self.lacks(key))
    }
}

impl Walk<'_> {
    pub(super) fn environment(&mut self, container: Container<'_>) -> Option<CandidateCause> {
        let of = |list, secret, config_map| {
            container.spec.items(list).iter().filter_map(move |entry| {
                Input::new("Secret", entry.at(secret)).or_else(|| Input::new("ConfigMap", entry.at(config_map)))
            })
        };
        let whole = of("envFrom", "secretRef", "configMapRef");
        self.inputs(container.pod, whole.chain(of("env", "valueFrom.secretKeyRef", "valueFrom.configMapKeyRef")))
    }

    /// One that exists may be the one that the registry turned down, so all must be missing.
    pub(super) fn pull_secrets(&mut self, pod: &Value) -> Option<CandidateCause> {
        let secrets = pod.items("spec.imagePullSecrets").iter().take(MOST_INPUTS);
        let candidates: Vec<_> = secrets.map(|secret| self.inputs(pod, Input::new("Secret", secret))).collect();
        deepest(candidates.into_iter().collect::<Option<Vec<_>>>()?)
    }

    /// The first that `user` needs and does not have.
    pub(super) fn inputs<'i>(
        &mut self,
        user: &Value,
        inputs: impl IntoIterator<Item = Input<'i>>,
    ) -> Option<CandidateCause> {
        let mut inputs: Vec<_> = inputs.into_iter().collect();
        // Of more than can be read, those that the kubelet complains of are.
        let complaints: Vec<_> = Container::all(user).map(|it| it.status.text("state.waiting.message")).collect();
        inputs.sort_by_key(|input| !complaints.iter().any(|complaint| input.fault_in(complaint).is_some()));
        let namespace = user.text("metadata.namespace");
        let faults: Vec<_> = inputs
            .iter()
            .take(MOST_INPUTS)
            .filter_map(|input| Some((input, self.fault(user, input, &complaints)?)))
            .collect();
        let (input, fault) = faults.into_iter().next()?;
        let is_secret = input.kind == "Secret";
        let missing = CandidateCause::new(
            if is_secret { CauseReason::MissingSecret } else { CauseReason::MissingConfigMap },
            user,
            fault,
        );
        Some(match is_secret.then(|| self.producer(namespace, input.name)).flatten() {
            Some(producer) => self.patiently(missing.and(&producer), created(user), TO_BE_RECONCILED),
            None => self.patiently(missing, created(user), TO_BE_APPLIED),
        })
    }

    fn fault(&mut self, user: &Value, input: &Input<'_>, complaints: &[&str]) -> Option<String> {
        match self.get("v1", input.kind, user.text("metadata.namespace"), input.name) {
            Ok(found) => input.fault(found.as_ref()),
            Err(Unreadable::Forbidden) => {
                complaints.iter().find_map(|complaint| input.fault_in(complaint)).or_else(|| {
                    let events = self.events(user);
                    events
                        .iter()
                        .filter(|it| it.reason == "FailedMount")
                        .find_map(|event| input.fault_in(&event.message))
                })
            }
            Err(Unreadable::Unknown) => None,
        }
    }

    /// Who should produce a Secret, and what they have to say.
    pub(super) fn producer(&mut self, namespace: &str, secret: &str) -> Option<String> {
        let found = PRODUCERS
            .map(|(api_version, kind)| self.list(api_version, kind, namespace, Subset::Producing(secret.into())));
        let producer = found.into_iter().flatten().flatten().next()?;
        let own_explanation = format!("{} should produce it: {}", mention(&producer), self.own_explanation(&producer));
        Some(
            match (self.follow(&producer).filter(|candidate| !candidate.is_about(&producer)), self.warning(&producer)) {
                (Some(beneath), _) => format!("{own_explanation}; {}: {}", beneath.object, beneath.detail),
                (None, Some(warning)) => format!("{own_explanation}; {}", warning.detail),
                (None, None) => own_explanation,
            },
        )
    }

    /// The issuer of a Certificate, or the store of an ExternalSecret.
    pub(super) fn provider(&mut self, producer: &Value) -> Option<CandidateCause> {
        let is_certificate = producer.text("kind") == "Certificate";
        let (field, usual_kind) =
            if is_certificate { ("spec.issuerRef", "Issuer") } else { ("spec.secretStoreRef", "SecretStore") };
        let reference = producer.at(field);
        if !["", "cert-manager.io"].contains(&reference.text("group")) {
            return None;
        }
        let kind = reference["kind"].as_str().unwrap_or(usual_kind);
        let namespace = if kind.starts_with("Cluster") { "" } else { producer.text("metadata.namespace") };
        self.dependency(producer, producer.text("apiVersion"), kind, (namespace, reference.text("name")))
    }
}
