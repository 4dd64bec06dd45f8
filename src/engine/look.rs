//! Looks once at a gate's targets or at a whole namespace, and finds every root. It is what `why` does.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use crate::{
    api::{CauseReason, Gate, KIND, Link, LinkPhase, LinkStatus, Phase, Spec, State, Status},
    chain::{Attempt, Observation},
    cluster::ApiError,
    diagnose::{LinkView, StuckLink, UnmetTarget},
    evaluate::{LinkState, Member, TargetState},
    evidence::{Collector, FoundRoot, Roots},
    health::{Verdict, Why},
    observe::{FixedState, GateContext, LinkObserver, Mode, Observer, Observers, Unread},
};

const NOT_CHECKED_NAMED: usize = 5;

#[derive(Debug, Default)]
pub struct Findings {
    pub roots: Vec<FoundRoot>,
    pub unread: BTreeSet<Unread>,
    /// What could not be read may itself be stuck.
    pub has_blind_spots: bool,
    /// How many objects were judged.
    pub count: usize,
    /// How many more are not ready, and were not looked into.
    pub left_out: usize,
    /// What counts as ready without the usual check, and the like.
    pub notes: Vec<String>,
}

impl Findings {
    pub fn is_ready(&self) -> bool {
        self.roots.is_empty() && self.left_out == 0 && !self.has_blind_spots
    }
}

/// With no `namespace`, it looks at the cluster.
pub async fn look_at_namespace(observers: Arc<Observers>, namespace: Option<&str>) -> Result<Findings, ApiError> {
    let gate = Gate::unstored(namespace.unwrap_or_default().into(), String::new(), Spec::default());
    let context = GateContext { spec: Arc::default(), status: gate.status.clone(), gate: Arc::new(gate) };
    let survey = observers.survey(&context, namespace).await?;
    let link = StuckLink::of_survey(&context.gate.namespace, &survey.members);
    let Roots { mut roots, mut unread } = Collector::new(observers).roots(&context, &link).await;
    let place =
        |own: Option<&str>| own.filter(|_| namespace.is_none()).map(|own| format!(" in {own}")).unwrap_or_default();

    // Whatever else is wrong beside a release is likely to be why it has not finished, and says more.
    let mut releases = survey.releases.iter().flatten().collect::<Vec<_>>();
    releases.retain(|(key, _)| !roots.iter().any(|root| root.namespace.as_deref() == key.namespace()));
    for (key, state) in releases {
        let reason = (state.verdict == Verdict::Failed).then_some(CauseReason::ConditionFailing);
        let (object, detail) =
            (format!("Helm release {}", key.name()), state.message.clone() + &place(key.namespace()));
        roots.push(FoundRoot::new(reason, &object, key.namespace(), &detail));
    }
    roots.sort_by_key(|root| root.reason.is_none());

    let is_unjudged =
        |it: &&Member| it.object.why == Why::NoRule && !roots.iter().any(|root| root.path.contains(&it.label()));
    let unjudged: Vec<_> = survey.members.members().iter().filter(is_unjudged).collect();
    let mut named: Vec<_> =
        unjudged.iter().take(NOT_CHECKED_NAMED).map(|it| it.label() + &place(it.object.key.namespace())).collect();
    named.extend((unjudged.len() > named.len()).then(|| format!("and {} more", unjudged.len() - NOT_CHECKED_NAMED)));
    let notes = [
        (!named.is_empty()).then(|| format!("not checked, as no rule can judge them: {}", named.join(", "))),
        survey.releases.is_none().then(|| "Helm's releases were not checked, as Secrets could not be listed".into()),
    ];
    let (has_blind_spots, count) = (!survey.unread.is_empty(), survey.count - unjudged.len());
    unread.extend(survey.unread);
    Ok(Findings {
        roots,
        unread,
        has_blind_spots,
        count,
        left_out: link.left_out,
        notes: notes.into_iter().flatten().collect(),
    })
}

