//! Turns a gate into what the chain is asked to do, or the reasons why it cannot.

use std::sync::Arc;

use super::Engine;
use crate::{
    api::{self, Gate, Phase, Problem, Spec},
    chain::{Desired, Plan},
};

pub async fn of(engine: &Engine, gate: &Gate) -> Desired {
    let plan = match &gate.spec {
        Ok(spec) => plan(engine, gate, spec).await,
        Err(problem) => Err(vec![problem.clone()]),
    };
    Desired { plan, uid: gate.uid.clone(), generation: gate.generation, retry: gate.retry.clone() }
}

async fn plan(engine: &Engine, gate: &Gate, spec: &Arc<Spec>) -> Result<Plan, Vec<Problem>> {
    let (plan, status) = (Plan::new(spec.clone()), &gate.status);
    let mut problems = api::validate(spec, &gate.namespace, &gate.name);
    // Parsing expressions needs a worker, and a run that has started has been through it.
    let has_started = status.phase != Some(Phase::Invalid) && status.spec_digest.as_ref() == Some(&plan.digest);
    if problems.is_empty() && !has_started {
        problems = engine.backend.expression_problems(gate, spec).await;
    }
    if problems.is_empty() { Ok(plan) } else { Err(problems) }
}
