//! What it takes to read and judge one gate's targets.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::Engine;
use crate::{
    api::{self, Gate, Spec, Target},
    cluster::{ApiError, Reader, Resource},
    health::{Facts, Membership},
};

/// A target's place in the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub link: usize,
    pub target: usize,
}

pub struct Scope {
    pub engine: Arc<Engine>,
    pub reader: Reader,
    pub gate: Arc<Gate>,
    pub spec: Arc<Spec>,
    captured: BTreeMap<String, String>,
}

impl Scope {
    pub fn new(
        engine: &Arc<Engine>,
        gate: &Arc<Gate>,
        spec: &Arc<Spec>,
        captured: &BTreeMap<String, String>,
    ) -> Arc<Self> {
        let reader =
            engine.cluster.reader(engine.tenancy.principal(&gate.namespace, spec.service_account_name.as_deref()));
        Arc::new(Self {
            engine: engine.clone(),
            reader,
            gate: gate.clone(),
            spec: spec.clone(),
            captured: captured.clone(),
        })
    }

    pub fn target(&self, slot: Slot) -> &Target {
        &self.spec.links[slot.link].wait_for[slot.target]
    }

    pub fn slots(&self, link: usize) -> impl Iterator<Item = Slot> + use<> {
        (0..self.spec.links[link].wait_for.len()).map(move |target| Slot { link, target })
    }

    /// One standing for each object, in order.
    pub async fn judge(
        &self,
        slot: Slot,
        resource: &Arc<Resource>,
        objects: &[Arc<Value>],
    ) -> Result<Vec<Membership>, ApiError> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let target = self.target(slot);
        let lacks_status = |object: &Arc<Value>| object["status"].as_object().is_none_or(serde_json::Map::is_empty);
        let kind_has_status = if target.state() == api::State::Ready && objects.iter().any(lacks_status) {
            self.reader.kind_has_status(resource).await?
        } else {
            resource.has_status_subresource.then_some(true)
        };
        let revision = self.spec.revision.clone().unwrap_or_default();
        let facts = Facts { kind_has_status, revision, captured: self.captured.clone(), now: Timestamp::now() };
        let mut memberships = self.engine.sandbox.judge(&self.gate.uid, target, &facts, objects).await;
        if memberships.len() != objects.len() {
            return Err(ApiError::Malformed("an object was not judged".into()));
        }
        if resource.kind == api::KIND && resource.group() == api::GROUP {
            let is_this_gate = |object: &Value| {
                object["metadata"]["name"] == self.gate.name && object["metadata"]["namespace"] == self.gate.namespace
            };
            objects
                .iter()
                .zip(&mut memberships)
                .filter(|(object, _)| is_this_gate(object))
                .for_each(|(_, it)| *it = Membership::Excluded);
        }
        Ok(memberships)
    }
}
