//! Looks once at a gate's targets or at a whole namespace, and finds every root. It is what `why` does.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use crate::{
    api::{Cause, Gate, LinkPhase, LinkStatus, Phase, Spec, Status},
    chain::{Attempt, Observation},
    cluster::ApiError,
    diagnose::{LinkView, StuckLink},
    evaluate::{LinkState, Member, Role, TargetState},
    evidence::{Collector, FoundRoot, Roots},
    health::Why,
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
        self.roots.is_empty() && !self.has_blind_spots
    }
}

/// With no `namespace`, it looks at the cluster.
pub async fn look_at_namespace(observers: Arc<Observers>, namespace: Option<&str>) -> Result<Findings, ApiError> {
    let gate = Gate::unstored(namespace.unwrap_or_default().into(), String::new(), Spec::default());
    let context = GateContext { spec: Arc::default(), status: gate.status.clone(), gate: Arc::new(gate) };
    let survey = observers.survey(&context, namespace).await?;
    let link = StuckLink::of_survey(&context.gate.namespace, &survey.members);
    let Roots { roots, mut unread } = Collector::new(observers).roots(&context, &link).await;
    let without_rule =
        survey.members.members().iter().filter(|it| it.role == Role::Doubtful && it.object.why == Why::NoRule);
    let mut labels: Vec<_> = without_rule.map(Member::label).collect();
    labels.retain(|label| !roots.iter().any(|root| root.path.contains(label)));
    let more = labels.split_off(labels.len().min(NOT_CHECKED_NAMED)).len();
    labels.extend((more > 0).then(|| format!("and {more} more")));
    let note = (!labels.is_empty()).then(|| format!("not checked, as no rule can judge them: {}", labels.join(", ")));
    let has_blind_spots = !survey.unread.is_empty();
    unread.extend(survey.unread);
    let (count, left_out) = (survey.count, link.left_out);
    Ok(Findings { roots, unread, has_blind_spots, count, left_out, notes: Vec::from_iter(note) })
}

/// Looks at the links in order, from the one that the gate stands at, until one is not ready. The error says why the API
/// server could not be reached.
pub async fn look_at_gate(observers: Arc<Observers>, gate: &Gate, spec: &Spec) -> Result<Findings, String> {
    let spec = Arc::new(Spec { service_account_name: None, ..spec.clone() });
    let is_current = gate.status.spec_digest == Some(spec.digest()) && gate.status.links.len() == spec.links.len();
    let new =
        || Status { links: spec.links.iter().map(|it| LinkStatus::pending(&it.name)).collect(), ..Status::default() };
    let status = if is_current { gate.status.clone() } else { Arc::new(new()) };
    let (mut context, mut findings) = (GateContext { gate: Arc::new(gate.clone()), spec, status }, Findings::default());
    let collector = Collector::new(observers.clone());
    for link in context.status.current_index().unwrap_or(0)..context.spec.links.len() {
        let has_passed = context.status.links[link].phase == LinkPhase::Passed;
        if has_passed && context.spec.is_precondition(&context.spec.links[link]) {
            continue;
        }
        let Some((state, mut stuck)) = look_at_link(&observers, &context, link).await else { continue };
        if state.why == Why::Unreachable {
            return Err(state.message);
        }
        // A Job may go once it has run, and a later link may bring back what had to be absent.
        stuck.unmet.retain(|it| {
            !(has_passed && (it.why == Why::StillPresent || (it.kind == "Job" && it.why == Why::Missing)))
        });
        let Roots { roots, unread } = collector.roots(&context, &stuck).await;
        findings.count += state.progress.existing;
        findings.notes.extend(state.warnings.iter().map(ToString::to_string));
        if !roots.is_empty() {
            (findings.roots, findings.unread, findings.left_out) = (roots, unread, stuck.left_out);
            break;
        }
        Arc::make_mut(&mut context.status).captured.extend(state.captured);
    }
    if context.status.phase == Some(Phase::Failed) {
        add_stored_cause(&mut findings, &context.status);
    }
    Ok(findings)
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
    Some((state, StuckLink::of(gate, spec, status, view)))
}

/// The pod that a gate failed on may have been deleted since.
fn add_stored_cause(findings: &mut Findings, status: &Status) {
    let is_pod = |object: &str| object.starts_with("Pod/");
    if findings.roots.is_empty() {
        findings.notes.push(
            "the gate has failed, though its targets are ready now: `installgate retry` judges them again".into(),
        );
    } else if let Some(cause) = status.cause.clone().filter(|cause| is_pod(&cause.object))
        && !findings.roots.iter().any(|root| is_pod(&root.object))
    {
        let Cause { reason, object, namespace, message, log, log_withheld, .. } = cause;
        let (message, path) = (format!("{message}; the gate failed on it"), vec![object.clone()]);
        findings.roots.insert(
            0,
            FoundRoot { reason: Some(reason), object, namespace, message, log, log_withheld, path, blocks: 0 },
        );
    }
}
