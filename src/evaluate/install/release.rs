//! Which of a Helm release's records a target means, and what its labels say.

use crate::{
    api::HelmRelease,
    evaluate::TargetState,
    health::{ReleaseRecord, Verdict, Why},
};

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
        "deployed" => (in_state(Why::Holds), Some(latest)),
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
