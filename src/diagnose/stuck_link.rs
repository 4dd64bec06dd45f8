//! A link that is not ready, as diagnosis needs it.

use jiff::Timestamp;

use super::distinct;
use crate::{
    api::{CauseReason, DiagnosticsSettings, Gate, LinkPhase, Spec, Status, Target, TargetReport, limits},
    evaluate::{TargetState, UnreadyObject},
    health::Why,
    text,
};

const SET_MEMBERS_FOLLOWED: usize = 3;
/// The members of an install are less alike than those of a set.
const INSTALL_MEMBERS_FOLLOWED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StuckLink {
    pub gate_namespace: String,
    pub gate_name: String,
    /// The gate is in the cluster, where others can read its status. Under `run`, only the caller sees it.
    pub is_stored: bool,
    /// The gate's labels and annotations that name the Helm release or Flux object that applied it.
    pub owner_marks: Vec<(String, String)>,
    pub link: String,
    pub started: Timestamp,
    /// It has failed, so whatever may be wrong is the cause.
    pub has_failed: bool,
    /// The cause that is reported now. It does not go back to being only waited on.
    pub known_cause: Option<(CauseReason, String)>,
    /// What is not ready, in the order of the link's targets. Of a set, only the first few such objects.
    pub unmet: Vec<UnmetTarget>,
    /// Every target of the link, for `status.diagnostics`.
    pub targets: Vec<TargetReport>,
    /// Where the link's targets are. Empty if all are cluster-scoped.
    pub namespaces: Vec<String>,
    /// Its targets are all URLs, addresses or commands, and there may be no cluster.
    pub is_outside_cluster: bool,
    pub settings: DiagnosticsSettings,
}

/// A target that is not met, or one of its objects.
#[derive(Clone, Debug, PartialEq)]
pub struct UnmetTarget {
    /// A served version, where the kind has one.
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// `None` for a set or an install as a whole.
    pub name: Option<String>,
    /// `Deployment/web`, or `Pod[app=web]` for a set as a whole.
    pub label: String,
    pub why: Why,
    /// What the verdict said, without the label. It is only ever quoted.
    pub message: String,
    pub ignores_generation: bool,
}

impl StuckLink {
    /// `states` has one entry for each target of the link.
    pub fn of(gate: &Gate, spec: &Spec, progress: &Status, link: usize, states: &[TargetState]) -> Self {
        let (mut unmet, mut targets) = (Vec::new(), Vec::new());
        for (target, state) in spec.links[link].wait_for.iter().zip(states) {
            let namespace = match &state.collection {
                Some(collection) => collection.namespace.clone(),
                None => target.namespace_or(&gate.namespace).filter(|_| target.needs_cluster()).map(str::to_owned),
            };
            if !state.is_ready() && state.unready.is_empty() {
                unmet.push(UnmetTarget::whole(target, state, namespace.clone()));
            }
            let followed = if target.is_install() { INSTALL_MEMBERS_FOLLOWED } else { SET_MEMBERS_FOLLOWED };
            unmet.extend(state.unready.iter().take(followed).map(|it| UnmetTarget::member(target, it)));
            // An object that has restarted may be ready only between two crashes.
            unmet.extend(
                state.restarts.last.iter().filter(|_| state.is_ready()).map(|it| UnmetTarget::member(target, it)),
            );
            targets.push(report(target, state, namespace));
        }
        let namespaces = targets.iter().map(|it| &it.namespace).chain(unmet.iter().map(|it| &it.namespace));
        Self {
            gate_namespace: gate.namespace.clone(),
            gate_name: gate.name.clone(),
            is_stored: gate.is_stored(),
            owner_marks: gate.owner_marks.clone(),
            link: spec.links[link].name.clone(),
            started: progress.links[link].started_at.as_ref().map(|time| time.0).unwrap_or_default(),
            has_failed: progress.links[link].phase == LinkPhase::Failed,
            known_cause: progress.cause.as_ref().map(|cause| (cause.reason.clone(), cause.object.clone())),
            namespaces: distinct(namespaces.flatten()).cloned().collect(),
            is_outside_cluster: !spec.links[link].needs_cluster(),
            unmet,
            targets,
            settings: spec.diagnostics.clone().unwrap_or_default(),
        }
    }
}

impl UnmetTarget {
    fn whole(target: &Target, state: &TargetState, namespace: Option<String>) -> Self {
        Self {
            api_version: state.collection.as_ref().map_or(&target.api_version, |it| &it.api_version).clone(),
            kind: target.kind.clone(),
            namespace,
            name: target.name.clone(),
            label: target.to_string(),
            why: state.why,
            message: state.message.clone(),
            ignores_generation: target.ignore_generation == Some(true),
        }
    }

    fn member(target: &Target, UnreadyObject { collection, key, why, message }: &UnreadyObject) -> Self {
        Self {
            api_version: collection.api_version.clone(),
            kind: collection.kind.clone(),
            namespace: key.namespace().map(str::to_owned),
            name: Some(key.name().to_owned()),
            label: format!("{}/{}", collection.kind, key.name()),
            why: *why,
            message: message.clone(),
            ignores_generation: target.ignore_generation == Some(true),
        }
    }
}

fn report(target: &Target, state: &TargetState, namespace: Option<String>) -> TargetReport {
    let line = |text: &str| text::line(text, limits::MESSAGE_BYTES);
    let unready = if target.is_set() || target.is_install() { &state.unready[..] } else { &[] };
    let more = (state.progress.existing - state.progress.ready).saturating_sub(unready.len());
    TargetReport {
        more_stragglers: u32::try_from(more).ok().filter(|more| *more > 0 && !unready.is_empty()),
        target: line(&target.to_string()),
        namespace,
        expected: line(&target.expectation()),
        seen: line(&state.message),
        stragglers: unready.iter().map(|it| line(&it.to_string())).collect(),
    }
}
