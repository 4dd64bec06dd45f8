//! Keeps a pod's cause and evidence once a target is Failed, since a TTL or a rollback may delete the pod before the
//! link fails.

use jiff::{SignedDuration, Timestamp};

use super::after;
use crate::{
    api::{Cause, CauseContext, CauseReason, Diagnostics, Explanation, limits},
    health::Verdict,
};

/// Between two early captures, for a target that fails again and again.
const BETWEEN_CAPTURES: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct KeptEvidence {
    cause: Option<PodCause>,
    diagnostics: Option<Box<Diagnostics>>,
    /// The worst verdict that has been captured since the targets were last not in trouble.
    captured: Option<Verdict>,
    last_capture: Option<Timestamp>,
}

/// The latest cause that was about a pod.
#[derive(Clone, Debug, PartialEq)]
struct PodCause {
    cause: Cause,
    /// What led to it. Not known after a restart.
    origins: Vec<String>,
}

impl PodCause {
    fn is_beneath(&self, origins: &[String]) -> bool {
        self.origins.is_empty() || self.origins.iter().any(|origin| origins.contains(origin))
    }
}

impl KeptEvidence {
    /// The targets are no longer in trouble.
    pub fn drop_capture(&mut self) {
        (self.diagnostics, self.captured) = (None, None);
    }

    /// Says whether to capture the evidence now.
    pub fn begin_capture(&mut self, verdict: Verdict, now: Timestamp) -> bool {
        let is_due = match self.captured {
            Some(captured) => verdict > captured,
            None => self.last_capture.is_none_or(|last| now >= after(last, BETWEEN_CAPTURES)),
        };
        if is_due {
            (self.captured, self.last_capture) = (Some(verdict), Some(now));
        }
        is_due
    }

    pub fn end_capture(&mut self, explanation: &Explanation, diagnostics: Box<Diagnostics>) {
        if self.captured.is_some() {
            // A capture also blames what is only slow, which must not take the place of what has failed.
            let CauseContext { origins, failed, .. } = &explanation.context;
            self.keep(explanation.cause.as_ref().filter(|_| origins.iter().any(|it| failed.contains(it))), origins);
            let cause = self.cause.as_ref().map(|kept| kept.cause.clone());
            self.diagnostics = Some(self.fuller(diagnostics, cause.as_ref()));
        }
    }

    /// Takes what has been found in place of `known`, and puts the kept cause first if its pod has gone.
    pub fn complete(&mut self, known: Option<&Cause>, mut found: Explanation, verdict: Verdict) -> Explanation {
        let CauseContext { origins, troubled, failed, unready_pods } = &found.context;
        if self.cause.is_none() {
            self.keep(known, &[]);
        }
        self.cause.take_if(|kept| verdict < Verdict::Degraded || !kept.is_beneath(troubled));
        self.keep(found.cause.as_ref(), origins);
        let Some(kept) = self.cause.as_ref().filter(|kept| verdict == Verdict::Failed && kept.is_beneath(failed))
        else {
            return found;
        };
        let is_kept = |cause: &Cause| cause.is_same_fault(&kept.cause);
        if found.cause.as_ref().is_some_and(is_kept) || !unready_pods.contains(&kept.cause.object) {
            let is_independent = !kept.origins.is_empty() && !origins.iter().any(|it| kept.origins.contains(it));
            let displaced = found.cause.take().filter(|_| is_independent);
            let others = displaced.map(|it| Cause { log: None, log_withheld: None, ..it }).into_iter();
            let others = others.chain(found.other_causes).filter(|it| !is_kept(it)).take(limits::OTHER_CAUSES);
            return Explanation { other_causes: others.collect(), ..kept.cause.clone().into() };
        }
        found
    }

    /// The early capture, if the pod that is the cause or its log is no longer in the `latest`.
    pub fn fuller(&mut self, latest: Box<Diagnostics>, cause: Option<&Cause>) -> Box<Diagnostics> {
        let pod = cause.and_then(pod_name).unwrap_or_default();
        let shown = |found: &Diagnostics| {
            (found.logs.iter().any(|log| log.pod == pod), found.pods.iter().any(|it| it.name == pod))
        };
        match self.diagnostics.take() {
            Some(early) if shown(&early) > shown(&latest) => early,
            _ => latest,
        }
    }

    fn keep(&mut self, cause: Option<&Cause>, origins: &[String]) {
        let Some(cause) = cause.filter(|cause| pod_name(cause).is_some()) else { return };
        let says_less = self.cause.as_ref().is_some_and(|PodCause { cause: kept, .. }| {
            let has_lost_log = kept.is_same_fault(cause) && cause.log.is_none() && kept.log.is_some();
            // The pods that a rollback brings back fail their probes at first.
            has_lost_log || (cause.reason == CauseReason::ProbeFailing && kept.reason != cause.reason)
        });
        if !says_less {
            self.cause = Some(PodCause { cause: cause.clone(), origins: origins.to_vec() });
        }
    }
}

pub(super) fn pod_name(cause: &Cause) -> Option<&str> {
    cause.object.strip_prefix("Pod/")
}
