//! The state of a target whose members' verdicts rest on other objects too.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Collection, Members, Progress, Reading, Restarts, Straggler, TargetState,
    link::rank,
    objects::{Tally, by_count, with_stragglers},
};
use crate::{
    api::Target,
    health::{Details, Hold, Relation, Relative, Verdict, Warning, WarningKind, Why},
    object::ObjectKey,
};

pub(super) const STRAGGLERS_KEPT: usize = 10;

/// The latest state of each relation of one target's members.
#[derive(Default)]
pub struct Related {
    states: HashMap<Relation, TargetState>,
    /// The relations whose containers have restarted since the last `state`.
    restarted: HashSet<Relation>,
    restarts: Restarts,
}

/// What its relations say of a member that holds by itself.
#[derive(Default)]
struct Support {
    /// The worst that does not hold. Its message names the related object, and its stragglers lead to the cause.
    objection: Option<TargetState>,
    hold: Option<Box<Hold>>,
    warnings: Vec<Warning>,
    identity: u64,
}

impl Related {
    pub fn set(&mut self, relation: &Relation, state: TargetState) {
        if let Some(earlier) = self.states.get(relation) {
            self.restarts.all += u64::from(earlier.restarts.all != state.restarts.all);
            if earlier.restarts.breaking != state.restarts.breaking {
                self.restarted.insert(relation.clone());
            }
        }
        self.states.insert(relation.clone(), state);
    }

    pub fn remove(&mut self, relation: &Relation) {
        self.states.remove(relation);
    }

    /// A relation that has no state yet does not hold.
    pub fn state(&mut self, target: &Target, reading: &Reading) -> TargetState {
        let own = reading.state(target);
        let Reading::Listed { collection, members } = reading else { return own };
        let (mut progress, own_restarts) = (own.progress, own.restarts.clone());
        progress.advances =
            self.states.values().map(|it| it.progress.advances).fold(progress.advances, u64::wrapping_add);
        let mut state = match own.holds() {
            true if members.is_summary() => {
                TargetState::new(Why::NoRoom, "has too many members to look beneath each: narrow the selector")
            }
            true => self.with_relations(target, collection, members, own),
            false => own,
        };
        if let Some(last) = self.restarted.drain().find_map(|it| self.states.get(&it)?.restarts.last.clone()) {
            self.restarts.last = Some(last);
        }
        progress.holding = state.progress.holding;
        state.restarts = Restarts {
            all: own_restarts.all + self.restarts.all,
            breaking: own_restarts.breaking + self.restarts.breaking,
            last: self.restarts.last.clone().or(own_restarts.last),
        };
        TargetState { progress, collection: Some(collection.clone()), ..state }
    }

    fn with_relations(
        &mut self,
        target: &Target,
        collection: &Arc<Collection>,
        members: &Members,
        own: TargetState,
    ) -> TargetState {
        let holding = || members.details().filter(|(.., holds)| *holds);
        let supports = holding().map(|(key, details, _)| (key, self.support(&collection.label(key), details)));
        let (mut unsupported, supported): (Vec<_>, Vec<_>) = supports.partition(|(_, it)| it.objection.is_some());
        let mut tally = Tally::of(members);
        tally.holding -= unsupported.len();
        let spare = tally.holding.saturating_sub(tally.needed);

        let restarted =
            holding().filter(|(_, details, _)| details.relations.iter().any(|it| self.restarted.contains(it)));
        let restarted = restarted.filter(|(key, ..)| unsupported.iter().all(|(other, _)| other != key));
        if !self.restarted.is_empty() && (restarted.count() > spare || tally.holding < tally.needed) {
            self.restarts.breaking += 1;
        }
        if tally.holding < tally.needed {
            let objections = unsupported.drain(..).filter_map(|(key, support)| Some((key, support.objection?)));
            return with_objections(target, collection, tally, objections.collect());
        }

        let mut holds: Vec<_> = supported.iter().filter_map(|(_, support)| support.hold.as_ref()).collect();
        holds.sort_by_key(|hold| Reverse(hold.until));
        let identities = supported.iter().map(|(_, support)| support.identity).filter(|_| target.min_ready.is_none());
        TargetState {
            message: by_count(target, collection, tally, 0).message,
            identity: identities.fold(own.identity, u64::wrapping_add),
            hold: holds.get(spare).map(|hold| (*hold).clone()),
            warnings: supported.iter().flat_map(|(_, support)| support.warnings.clone()).collect(),
            ..own
        }
    }

