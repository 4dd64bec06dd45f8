//! From another gate to its cause.

use serde::Deserialize;
use serde_json::Value;

use super::{Unreadable, Walk, edges::in_circle};
use crate::{
    api::{self, Cause, CauseReason},
    diagnose::{
        ObjectQuery, Subset,
        candidate::{CandidateCause, Grade, Stage, deepest, in_namespace, mention},
    },
    health::{Fields, Verdict},
};

impl Walk<'_> {
    pub(super) fn gate(&mut self, gate: &Value) -> Option<CandidateCause> {
        let judgement = self.judgement(gate);
        if judgement.verdict == Verdict::Ready {
            return None;
        }
        let has_failed = judgement.verdict >= Verdict::Degraded;
        let is_current = gate.text("status.gateUid") == gate.text("metadata.uid")
            && gate.number("status.observedGeneration") == gate.number("metadata.generation");
        let stored = [gate.at("status.cause")].into_iter().chain(gate.items("status.otherCauses"));
        let causes = stored.filter_map(|cause| Cause::deserialize(cause).ok()).filter(|_| is_current);
        let before = self.unanswered;
        let found: Vec<_> = causes.filter_map(|cause| self.cause_of(gate, &cause, has_failed)).collect();
        let mut found = found.into_iter();
        match found.next() {
            Some(first) => Some(first.beside(found)),
            None if self.unanswered > before => None,
            None if let Some(cause) = self.gates_it_awaits(gate) => Some(cause),
            None if has_failed => Some(CandidateCause::new(CauseReason::ConditionFailing, gate, judgement.message)),
            None => Some(CandidateCause::slow(Stage::Unknown, gate, judgement.message)),
        }
    }

    /// A cause in the gates that its current link names, above all that they lead back to it.
    fn gates_it_awaits(&mut self, gate: &Value) -> Option<CandidateCause> {
        let link = gate.items("spec.links").iter().find(|link| link.text("name") == gate.text("status.currentLink"))?;
        let targets = link
            .items("waitFor")
            .iter()
            .filter(|it| it.text("kind") == api::KIND && ["", "Ready"].contains(&it.text("state")));
        deepest(targets.filter_map(|target| {
            let namespace = target["namespace"].as_str().unwrap_or(gate.text("metadata.namespace"));
            let other = self.get((api::API_VERSION, api::KIND), namespace, target.text("name")).ok()??;
            if self.is_following(&other) {
                return Some(CandidateCause::new(CauseReason::DependencyNotReady, &other, in_circle(&mention(gate))));
            }
            self.follow(&other).filter(CandidateCause::is_cause)
        }))
    }

    /// The other gate may have more permissions, so a stored gate repeats only what is about objects that it may list.
    fn cause_of(&mut self, gate: &Value, cause: &Cause, has_failed: bool) -> Option<CandidateCause> {
        let (api_version, namespace) = (cause.api_version.as_deref(), cause.namespace.as_deref().unwrap_or_default());
        let (kind, subset) = match cause.object.split_once('[') {
            Some((kind, _selector)) => (kind, Subset::Unknown),
            None => cause
                .object
                .split_once('/')
                .map_or(("", Subset::Unknown), |(kind, name)| (kind, Subset::Named(name.into()))),
        };
        let is_named = subset != Subset::Unknown;
        let read = api_version.filter(|_| !kind.is_empty()).ok_or(Unreadable::Forbidden);
        let object = match read.and_then(|it| self.sample(&ObjectQuery::new(it, kind, namespace, subset))) {
            Ok(sample) => sample.decode::<Value>().pop().filter(|_| is_named),
            // Which kinds are served is public.
            Err(_) if !self.link.is_stored || cause.reason == CauseReason::KindNotServed => None,
            Err(_) => return None,
        };
        let more = format!("{} {}", mention(gate), if has_failed { "has failed on it" } else { "waits for it" });
        match object {
            // Only the pod itself gives its log.
            Some(pod)
                if kind == "Pod"
                    && let Some(found) = self.follow(&pod).filter(CandidateCause::is_cause) =>
            {
                return Some(found.and(&more));
            }
            // Gates that wait for each other must not keep a cause alive between them.
            Some(object) if kind == api::KIND || (!has_failed && self.is_ready(&object)) => return None,
            _ => {}
        }
        let detail = cause.message.strip_prefix(&format!("{}: ", cause.object)).unwrap_or(&cause.message);
        let detail = detail.trim_end_matches(&in_namespace(namespace));
        let (grade, api_version) = (Grade::Fault(cause.reason.clone()), api_version.unwrap_or_default());
        let quoted = CandidateCause::named(grade, api_version, cause.object.clone(), namespace, detail);
        Some(if detail.contains(&more) { quoted } else { quoted.and(&more) })
    }
}
