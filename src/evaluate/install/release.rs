//! Which of a Helm release's records a target means, and what that record says.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    api::{HelmRelease, ObjectRef, Target},
    evaluate::{Hooks, TargetState},
    graph::{Apply, Edge, Relation, is_excepted},
    health::{Verdict, Warning, WarningKind, Why},
    projects::helm::{
        ReleaseRecord,
        manifest::UnnamedObject,
        release::{RecordError, ReleaseContents},
    },
};

/// One record, unpacked.
pub struct Revision {
    record: ReleaseRecord,
    /// To its objects and its hook Jobs. While it is not deployed, also to those that have yet to start.
    pub edges: Vec<Edge>,
    hooks: Option<Arc<Hooks>>,
    error: Option<RecordError>,
    unnamed: Vec<UnnamedObject>,
    /// By Helm's clock.
    pub began: Option<Timestamp>,
    is_rollback: bool,
}

impl Revision {
    /// `earlier` is the last one that was unpacked, which may be the same record in an earlier status.
    pub fn new(record: &ReleaseRecord, unpacked: Result<ReleaseContents, RecordError>, earlier: Option<&Self>) -> Self {
        let was_rollback = earlier.is_some_and(|earlier| earlier.record.uid == record.uid && earlier.is_rollback);
        let error = unpacked.as_ref().err().copied();
        let ReleaseContents {
            namespace,
            objects,
            unnamed,
            started_hooks: mut hooks,
            other_hooks,
            pre_hooks,
            post_hooks,
            post_event,
            began,
            is_rollback,
            ..
        } = unpacked.unwrap_or_default();
        let place = |it: ObjectRef| ObjectRef { namespace: it.namespace.or(namespace.clone()), ..it };
        let mut progress = Hooks { event: post_event, ..Hooks::default() };
        if record.status != "deployed" {
            if !post_hooks.iter().any(|hook| hooks.contains(hook)) {
                progress.held_back = post_hooks;
            }
            progress.started = hooks.iter().cloned().map(place).collect();
            hooks.extend(other_hooks);
        }
        let has_hooks = record.status != "deployed" && !hooks.is_empty();
        // Helm's clock may be ahead, and a record that was restored from a backup is newer than its apply.
        let apply = began.into_iter().chain(record.created_at).min().map(Apply::at);
        let edges = |relation, objects: Vec<ObjectRef>| Edge::to_each(&relation, objects.into_iter().map(place));
        let (before, after) = hooks.into_iter().partition(|hook| pre_hooks.contains(hook));
        let hooks = [(true, before), (false, after)]
            .map(|(precedes_apply, hooks)| edges(Relation::Hook { apply, precedes_apply }, hooks));
        let hook_jobs = hooks.into_iter().flatten().filter(Edge::is_to_jobs);
        Self {
            edges: edges(Relation::Applied { apply, may_skip: false, revision: None }, objects)
                .into_iter()
                .chain(hook_jobs)
                .collect(),
            hooks: has_hooks.then(|| Arc::new(progress)),
            error,
            is_rollback: is_rollback || was_rollback || record.status == "pending-rollback",
            record: record.clone(),
            unnamed,
            began,
        }
    }

    /// For a revision that has been undone. Its members are another's now, but a hook may show why it failed.
    pub fn keep_only_hooks(&mut self) {
        self.edges.retain(|edge| matches!(edge.relation, Relation::Hook { .. }));
    }

    /// False if `record` must be unpacked: it is another one, or it now says which of the hooks were run.
    pub fn is_current(&self, record: &ReleaseRecord) -> bool {
        let has_changed = match self.hooks {
            // Helm saves the record as it starts each hook.
            Some(_) => self.record != *record,
            None => self.record.status != record.status,
        };
        self.record.uid == record.uid && self.error.is_none() && !has_changed
    }

    /// Adds what the record's contents show to the state that `select` gave.
    pub fn state(&self, mut state: TargetState, target: &Target, refuses_rollback: bool) -> TargetState {
        let revision = self.record.revision;
        match self.error {
            Some(error) if state.verdict != Verdict::Failed => {
                let message = format!("{}, but {error}", state.message);
                return TargetState { verdict: Verdict::Degraded, ..TargetState::new(Why::Unhealthy, message) };
            }
            _ if self.is_rollback && refuses_rollback => {
                let replaced = revision - 1;
                return failed(
                    revision,
                    format!("was rolled back: revision {revision} has replaced revision {replaced}"),
                );
            }
            _ if !state.is_ready() => return TargetState { hooks: self.hooks.clone(), ..state },
            _ => {}
        }
        if self.is_rollback {
            state.warnings.push(Warning::new(WarningKind::OtherVersion, format!("revision {revision} is a rollback")));
        }
        for object in self.unnamed.iter().filter(|it| !is_excepted(target, &it.kind, &it.generate_name)) {
            let warning = Warning::new(WarningKind::NotChecked, "not checked, as its name was generated");
            state.warnings.push(warning.about(format!("{}/{}*", object.kind, object.generate_name)));
        }
        state
    }
}

/// The state of the release itself, and the record whose objects are its members, if they are worth a look.
pub fn select<'a>(
    release: &HelmRelease,
    namespace: &str,
    records: &[&'a ReleaseRecord],
) -> (TargetState, Option<&'a ReleaseRecord>) {
    let Some(latest) = records.iter().copied().max_by_key(|record| record.revision) else {
        return (TargetState::new(Why::Missing, format!("does not exist in namespace {namespace}")), None);
    };
    let (last, wanted) = (latest.revision, release.revision.map_or(latest.revision, i64::from));
    if wanted > last {
        let message = format!("has no revision {wanted} yet: its latest is {last}, which is {}", status_of(latest));
        return (TargetState::new(Why::RequireUnmet, message), None);
    }
    if wanted < last {
        let has_failed = records.iter().any(|record| record.revision == wanted && record.status == "failed");
        let fate = if has_failed { "failed, and was" } else { "was" };
        return (failed(wanted, format!("revision {wanted} {fate} replaced by revision {last}")), None);
    }
    let seen = format!("revision {last} is {}", status_of(latest));
    let in_state = |why| TargetState { identity: last.unsigned_abs(), ..TargetState::new(why, &seen) };
    match status_of(latest) {
        "deployed" => (in_state(Why::Ready), Some(latest)),
        "failed" => {
            (failed(last, format!("revision {last} failed: `helm history {}` says why", release.name)), Some(latest))
        }
        "uninstalling" | "uninstalled" | "superseded" => (failed(last, seen), None),
        _ => (in_state(Why::Unhealthy), Some(latest)),
    }
}

pub fn failed(revision: i64, message: String) -> TargetState {
    TargetState {
        verdict: Verdict::Failed,
        identity: revision.unsigned_abs(),
        ..TargetState::new(Why::Unhealthy, message)
    }
}

fn status_of(record: &ReleaseRecord) -> &'static str {
    let known = "deployed failed superseded uninstalling uninstalled pending-install pending-upgrade pending-rollback";
    known.split(' ').find(|status| *status == record.status).unwrap_or("in an unknown state")
}
