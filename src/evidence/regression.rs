//! Blames a link that passed and is no longer met, when the stuck link itself shows nothing deeper.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::{Collector, EvidenceRequest, Lane};
use crate::{
    api::{Cause, CauseReason, Explanation, LinkPhase, Target, TargetIndex, limits},
    observe::{GateContext, Update},
    text,
};

const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);
/// Shorter, since a verdict is waiting.
const CAPTURE_TIMEOUT: Duration = Duration::from_millis(400);
const MOST_TARGETS: usize = 8;

impl Collector {
    /// What a search found, unless a regression explains more. `None` if that cannot be told now.
    pub(super) async fn or_regression(
        &self,
        lane: &Lane,
        request: &EvidenceRequest,
        found: Explanation,
    ) -> Option<Explanation> {
        let earlier = suspects(request, found.cause.as_ref());
        if earlier.is_empty() {
            return Some(found);
        }
        let regression = async {
            // As one tenant, so that thousands of gates take only one place in the queue.
            lane.rate.acquire("", earlier.len()).await;
            self.regression(&request.gate, &earlier).await
        };
        let known = request.gate.status.cause.as_ref();
        match timeout(SEARCH_TIMEOUT, regression).await {
            Ok(regression) => Some(regression.map_or(found, Explanation::from)),
            Err(_) if known.is_some_and(|it| it.reason == CauseReason::EarlierLinkRegressed) => None,
            // Under load the plain cause is better than none.
            Err(_) => Some(found),
        }
    }

    /// What a capture found, unless a regression explains more.
    pub(super) async fn or_regression_at_failure(&self, request: &EvidenceRequest, found: Explanation) -> Explanation {
        let earlier = suspects(request, found.cause.as_ref());
        let regression = timeout(CAPTURE_TIMEOUT, self.regression(&request.gate, &earlier)).await;
        regression.ok().flatten().map_or(found, Explanation::from)
    }

    async fn regression(&self, gate: &GateContext, earlier: &[TargetIndex]) -> Option<Cause> {
        let reads = earlier.iter().map(|&index| async move {
            match self.observers.observer(gate, index).read(gate, false).await.pop() {
                Some(Update::State(state)) if !state.is_ready() && !state.why.is_unknown() => Some((index, state)),
                _ => None,
            }
        });
        // The earliest link is the deepest cause.
        let (index, state) = join_all(reads).await.into_iter().flatten().next_back()?;
        let object = text::line(&gate.spec.target(index).to_string(), limits::MESSAGE_BYTES);
        let link = &gate.spec.links[index.link].name;
        let message = format!("{object}: link {link} passed, but no longer holds: {}", state.message);
        let target = gate.spec.target(index);
        Some(Cause {
            api_version: Some(target.api_version.clone()),
            namespace: target.namespace_or(&gate.gate.namespace).map(str::to_owned),
            ..Cause::new(CauseReason::EarlierLinkRegressed, object, text::line(&message, limits::MESSAGE_BYTES))
        })
    }
}

/// Targets of passed links that should still be met, latest first. There are none if `found` says enough.
fn suspects(EvidenceRequest { gate, link, .. }: &EvidenceRequest, found: Option<&Cause>) -> Vec<TargetIndex> {
    let shallow = [
        CauseReason::NotFound,
        CauseReason::NotReconciled,
        CauseReason::VersionNotArrived,
        CauseReason::ConditionFailing,
        CauseReason::NoEndpoints,
    ];
    if found.is_some_and(|cause| !shallow.contains(&cause.reason)) {
        return Vec::new();
    }
    let GateContext { spec, status, .. } = gate;
    // A later link may want the opposite of an earlier one, as when an object is deleted and made anew.
    let is_superseded = |index: TargetIndex| {
        let mut later = spec.links[index.link + 1..=*link].iter().flat_map(|link| &link.wait_for);
        later.any(|target| names_the_same(target, spec.target(index)))
    };
    let has_passed =
        |link: &usize| status.links[*link].phase == LinkPhase::Passed && !spec.is_precondition(&spec.links[*link]);
    let targets = (0..*link).rev().filter(has_passed).flat_map(|link| spec.targets_of(link));
    // To read a whole install or try a probe again would cost too much for a guess.
    let is_cheap_and_lasting = |target: &Target| target.names_kind() && !target.is_install() && !target.is_named_job();
    targets
        .filter(|index| is_cheap_and_lasting(spec.target(*index)) && !is_superseded(*index))
        .take(MOST_TARGETS)
        .collect()
}

fn names_the_same(a: &Target, b: &Target) -> bool {
    (&a.kind, &a.name, &a.selector, &a.namespace) == (&b.kind, &b.name, &b.selector, &b.namespace)
}
