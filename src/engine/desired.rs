//! Turns a gate into what the chain is asked to do, or the reasons why it cannot.

use std::sync::Arc;

use super::Engine;
use crate::{
    api::{self, Gate, Phase, Problem, Spec, Target},
    chain::{Desired, Plan},
    projects,
};

pub async fn of(engine: &Engine, gate: &Gate) -> Desired {
    let plan = match &gate.spec {
        Ok(spec) => plan(engine, gate, spec).await,
        Err(problem) => Err(vec![problem.clone()]),
    };
    Desired {
        plan,
        uid: gate.uid.clone(),
        namespace: gate.namespace.clone(),
        generation: gate.generation,
        retry: gate.retry.clone(),
        has_kustomization: gate.kustomization().is_some(),
    }
}

async fn plan(engine: &Engine, gate: &Gate, spec: &Arc<Spec>) -> Result<Plan, Vec<Problem>> {
    let (plan, status) = (Plan::new(spec.clone()), &gate.status);
    let validate = if gate.is_stored() { api::validate } else { api::validate_unstored };
    let mut problems = validate(spec, &gate.namespace, &gate.name);
    problems.extend(projects::spec_problems(spec).chain(own_release(gate, spec)));
    if gate.is_stored() {
        problems.extend(api::only_for_run(spec));
    }
    // Parsing expressions needs a worker, and a run that has started has been through it.
    let has_started = status.phase != Some(Phase::Invalid) && status.spec_digest.as_ref() == Some(&plan.digest);
    if problems.is_empty() && !has_started {
        problems = engine.backend.expression_problems(gate, spec).await;
    }
    if problems.is_empty() { Ok(plan) } else { Err(problems) }
}

/// Helm may be waiting for the gate before it calls the release deployed.
fn own_release(gate: &Gate, spec: &Spec) -> Option<Problem> {
    let own = gate.helm_release()?;
    let is_own = |target: &Target| {
        target.namespace_or(&gate.namespace).zip(target.helm_release.as_ref().map(|it| it.name.as_str())) == Some(own)
    };
    let (index, _) = spec.targets().find(|(_, target)| is_own(target))?;
    Some(Problem {
        path: format!("{}.helmRelease", index.path()),
        message: "the gate is part of this release, so each would wait for the other: list its members under objects"
            .into(),
    })
}
