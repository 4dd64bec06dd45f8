//! Lets a command check a stored gate's result, which the operator may not have withdrawn yet after a deploy.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;

use super::{GateContext, Observers};
use crate::{
    api::{Gate, Target},
    chain::Attempt,
    cluster::{Filter, Query, Resolution},
    evaluate::Comparison,
};

/// Whether a stored gate's result is true of what is there now.
#[derive(Debug, PartialEq, Eq)]
pub enum Currency {
    Current,
    /// With the first version that it has not judged.
    Outdated(String),
    /// With the error of a read that may work the next time.
    Unread(String),
    /// The caller may not list the targets, or the gate has not stored their versions.
    Unknown,
}

impl Currency {
    /// Why an `Unknown` result counts only after `SETTLE`.
    pub const NOT_COMPARED: &str = "its versions cannot be compared here, so the operator has 2s to start a run";

    /// Why the result does not count, if that is known.
    pub fn objection(&self) -> Option<String> {
        match self {
            Self::Outdated(new) => Some(format!("{new}, and no run has judged that yet")),
            Self::Unread(error) => Some(format!("its versions cannot be compared: {error}")),
            Self::Current | Self::Unknown => None,
        }
    }
}

/// Compares the versions of a gate, and of the gates that it names as targets, with the permissions of `observers`.
pub async fn compare_versions(observers: &Arc<Observers>, gate: &Gate) -> Currency {
    let (mut gates, mut seen, mut currency) = (vec![gate.clone()], HashSet::new(), Currency::Current);
    while let Some(gate) = gates.pop() {
        let Some(context) = GateContext::of(&gate).filter(|_| seen.insert(gate.uid.clone())) else { continue };
        match compare_own_versions(observers, context.clone()).await {
            Currency::Current => {}
            Currency::Unknown => currency = Currency::Unknown,
            outdated => return outdated,
        }
        let links = context.spec.links.iter().take(gate.status.finished_links()).filter(|it| context.spec.follows(it));
        for target in links.flat_map(|link| &link.wait_for).filter(|it| it.is_named_gate() && it.has_version()) {
            match read_gate(observers, &gate, target).await {
                Some(inner) => gates.extend(inner),
                None => currency = Currency::Unknown,
            }
        }
    }
    currency
}

/// `None` if it cannot be read.
async fn read_gate(observers: &Observers, outer: &Gate, target: &Target) -> Option<Vec<Gate>> {
    let reader = observers.own_reader(&outer.namespace);
    let Resolution::Served(resource) = reader.resolve(&target.api_version, &target.kind).await.ok()? else {
        return None;
    };
    let query = Query::new(resource, target.namespace_or(&outer.namespace), Filter::Name(target.name.clone()?));
    let found = reader.list(&query).await.ok()?.collect().await.ok()?;
    found.iter().map(|gate| serde_json::from_str(&gate.to_string()).ok()).collect()
}

async fn compare_own_versions(observers: &Arc<Observers>, mut context: GateContext) -> Currency {
    Arc::make_mut(&mut context.spec).service_account_name = None;
    let gate = &context.gate;
    let result = Attempt { run: gate.status.run, link: gate.status.finished_links(), started: Timestamp::now() };
    let listings = observers.follower(&context, result, None).read(&context).await;
    let Comparison { new, unread } = Comparison::of(&gate.status.links, &listings);
    let lacks_versions =
        gate.status.links.iter().zip(&listings).any(|(it, now)| it.versions.is_none() && !now.is_empty());
    match (new.into_iter().next(), unread) {
        (Some(first), _) => Currency::Outdated(first.message),
        (None, Some((why, message))) if why.is_read_failure() => Currency::Unread(message),
        (None, None) if !lacks_versions => Currency::Current,
        (None, _) => Currency::Unknown,
    }
}
