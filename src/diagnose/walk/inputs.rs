//! The Secrets and ConfigMaps that an object needs, and what should have produced them.

use jiff::SignedDuration;
use serde_json::Value;

use super::{Container, TO_BE_APPLIED, TO_BE_RECONCILED, Unreadable, Walk, created, edges::patience_with};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, culprit_of, deepest, label, mention},
    },
    graph::{Edge, Relation},
    health::Fields,
    projects::SECRET_PRODUCERS,
};

/// Of one container, pod or release.
const MOST_INPUTS: usize = 16;

/// A Secret or ConfigMap that must exist, with these keys.
struct Input<'a> {
    kind: &'a str,
    name: &'a str,
    keys: &'a [String],
}

/// Who should produce a Secret.
pub(super) struct Producer {
    /// What it has to say.
    pub words: String,
    /// Itself, or what it waits for.
    pub culprit: String,
    /// How long the Secret may take.
    pub patience: SignedDuration,
}

impl<'a> Input<'a> {
    fn of(edge: &'a Edge) -> Option<Self> {
        let (Relation::Input { keys }, Subset::Named(name)) = (&edge.relation, &edge.to.subset) else { return None };
        Some(Self { kind: &edge.to.kind, name, keys })
    }

    fn absent(&self) -> String {
        format!("{} {} does not exist", self.kind, self.name)
    }

    fn lacks(&self, key: &str) -> String {
        format!("{} {} has no key {key}", self.kind, self.name)
    }

    fn fault(&self, found: Option<&Value>) -> Option<String> {
        let Some(found) = found else { return Some(self.absent()) };
        let missing = self
            .keys
            .iter()
            .find(|key| ["data", "binaryData"].iter().all(|field| found[field].get(key.as_str()).is_none()));
        missing.map(|key| self.lacks(key))
    }

    /// The fault that a kubelet's message names. A gate can see that even if it may not read the object.
    fn fault_in(&self, complaint: &str) -> Option<String> {
        if complaint.contains(&format!("{} \"{}\" not found", self.kind.to_lowercase(), self.name)) {
            return Some(self.absent());
        }
        let names = |key: &&String| {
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
                let input = |kind, field| Edge::input(container.pod, kind, entry.at(field));
                input("Secret", secret).or_else(|| input("ConfigMap", config_map))
            })
        };
        let whole = of("envFrom", "secretRef", "configMapRef");
        self.inputs(container.pod, whole.chain(of("env", "valueFrom.secretKeyRef", "valueFrom.configMapKeyRef")))
    }

    /// Blames the pull Secrets only if all are missing, since the registry may have refused one that exists.
    pub(super) fn pull_secrets(&mut self, pod: &Value) -> Option<CandidateCause> {
        let secrets = pod.items("spec.imagePullSecrets").iter().take(MOST_INPUTS);
        let candidates: Vec<_> = secrets.map(|secret| self.inputs(pod, Edge::input(pod, "Secret", secret))).collect();
        deepest(candidates.into_iter().collect::<Option<Vec<_>>>()?)
    }

    /// The first that `user` needs and does not have.
    pub(super) fn inputs(&mut self, user: &Value, edges: impl IntoIterator<Item = Edge>) -> Option<CandidateCause> {
        let edges: Vec<_> = edges.into_iter().collect();
        let mut inputs: Vec<_> = edges.iter().filter_map(Input::of).collect();
        // Only `MOST_INPUTS` are read, so those that the kubelet complains of come first.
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
        let reason = if is_secret { CauseReason::MissingSecret } else { CauseReason::MissingConfigMap };
        let missing = CandidateCause::new(reason, user, fault).blaming(namespace, input.kind, input.name);
        Some(match is_secret.then(|| self.producer(namespace, input.name)).flatten() {
            Some(Producer { words, culprit, patience }) => {
                self.patiently(CandidateCause { culprit, ..missing.and(&words) }, created(user), patience)
            }
            None => self.patiently(missing, created(user), TO_BE_APPLIED),
        })
    }

    fn fault(&mut self, user: &Value, input: &Input<'_>, complaints: &[&str]) -> Option<String> {
        match self.get(("v1", input.kind), user.text("metadata.namespace"), input.name) {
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

    pub(super) fn producer(&mut self, namespace: &str, secret: &str) -> Option<Producer> {
        let found = SECRET_PRODUCERS.map(|(kind, _)| self.list(kind, namespace, Subset::Producing(secret.into())));
        let producer = found.into_iter().flatten().flatten().next()?;
        let own_explanation = format!("{} should produce it: {}", mention(&producer), self.own_explanation(&producer));
        let beneath = self.follow(&producer).filter(|candidate| !candidate.is_about(&producer));
        let culprit =
            beneath.as_ref().map_or_else(|| culprit_of(namespace, &label(&producer)), |it| it.culprit.clone());
        let warning = self.warning(&producer);
        let has_fault = warning.is_some() || beneath.as_ref().is_some_and(CandidateCause::is_cause);
        let patience = if has_fault { TO_BE_RECONCILED } else { patience_with(&producer) };
        let words = match (beneath, warning) {
            (Some(beneath), _) => format!("{own_explanation}; {}: {}", beneath.object, beneath.detail),
            (None, Some(warning)) => format!("{own_explanation}; {}", warning.detail),
            (None, None) => own_explanation,
        };
        Some(Producer { words, culprit, patience })
    }
}
