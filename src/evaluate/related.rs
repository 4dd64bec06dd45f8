//! The state of a target whose members' verdicts rest on other objects too.

use std::{borrow::Cow, cmp::Reverse, collections::HashMap, sync::Arc};

use super::{
    Collection, Progress, Reading, TargetState, UnreadyObject,
    link::rank,
    members::UNREADY_KEPT,
    objects::{Tally, by_count, with_unready},
};
use crate::{
    api::Target,
    graph::{Edge, Relation},
    health::{Details, Hold, NoContents, Verdict, Warning, WarningKind, Why},
    object::ObjectKey,
};

/// The state at the end of each edge that a verdict rests on.
#[derive(Default)]
pub struct Related<'a> {
    states: HashMap<&'a Edge, Cow<'a, TargetState>>,
}

/// What its relations say of a member that is ready by itself.
#[derive(Default)]
struct Support {
    /// The worst that is not ready. Its message names the related object, and its `unready` lead to the cause.
    objection: Option<TargetState>,
    hold: Option<Box<Hold>>,
    warnings: Vec<Warning>,
    identity: u64,
    /// One of its containers has restarted.
    has_restarted: bool,
}

impl<'a> Related<'a> {
    pub fn set(&mut self, edge: &'a Edge, state: Cow<'a, TargetState>) {
        self.states.insert(edge, state);
    }

    /// `own` is the state of the objects by themselves. `None` if that stands. An edge that has no state is not ready.
    pub fn state(&self, target: &Target, reading: &Reading, own: &TargetState) -> Option<TargetState> {
        let Reading::Listed { collection, members } = reading else { return None };
        if !own.is_ready() || !members.has_relations() {
            return None;
        }
        if members.is_summary() {
            return Some(TargetState::new(
                Why::NoRoom,
                "has too many members to look beneath each: narrow the selector",
            ));
        }
        let ready = members.details().filter(|(.., is_ready)| *is_ready);
        let supports = ready.map(|(key, details, _)| (key, self.support(&collection.label(key), details)));
        let (unsupported, supported): (Vec<_>, Vec<_>) = supports.partition(|(_, it)| it.objection.is_some());
        let mut tally = Tally::of(members);
        tally.ready -= unsupported.len();
        let spare = tally.ready.saturating_sub(tally.needed);
        let mut restarts = own.restarts.clone();
        restarts.breaking += u64::from(supported.iter().filter(|(_, it)| it.has_restarted).count() > spare);

        if tally.ready < tally.needed && !unsupported.is_empty() {
            let objections = unsupported.into_iter().filter_map(|(key, support)| Some((key, support.objection?)));
            let state = with_objections(target, collection, tally, objections.collect());
            let progress = Progress { ready: tally.ready, ..own.progress };
            return Some(TargetState { progress, restarts, collection: Some(collection.clone()), ..state });
        }
        let mut holds: Vec<_> = supported.iter().filter_map(|(_, support)| support.hold.as_ref()).collect();
        holds.sort_by_key(|hold| Reverse(hold.until));
        let identities = supported.iter().map(|(_, support)| support.identity).filter(|_| target.min_ready.is_none());
        Some(TargetState {
            message: by_count(target, collection, tally, 0).message,
            identity: identities.fold(own.identity, u64::wrapping_add),
            hold: holds.get(spare).map(|hold| (*hold).clone()),
            warnings: supported.iter().flat_map(|(_, support)| support.warnings.clone()).collect(),
            restarts,
            ..own.clone()
        })
    }

    /// What keeps a member that is ready by itself from counting.
    pub fn objection(&self, label: &str, details: &Details) -> Option<TargetState> {
        self.support(label, details).objection
    }

    fn support(&self, label: &str, details: &Details) -> Support {
        let mut support = Support {
            hold: details.hold.as_ref().map(|hold| Box::new(hold.about(label))),
            warnings: details.warning.iter().map(|warning| warning.clone().about(label)).collect(),
            ..Support::default()
        };
        let unread = TargetState::unread();
        for edge in details.edges.iter().filter(|edge| !edge.relation.leads_to_members()) {
            let state = self.states.get(edge).map_or(&unread, Cow::as_ref);
            support.has_restarted |= state.restarts.breaking > 0;
            if let Some(warning) = not_checked(edge, state.why, label) {
                support.warnings.push(warning);
            } else if matches!((&edge.relation, state.why), (Relation::Deploys(_), Why::Missing | Why::Unserved)) {
                // A source that is gone has nothing left to apply.
            } else if state.is_ready() {
                support.hold = support.hold.into_iter().chain(state.hold.clone()).max_by_key(|hold| hold.until);
                support.warnings.extend(state.warnings.iter().cloned());
                // Pods and endpoints may come and go.
                if matches!(edge.relation, Relation::StandsFor | Relation::RoutesTo { .. }) {
                    support.identity = support.identity.wrapping_add(state.identity);
                }
            } else if support
                .objection
                .as_ref()
                .is_none_or(|worst| rank(state) < rank(worst) && !matches!(edge.relation, Relation::ProvidedBy(_)))
            {
                support.objection = Some(objection(edge, state));
            }
        }
        support
    }
}

