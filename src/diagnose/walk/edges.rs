//! Takes the steps that a project gives for one of its objects, and follows their edges to what it waits for.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    TO_BE_APPLIED, TO_BE_PROVIDED, TO_BE_RECONCILED, TO_COME_UP, Unreadable, Walk, created,
    object::condition_is,
    quote::{mentions, unready_since, with_failing_parts},
};
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, Grade, Stage, because, deepest_and_others, mention},
    graph::{Edge, ObjectQuery, Relation, Subset},
    health::{Fields, Why, group_kind},
    projects::{self, Hint, Kind, Search, Step, conventions, order::Order},
    readiness::failure::names_an_error,
};

const MOST_ANCESTORS: usize = 5;

impl Walk<'_> {
    /// Asks the object's project for its steps.
    pub(super) fn ask<T>(&self, object: &Value, question: impl FnOnce(&dyn Kind, &Search<'_>) -> T) -> T {
        let search = Search {
            gate_namespace: &self.link.gate_namespace,
            gate_name: &self.link.gate_name,
            gate_marks: &self.link.owner_marks,
            own_explanation: &self.own_explanation(object),
        };
        question(projects::kind(group_kind(object)), &search)
    }

    pub(super) fn steps(&mut self, object: &Value, steps: &[Step]) -> Option<CandidateCause> {
        let (last, earlier) = steps.split_last()?;
        self.first_of(|walk| walk.steps(object, earlier), |walk| walk.step(object, last))
    }

    fn step(&mut self, object: &Value, step: &Step) -> Option<CandidateCause> {
        let hint = match step {
            Step::Follow { edges, if_missing } => {
                let found = self.edges(object, edges)?;
                let more = if_missing.as_ref().filter(|_| found.reason() == Some(&CauseReason::DependencyNotReady));
                return Some(if let Some(more) = more { found.and(more) } else { found });
            }
            Step::Await(edges) => return self.awaited(object, edges),
            Step::Blame(hint) => hint,
            Step::BlameIf(query, test, hint) => self.sample(query).ok()?.decode().iter().any(test).then_some(hint)?,
        };
        Some(match hint {
            Hint::Fault(reason, detail) => CandidateCause::new(reason.clone(), object, detail),
            Hint::IfItLasts(reason, detail) => {
                // An applier that was unready before the link started was not waiting for this gate yet.
                let since = unready_since(object).filter(|_| *reason != CauseReason::WaitsOnItself);
                let since = since.or(Some(self.link.started));
                self.patiently(CandidateCause::new(reason.clone(), object, detail), since, TO_BE_RECONCILED)
            }
            Hint::Slow(detail) => CandidateCause::slow(Stage::Running, object, detail),
        })
    }

    /// For an object that says that it waits for what is at the end of the edges.
    fn awaited(&mut self, object: &Value, edges: &[Edge]) -> Option<CandidateCause> {
        let before = self.unanswered;
        let found = self.edges(object, edges);
        if found.is_some() || self.unanswered > before {
            return found;
        }
        let hidden = edges.iter().find(|edge| self.sample(&edge.to).err() == Some(Unreadable::Forbidden));
        if let Some(hidden) = hidden.and_then(|edge| edge.objects().pop()) {
            let detail = because(
                format!("may not be listed, and {} waits for its dependencies", mention(object)),
                &self.own_explanation(object),
            );
            let (grade, namespace) =
                (Grade::Fault(CauseReason::Forbidden), hidden.namespace.as_deref().unwrap_or_default());
            let hidden = CandidateCause::named(grade, &hidden.api_version, hidden.to_string(), namespace, detail);
            return Some(self.patiently(hidden, unready_since(object), TO_BE_RECONCILED));
        }
        let seen: Option<Vec<Value>> = edges.iter().map(|edge| self.sample(&edge.to).ok()?.decode().pop()).collect();
        let waits = CandidateCause::new(CauseReason::DependencyNotReady, object, self.own_explanation(object));
        let since = seen.iter().flatten().chain([object]).filter_map(unready_since).max().or(Some(self.link.started));
        Some(match seen.filter(|seen| !seen.is_empty()) {
            // Flux looks again every 30 s.
            Some(_) => match self.within(waits, since, TO_COME_UP) {
                lasting if lasting.is_cause() => lasting,
                waits => waits.and("it has yet to notice that its dependencies are ready"),
            },
            None => self.patiently(waits, since, TO_BE_RECONCILED),
        })
    }

    /// The deepest cause at the end of any of the edges from `object`.
    pub(super) fn edges(&mut self, object: &Value, edges: &[Edge]) -> Option<CandidateCause> {
        let (mut candidates, mut members, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for edge in edges.iter().filter(|edge| edge.to.subset != Subset::Unknown) {
            match edge.relation {
                Relation::Applied { .. } => members.push(&edge.to),
                Relation::Input { .. } => inputs.push(edge.clone()),
                _ => candidates.extend(self.edge(object, edge)),
            }
        }
        candidates.extend(self.inputs(object, inputs));
        candidates.extend(self.members(object, members));
        deepest_and_others(candidates)
    }

    fn edge(&mut self, object: &Value, Edge { relation, to }: &Edge) -> Option<CandidateCause> {
        let mut found: Vec<Value> = self.sample(to).ok()?.decode();
        match (relation, &to.subset) {
            (_, Subset::KindsIn(_)) => self.edges(object, &conventions::owned_siblings(object, found)),
            (_, Subset::Troubled) => {
                found.retain(|pod| conventions::is_labelled_for(pod, object) || self.descends_from(pod, object));
                self.pods(found)
            }
            // A hook that is gone was removed by its deletion policy.
            (Relation::Owns | Relation::Hook { .. }, _) => deepest_and_others(
                found.iter().filter_map(|it| self.silent_child(object, it).or_else(|| self.follow(it))),
            ),
            (Relation::ReadsFrom { unless_set }, _) => {
                let source = found.pop().filter(|it| unless_set.as_ref().is_none_or(|field| it.at(field).is_null()))?;
                self.needed(object, &source)
            }
            (_, Subset::Named(name)) if found.is_empty() => Some(self.missing(object, to, name)),
            // It may be slow without blocking the object, and no rule may be able to tell whether it is ready.
            (Relation::RefersTo, _) => {
                let referred = found.pop()?;
                if self.judgement(&referred).why == Why::NoRule {
                    return self.silent_child(object, &referred);
                }
                self.needed(object, &referred).filter(|candidate| !matches!(candidate.grade, Grade::Slow(_)))
            }
            _ => self.needed(object, &found.pop()?),
        }
    }

    /// A child whose status says nothing counts only if its parent waits for it: the parent's status names it, or its
    /// spec lists it, as a composite resource's does.
    fn silent_child(&mut self, parent: &Value, child: &Value) -> Option<CandidateCause> {
        let (kind, name) = (child.text("kind"), child.text("metadata.name"));
        let is_owned = child.items("metadata.ownerReferences").iter().any(|it| it["uid"] == parent["metadata"]["uid"]);
        let is_named = || is_owned && mentions(&self.own_explanation(parent), kind, name);
        let is_composed = || !names_an_error(parent) && conventions::is_composed_of(parent, child);
        let is_silent = self.judgement(child).why == Why::NoRule && child.items("status.conditions").is_empty();
        if !is_silent || !(is_named() || is_composed()) {
            return None;
        }
        self.first_of(
            |walk| walk.follow(child).filter(|it| it.grade != Grade::Slow(Stage::Unknown)),
            |walk| {
                let found = walk.untouched(child, "it", created(child))?;
                Some(found.and(&format!("it has no conditions, and {} waits for it", mention(parent))))
            },
        )
    }

    pub(super) fn missing(&mut self, user: &Value, query: &ObjectQuery, name: &str) -> CandidateCause {
        let detail = format!("does not exist, and {} needs it", mention(user));
        let (grade, label) = (Grade::Fault(CauseReason::DependencyNotReady), format!("{}/{name}", query.kind));
        let missing = CandidateCause::named(grade, &query.api_version, label, query.namespace(), detail);
        let is_missing_release = projects::applier(query.group_kind()).is_some();
        let since = created(user).max(self.link.advanced.filter(|_| is_missing_release));
        self.patiently(CandidateCause { is_missing_release, ..missing }, since, TO_BE_APPLIED)
    }

    /// The cause below `needed`, or else what its own status says.
    pub(super) fn needed(&mut self, user: &Value, needed: &Value) -> Option<CandidateCause> {
        if self.is_ready(needed) {
            return None;
        }
        let candidate = |detail| CandidateCause::new(CauseReason::DependencyNotReady, needed, detail);
        if self.is_following(needed) {
            return Some(candidate(in_circle(&mention(user))));
        }
        let words = with_failing_parts(self.own_explanation(needed), needed);
        let unready = candidate(because(format!("is not ready, and {} needs it", mention(user)), &words));
        let is_own_status = |it: &CandidateCause| {
            it.is_about(needed) && it.reason().is_none_or(|it| *it == CauseReason::ConditionFailing)
        };
        match self.follow(needed) {
            // What only waits is never the cause.
            beneath @ Some(_) if Order::of(needed).is_blocked => beneath,
            Some(found) if is_own_status(&found) && matches!(found.grade, Grade::Fault(_)) => Some(unready),
            beneath => self.first_of(
                |_| beneath.filter(|found| !is_own_status(found)),
                |walk| Some(walk.patiently(unready, unready_since(needed), patience_with(needed))),
            ),
        }
    }

    fn descends_from(&mut self, pod: &Value, ancestor: &Value) -> bool {
        let (mut object, namespace) = (pod.clone(), pod.text("metadata.namespace"));
        for _ in 0..MOST_ANCESTORS {
            let owners = object.items("metadata.ownerReferences");
            if owners.iter().any(|owner| owner["uid"] == ancestor["metadata"]["uid"]) {
                return true;
            }
            let Some(owner) = owners.iter().find(|owner| owner.flag("controller")).or(owners.first()) else { break };
            match self.get((owner.text("apiVersion"), owner.text("kind")), namespace, owner.text("name")) {
                // The pods of a ReplicaSet that is being replaced are on their way out.
                Ok(Some(found)) if found.number("spec.replicas") != Some(0) => object = found,
                _ => break,
            }
        }
        false
    }
}

/// A dependency whose controller is at work, with no outcome yet, gets as long as Flux gives an install by default.
pub(super) fn patience_with(needed: &Value) -> SignedDuration {
    let is_reconciling = condition_is(needed, "Reconciling", "True") && condition_is(needed, "Ready", "Unknown");
    let is_at_work = is_reconciling || projects::kind(group_kind(needed)).is_at_work(needed);
    if is_at_work { TO_BE_PROVIDED } else { TO_BE_RECONCILED }
}

/// `through` names the other objects of the circle, if it has any.
pub(super) fn in_circle(through: &str) -> String {
    match through {
        "" => "waits for itself: its dependencies form a circle".into(),
        _ => format!("waits for itself, through {through}: their dependencies form a circle"),
    }
}
