//! Observes a probe by trying it again and again.
//!
//! Each kind of probe is a `Prober` in a file of its own, and `tries` runs one in a loop, as `limiter` allows.
//! `http` and `tcp` get their connections from `connect`, which finds a Service's pods through `service`.

mod admits;
mod command;
mod connect;
mod http;
mod limiter;
mod service;
mod tcp;
#[cfg(test)]
mod tests;
mod tries;

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use limiter::{ProbeLimiter, Slot};
use tries::ProbeObserver;

use self::{admits::AdmitsProber, command::CommandProber, connect::Dialer, http::HttpProber, tcp::TcpProber};
use super::{FixedState, GateContext, Observer, Observers};
use crate::{
    api::{Probe, TargetIndex},
    cluster::{ReadError, Reader, transport::Proxy},
    evaluate::{
        TargetState,
        probe::{Outcome, ProbePolicy},
    },
    health::Why,
};

/// For one try of `http` or `tcp`, from the lookup of the name to the last byte.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives the proxy for a URL, if there is one.
pub type ProxyChoice = fn(&::http::Uri) -> Result<Option<Proxy>, String>;

/// On whose behalf probes are tried.
pub enum Probing {
    /// For gates that others wrote.
    Operator { policy: ProbePolicy, limiter: Box<ProbeLimiter> },
    /// For the one who runs the command.
    Caller { allows_commands: bool, proxy_for: ProxyChoice },
}

impl Probing {
    pub fn operator(policy: ProbePolicy) -> Self {
        Self::Operator { policy, limiter: Box::default() }
    }

    /// For a command that runs no gate.
    pub fn nothing() -> Self {
        Self::operator(ProbePolicy::default())
    }

    fn policy(&self) -> Option<&ProbePolicy> {
        match self {
            Self::Operator { policy, .. } => Some(policy),
            Self::Caller { .. } => None,
        }
    }

    /// Why a target's probe may not be tried at all, if it may not.
    pub fn refusal(&self, gate: &GateContext, index: TargetIndex) -> Option<String> {
        let target = gate.spec.target(index);
        match self {
            Self::Operator { policy, .. } => policy.permits_target(target, &gate.gate.namespace).err(),
            Self::Caller { allows_commands: false, .. } if target.command.is_some() => {
                Some("not run: give --allow-commands, if you trust the gate".into())
            }
            Self::Caller { .. } => None,
        }
    }
}

/// One kind of probe.
trait Prober: Send + 'static {
    /// One try, which must bound its own time. It may be dropped at any moment.
    fn try_once<'a>(&'a mut self, slot: &'a Slot) -> BoxFuture<'a, Outcome>;
}

pub fn observer(
    shared: &Arc<Observers>,
    gate: &GateContext,
    index: TargetIndex,
    probe: Probe<'_>,
) -> Box<dyn Observer> {
    let never_tried = |message: String| Box::new(FixedState(TargetState::new(Why::Forbidden, message)));
    if let Some(refusal) = shared.probing.refusal(gate, index) {
        return never_tried(refusal);
    }
    let namespace = gate.spec.target(index).namespace_or(&gate.gate.namespace).unwrap_or_default();
    let dialer = || Some(Dialer::new(shared.probing.clone(), shared.reader(gate), namespace, probe.destination()?));
    let prober: Option<Box<dyn Prober>> = match probe {
        Probe::Http(http) => dialer().and_then(|it| Some(Box::new(HttpProber::new(it, http, namespace)?) as _)),
        Probe::Tcp(_) => dialer().map(|it| Box::new(TcpProber(it)) as _),
        Probe::Admits(object) => Some(Box::new(AdmitsProber::new(shared.reader(gate), object, namespace))),
        Probe::Command(words) => Some(Box::new(CommandProber(words.to_vec()))),
    };
    match prober {
        Some(prober) => Box::new(ProbeObserver::new(prober, shared.probing.clone(), shared.stalls.clone(), index)),
        None => never_tried("not tried: it is invalid".into()),
    }
}

/// A try that could not read from the API server what it needed.
async fn unread(reader: &Reader, error: ReadError) -> Outcome {
    match error {
        ReadError::Forbidden(message) => Outcome::untried(Why::Forbidden, message),
        ReadError::Api(error) => {
            let is_reachable = reader.is_server_reachable(&error).await;
            let why = if is_reachable { Why::Unreadable } else { Why::Unreachable };
            Outcome::untried(why, format!("the read failed: {error}"))
        }
    }
}