/// The warning for an edge that the member with this label can do without.
fn not_checked(Edge { relation, to }: &Edge, why: Why, label: &str) -> Option<Warning> {
    let forbidden = |kind, what| {
        let (plural, namespace) = (format!("{}s", to.kind), to.namespace());
        Warning::new(
            kind,
            format!("{what} were not checked, as the gate may not list {plural} in namespace {namespace}"),
        )
    };
    Some(match (relation, why) {
        // It is about the whole set, so that it is given once.
        (Relation::ControlledBy { .. }, Why::Forbidden) => {
            forbidden(WarningKind::PartlyChecked, "the revisions of its pods")
        }
        (Relation::Runs { .. }, Why::Forbidden) => forbidden(WarningKind::PartlyChecked, "its pods").about(label),
        (Relation::Deploys(_), Why::Forbidden) => {
            forbidden(WarningKind::PartlyChecked, "newer revisions in its source").about(label)
        }
        (Relation::MayHaveApplied { .. }, Why::Forbidden) => {
            forbidden(WarningKind::NotChecked, "its members, which may be in another cluster,").about(label)
        }
        (Relation::MayHaveApplied { .. }, Why::Missing | Why::Unserved) => {
            NoContents::InAnotherCluster.warning().about(label)
        }
        _ => return None,
    })
}

/// The state at the end of an edge, as the object that it starts from reports it.
fn objection(edge: &Edge, state: &TargetState) -> TargetState {
    let named = |api_version: &str, kind: &str, name: &str, why, message: &str| {
        vec![UnreadyObject::named((api_version, kind), edge.to.namespace.as_deref(), name, why, message)]
    };
    let (mut objection, target) = (state.clone(), edge.target());
    match (&edge.relation, &target.name, state.unready.first()) {
        (Relation::ServedBy { service, port }, ..) if state.why == Why::Missing => {
            let port = port.as_ref().map(|port| format!(" for port {}", port.number)).unwrap_or_default();
            (objection.why, objection.message) = (Why::NoEndpoint, format!("has no ready endpoint{port}"));
            objection.unready = named("v1", "Service", service, Why::NoEndpoint, &objection.message);
        }
        (Relation::BindsBy { claim }, ..) if !state.why.is_unknown() => {
            (objection.why, objection.message) = (Why::Unhealthy, "phase is Pending, not Bound".into());
            objection.unready = named("v1", "PersistentVolumeClaim", claim, Why::Unhealthy, &objection.message);
        }
        (Relation::ProvidedBy(lack), ..) if !state.why.is_read_failure() => {
            let (why, message) = match state.why {
                Why::Forbidden => {
                    (Why::Forbidden, format!("{}; to see whether that can come: {}", lack.message, state.message))
                }
                _ => (Why::Unhealthy, lack.message.clone()),
            };
            let (kind, namespace) = ((&*lack.api_version, &*lack.kind), lack.namespace.as_deref());
            let unready = vec![UnreadyObject::named(kind, namespace, &lack.name, why, &message)];
            objection = TargetState { unready, ..TargetState::new(why, message) };
        }
        (Relation::Runs { at_least, .. }, ..) if matches!(state.why, Why::Missing | Why::WrongCount) => {
            objection.why = Why::Unhealthy;
            objection.message = format!("{} of {at_least} pods exist", state.progress.existing);
        }
        (_, Some(name), _) => {
            objection.message = format!("{target}: {}", state.message);
            if state.why == Why::Missing && state.unready.is_empty() {
                objection.unready = named(&target.api_version, &target.kind, name, Why::Missing, &state.message);
            }
        }
        (_, None, Some(pod)) => objection.message = pod.to_string(),
        (_, None, None) => objection.message = format!("its {}s: {}", target.kind, state.message),
    }
    objection
}

/// Too few members have the support of their relations.
fn with_objections(
    target: &Target,
    collection: &Arc<Collection>,
    mut tally: Tally,
    mut objections: Vec<(&ObjectKey, TargetState)>,
) -> TargetState {
    objections.sort_by_key(|(_, objection)| rank(objection));
    tally.failed += objections.iter().filter(|(_, objection)| objection.verdict == Verdict::Failed).count();
    let (key, worst) = &objections[0];
    let member = UnreadyObject {
        collection: collection.clone(),
        key: (*key).clone(),
        verdict: worst.verdict,
        why: worst.why,
        message: worst.message.clone(),
    };
    let state = with_unready(target, tally, (worst.verdict, worst.identity), vec![member]);
    // It is not its source that is behind.
    if worst.why == Why::RequireUnmet {
        return state;
    }
    let beneath = objections.into_iter().flat_map(|(_, objection)| objection.unready);
    TargetState { unready: beneath.take(UNREADY_KEPT).collect(), ..state }
}
