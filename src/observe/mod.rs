//! Keeps a link's targets in sight.
//!
//! A `LinkObserver` has an `Observer` for each target. That of a probe tries it again and again. Any other is a
//! `GraphObserver`, which follows the target's edges a level at a time and has a `Node` for each. A node's objects are
//! listed and watched by an `ObjectObserver`, or for a Helm release by a `ReleaseObserver`.
//!
//! ```text
//! LinkObserver ─ GraphObserver ─ level 0: the target's own objects
//!              │               ├ level 1: its members, or its pods
//!              │               └ level 2: their pods, stand-ins or members, and so on
//!              └ ProbeObserver
//! ```
//!
//! Once a run has a result, a `Follower` watches only the versions of its targets, and the Kustomization that applied
//! the gate. With `currency`, a command compares them once.
//!
//! `survey` looks once at all that is in a namespace. `needs` gives the permissions that all this takes.

mod currency;
mod follow;
mod graph;
mod kustomization;
mod link;
mod needs;
mod node;
mod objects;
mod poll;
mod probe;
mod release;
mod room;
mod survey;

use std::{sync::Arc, time::Duration};

pub use currency::{Currency, compare_versions};
pub use follow::Follower;
use follow::VersionObserver;
use futures::future::BoxFuture;
use graph::GraphObserver;
pub use kustomization::KustomizationObserver;
pub use link::{LinkObserver, Mode, SharedStates};
pub use needs::{Need, Purpose, verdict_edges};
pub use objects::Fetcher;
pub use probe::Probing;
pub use survey::Unread;
use tokio::time::Instant;

pub use crate::evaluate::Update;
use crate::{
    api::{Gate, Spec, Status, TargetIndex},
    chain::{Attempt, Remembered},
    cluster::{Cluster, Principal, Reader, Tenancy},
    concurrency::{ByteBudget, Charge, RateLimiter, StallDetector},
    evaluate::{Listing, TargetMembers, TargetState, VersionRange},
    health::Tracking,
    sandbox::Sandbox,
};

/// A change that takes longer than this to reach the chain was seen late.
const LONGEST_DELAY: Duration = Duration::from_millis(500);
/// For the verdicts on the members of all sets. A set that does not fit is polled, and not watched.
const MEMBER_BYTES: usize = 64 * 1024 * 1024;

/// Reports the state of one target.
///
/// While the target's link is current, the driver calls `read` whenever the chain wants a decision. In between it
/// waits on `changed`, and then calls `refresh`. Before that, a target that `needs_lookahead` gets `look_ahead` in
/// place of `refresh`.
pub trait Observer: Send {
    /// Takes a fresh look, begun after this call. Only this can decide a link. The updates end with a state.
    ///
    /// While `is_window_open`, it must report a gap unless it is sure to have missed no change.
    fn read<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>>;

    /// Returns when `refresh` or `look_ahead` has something to do. Cancel-safe.
    fn changed(&mut self) -> BoxFuture<'_, ()>;

    /// Takes in what the watch has brought, and polls if that is due. It is also called with nothing to do.
    fn refresh<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>>;

    /// Notes what may be gone by the time that its link starts. It must not hold up the current link past `until`.
    fn look_ahead<'a>(&'a mut self, _gate: &'a GateContext, _until: Instant) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Forgets the members that it is charged for, and hands over their charges. Its next look reads them again.
    fn free_memory(&mut self) -> Vec<Charge> {
        Vec::new()
    }

    /// Adds what it has seen that cannot be read again, for the status to keep.
    fn remember(&self, _gate: &GateContext, _remembered: &mut Remembered) {}

    /// The versions of the target's objects, as of its last look. None for a target that has no version.
    fn listings(&self, _gate: &GateContext) -> Vec<Listing> {
        Vec::new()
    }

    /// Its objects and all their members, as of its last look.
    fn members(&self, _gate: &GateContext) -> TargetMembers {
        TargetMembers::default()
    }

    /// Whether any of those depends on anything. It is cheaper to ask than `members`.
    fn has_dependencies(&self) -> bool {
        false
    }

    /// When all that its last read gave was true.
    fn resource_versions(&self) -> VersionRange {
        VersionRange::ANY
    }
}

/// For a target whose state is known without a look.
pub struct FixedState(pub TargetState);

impl Observer for FixedState {
    fn read<'a>(&'a mut self, _: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(async { vec![Update::State(self.0.clone())] })
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    fn refresh<'a>(&'a mut self, _: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(async { Vec::new() })
    }
}

/// The gate that a target belongs to, as it is now.
#[derive(Clone)]
pub struct GateContext {
    pub gate: Arc<Gate>,
    pub spec: Arc<Spec>,
    /// Ahead of `gate.status`, which is what was last stored.
    pub status: Arc<Status>,
}

impl GateContext {
    /// For a look at a gate from outside its driver. `None` if its spec does not decode.
    pub fn of(gate: &Gate) -> Option<Self> {
        Some(Self { spec: gate.spec.clone().ok()?, status: gate.status.clone(), gate: Arc::new(gate.clone()) })
    }
}

/// Makes observers, and has what they share.
pub struct Observers {
    cluster: Arc<Cluster>,
    tenancy: Tenancy,
    pub sandbox: Sandbox,
    polls: Arc<RateLimiter>,
    member_budget: Arc<ByteBudget>,
    stalls: Arc<StallDetector>,
    pub probing: Arc<Probing>,
}

impl Observers {
    pub fn new(cluster: Arc<Cluster>, tenancy: Tenancy, sandbox: Sandbox, probing: Probing) -> Arc<Self> {
        let (polls, member_budget) = (poll::poll_limiter(), ByteBudget::new(MEMBER_BYTES));
        let (stalls, probing) = (Arc::new(StallDetector::start()), Arc::new(probing));
        Arc::new(Self { cluster, tenancy, sandbox, polls, member_budget, stalls, probing })
    }

    /// Reads with the gate's permissions.
    pub fn reader(&self, gate: &GateContext) -> Reader {
        let namespace = &gate.gate.namespace;
        self.cluster.reader(self.tenancy.principal(namespace, gate.spec.service_account_name.as_deref()), namespace)
    }

    /// Reads with the process's own permissions, for what no gate is shown.
    pub fn own_reader(&self, tenant: &str) -> Reader {
        self.cluster.reader(Principal::Unrestricted, tenant)
    }

    pub fn observer(self: &Arc<Self>, gate: &GateContext, index: TargetIndex) -> Box<dyn Observer> {
        match gate.spec.target(index).probe() {
            Some(probe) => probe::observer(self, gate, index, probe),
            None => Box::new(GraphObserver::new(self.clone(), gate, index)),
        }
    }

    pub fn follower(
        self: &Arc<Self>,
        gate: &GateContext,
        result: Attempt,
        kustomization: Option<KustomizationObserver>,
    ) -> Follower {
        Follower::new(gate, result, kustomization, |index| Box::new(VersionObserver::new(self, gate, index)))
    }
}

/// Whether the observers of one spec will do for another that has the same targets.
pub fn is_observed_alike(old: &Spec, new: &Spec) -> bool {
    let tracking =
        |spec: &Spec| spec.links.iter().map(|link| (Tracking::of(spec, link), spec.follows(link))).collect::<Vec<_>>();
    old.service_account_name == new.service_account_name && tracking(old) == tracking(new)
}