/// Looks at the links up to the one that the gate stands at, and then on until one is not ready. The error says why the
/// API server could not be reached.
pub async fn look_at_gate(observers: Arc<Observers>, gate: &Gate, spec: &Spec) -> Result<Findings, String> {
    let spec = Arc::new(Spec { service_account_name: None, ..spec.clone() });
    let is_current = gate.status.spec_digest == Some(spec.digest()) && gate.status.links.len() == spec.links.len();
    let new =
        || Status { links: spec.links.iter().map(|it| LinkStatus::pending(&it.name)).collect(), ..Status::default() };
    let status = if is_current { gate.status.clone() } else { Arc::new(new()) };
    let mut context = GateContext { gate: Arc::new(gate.clone()), spec: spec.clone(), status };
    let (collector, mut findings) = (Collector::new(observers.clone()), Findings::default());
    for (index, link) in spec.links.iter().enumerate() {
        let phase = context.status.links[index].phase.clone();
        if phase == LinkPhase::Pending && !findings.roots.is_empty() {
            findings.notes.push(format!("link {} and any after it were not looked at", link.name));
            break;
        }
        if phase == LinkPhase::Passed && spec.is_precondition(link) {
            continue;
        }
        let Some((state, mut stuck)) = look_at_link(&observers, &context, index).await else { continue };
        if state.why == Why::Unreachable {
            return Err(state.message);
        }
        stuck.unmet.retain(|target| phase != LinkPhase::Passed || !may_lapse(target, &spec.links[index + 1..]));
        let Roots { mut roots, unread } = collector.roots(&context, &stuck).await;
        roots
            .retain(|root| !findings.roots.iter().any(|known| known.is_about(&root.object, root.namespace.as_deref())));
        findings.roots.extend(roots);
        findings.unread.extend(unread);
        findings.left_out += stuck.left_out;
        findings.count += state.progress.existing;
        findings.notes.extend(state.warnings.iter().map(ToString::to_string));
        Arc::make_mut(&mut context.status).captured.extend(state.captured);
    }
    if context.status.phase == Some(Phase::Failed) {
        findings.roots.extend(past_failure(gate, &findings.roots));
    }
    Ok(findings)
}

/// Whether a link that has passed need no longer be met. A Job may go once it has run, and a later link may want the
/// opposite.
fn may_lapse(target: &UnmetTarget, later: &[Link]) -> bool {
    let is_removed_later =
        later.iter().flat_map(|link| &link.wait_for).any(|it| it.state() == State::Absent && it.kind == target.kind);
    match target.why {
        Why::Missing => target.kind == "Job" || is_removed_later,
        why => matches!(why, Why::StillPresent | Why::JobDeleted),
    }
}

async fn look_at_link(
    observers: &Arc<Observers>,
    context: &GateContext,
    link: usize,
) -> Option<(LinkState, StuckLink)> {
    let GateContext { gate, spec, status } = context;
    let attempt = Attempt { run: status.run, link, started: Timestamp::now() };
    // Someone else wrote a stored gate, and its probes are meant to be tried from the operator's pod.
    let new_observer = |index| -> Box<dyn Observer> {
        match (spec.target(index).probe().filter(|_| gate.is_stored()), &status.links[link]) {
            (None, _) => observers.observer(context, index),
            (Some(_), LinkStatus { phase: LinkPhase::Passed, .. }) => {
                Box::new(FixedState(TargetState::new(Why::Ready, "")))
            }
            (Some(_), LinkStatus { message, .. }) => {
                let last =
                    if message.is_empty() { String::new() } else { format!(", and the gate last saw: {message}") };
                Box::new(FixedState(TargetState::new(Why::Unhealthy, format!("only the operator tries it{last}"))))
            }
        }
    };
    let mut observer = LinkObserver::new(context, attempt, Mode::Open, None, new_observer)?;
    let Some(Observation::Read { state, .. }) = observer.read(context, false, attempt.started).await.pop() else {
        return None;
    };
    let (members, states) = (observer.members(context), observer.states());
    let view = LinkView { link, states: &states.lock(), members: Some(&members), advanced: None, is_exhaustive: true };
    // Only the caller sees the answer.
    Some((state, StuckLink { is_stored: false, ..StuckLink::of(gate, spec, status, view) }))
}

/// What a gate failed on, if that is a pod that has gone since, or if nothing else is wrong any more.
fn past_failure(gate: &Gate, roots: &[FoundRoot]) -> Option<FoundRoot> {
    let is_pod = |object: &str| object.starts_with("Pod/");
    let cause = gate.status.cause.as_ref();
    let has_pod_gone = cause.is_some_and(|it| is_pod(&it.object)) && !roots.iter().any(|root| is_pod(&root.object));
    let now =
        if roots.is_empty() { "its targets are ready now, and `installgate retry` judges them again; " } else { "" };
    let detail = format!("has failed; {now}it had found: {}", gate.status.summary.as_deref().unwrap_or_default());
    let own = FoundRoot::new(
        Some(CauseReason::ConditionFailing),
        &format!("{KIND}/{}", gate.name),
        Some(&gate.namespace),
        &detail,
    );
    (roots.is_empty() || has_pod_gone).then(|| FoundRoot { log: cause.and_then(|it| it.log.clone()), ..own })
}