    fn support(&self, label: &str, details: &Details) -> Support {
        let mut support = Support {
            hold: details.hold.as_ref().map(|hold| hold.about(label)),
            warnings: details.warning.iter().map(|warning| warning.clone().about(label)).collect(),
            ..Support::default()
        };
        let unread = TargetState::unread();
        for relation in &details.relations {
            let state = self.states.get(relation).unwrap_or(&unread);
            if state.why == Why::Forbidden && relation.is_optional() {
                support.warnings.push(not_listed(relation, label));
            } else if state.holds() {
                support.hold = support.hold.into_iter().chain(state.hold.clone()).max_by_key(|hold| hold.until);
                support.warnings.extend(state.warnings.iter().cloned());
                // Pods and endpoints may come and go.
                if matches!(relation.to, Relative::StandIn { .. } | Relative::Backend { .. }) {
                    support.identity = support.identity.wrapping_add(state.identity);
                }
            } else if support.objection.as_ref().is_none_or(|worst| rank(state) < rank(worst)) {
                support.objection = Some(objection(relation, state));
            }
        }
        support
    }
}

/// The warning for an optional relation of the member with this label.
fn not_listed(relation: &Relation, label: &str) -> Warning {
    let (kind, namespace) = (relation.target().kind, &relation.namespace);
    let warning = |what| {
        let message = format!("{what} were not checked, as the gate may not list {kind}s in namespace {namespace}");
        Warning::new(WarningKind::PartlyChecked, message)
    };
    match relation.to {
        // It is about the whole set, so that it is given once.
        Relative::Controller { .. } => warning("the revisions of its pods"),
        _ => warning("its pods").about(label),
    }
}

/// A relation's state, as the object that it belongs to reports it.
fn objection(relation: &Relation, state: &TargetState) -> TargetState {
    let named = |api_version: &str, kind: &str, name: &str, why, message: &str| {
        let namespace = Some(relation.namespace.clone());
        let collection = Arc::new(Collection { api_version: api_version.into(), kind: kind.into(), namespace });
        vec![Straggler { collection, key: ObjectKey::new(&relation.namespace, name), why, message: message.into() }]
    };
    let (mut objection, target) = (state.clone(), relation.target());
    match (&relation.to, &target.name, state.stragglers.first()) {
        (Relative::Endpoints { service, port }, ..) if state.why == Why::Missing => {
            let port = port.as_ref().map(|port| format!(" for port {}", port.number)).unwrap_or_default();
            (objection.why, objection.message) = (Why::NoEndpoint, format!("has no ready endpoint{port}"));
            objection.stragglers = named("v1", "Service", service, Why::NoEndpoint, &objection.message);
        }
        (Relative::DelayingClass { claim, .. }, ..) if !state.why.is_unknown() => {
            (objection.why, objection.message) = (Why::Unhealthy, "phase is Pending, not Bound".into());
            objection.stragglers = named("v1", "PersistentVolumeClaim", claim, Why::Unhealthy, &objection.message);
        }
        (Relative::Pods { at_least, .. }, ..) if matches!(state.why, Why::Missing | Why::WrongCount) => {
            objection.why = Why::Unhealthy;
            objection.message = format!("{} of {at_least} pods exist", state.progress.existing);
        }
        (_, Some(name), _) => {
            objection.message = format!("{target}: {}", state.message);
            if state.why == Why::Missing && state.stragglers.is_empty() {
                objection.stragglers = named(&target.api_version, &target.kind, name, Why::Missing, &state.message);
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
    let member = Straggler {
        collection: collection.clone(),
        key: (*key).clone(),
        why: worst.why,
        message: worst.message.clone(),
    };
    let state = with_stragglers(target, tally, (worst.verdict, worst.identity), vec![member]);
    let beneath = objections.into_iter().flat_map(|(_, objection)| objection.stragglers);
    let progress = Progress { holding: tally.holding, ..Progress::default() };
    TargetState { stragglers: beneath.take(STRAGGLERS_KEPT).collect(), progress, ..state }
}
