//! What people see of a gate: pure functions of its status, the time and the width.
//!
//! `page` lays out text. `verdict`, `members` and `evidence` are the sections that several views share. The views are `live` and
//! `log` for a running gate, `timeline` and `list` for `status`, `findings` for `why`, `chain` for `lint`, and `junit` and `markdown` for CI.

mod chain;
mod evidence;
mod findings;
mod junit;
mod list;
mod live;
mod log;
mod markdown;
mod members;
mod page;
mod timeline;
mod verdict;

use jiff::{SignedDuration, Timestamp};

pub use chain::chain;
pub use findings::findings;
pub use junit::junit;
pub use list::{Columns, list};
pub use live::frame;
pub use log::{changes, heartbeat};
pub use markdown::markdown;
pub use page::Style;
use page::Tone;
pub use timeline::status;
pub use verdict::outcome;

use crate::{
    api::{Gate, Link, LinkPhase, LinkStatus, State, Status, Target, UNSEEN, format_duration, limits},
    text,
};

/// How much is told of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// While Helm runs: only what it waits for, and why.
    BesideHelm,
    /// A failure fits on a screen.
    Usual,
    Full,
}

impl Detail {
    pub fn of(is_verbose: bool) -> Self {
        if is_verbose { Self::Full } else { Self::Usual }
    }
}

/// `namespace/name`.
pub fn full_name(gate: &Gate) -> String {
    format!("{}/{}", gate.namespace, gate.name)
}

/// A link's status together with its spec.
struct ChainLink<'a> {
    status: &'a LinkStatus,
    /// Absent while the status describes another generation.
    link: Option<&'a Link>,
    budget: Option<SignedDuration>,
}

fn chain_links(gate: &Gate) -> Vec<ChainLink<'_>> {
    let spec = gate.spec.as_deref().ok().filter(|_| gate.status.observed_generation == gate.generation);
    let chain_links = gate.status.links.iter().map(|status| {
        let link = spec.and_then(|spec| spec.links.iter().find(|link| link.name == status.name));
        ChainLink { status, link, budget: status.budget().or_else(|| Some(spec?.budget_of(link?))) }
    });
    chain_links.collect()
}

impl ChainLink<'_> {
    fn spent_text(&self, now: Timestamp) -> String {
        let is_running = self.status.finished_at.is_none();
        let whole = |spent: SignedDuration| if is_running { SignedDuration::from_secs(spent.as_secs()) } else { spent };
        self.status.spent(now).map_or_else(|| "-".into(), |spent| rounded(whole(spent)))
    }

    fn budget_text(&self) -> String {
        self.budget.map_or_else(|| "-".into(), format_duration)
    }

    /// The share of the budget that is spent, which a precondition does not have.
    fn used(&self, now: Timestamp) -> Option<f64> {
        let budget = self.budget.filter(SignedDuration::is_positive)?;
        Some(self.status.spent(now)?.div_duration_f64(budget))
    }

    fn targets(&self) -> String {
        self.link.map(targets).unwrap_or_default()
    }

    fn tone(&self) -> Tone {
        match self.status.phase {
            LinkPhase::Pending | LinkPhase::Other(_) => Tone::Faint,
            LinkPhase::Waiting => Tone::Active,
            LinkPhase::Passed if self.status.overran || !self.status.warnings.is_empty() => Tone::Warning,
            LinkPhase::Passed => Tone::Good,
            LinkPhase::Failed => Tone::Bad,
        }
    }
}

fn targets(link: &Link) -> String {
    const NAMED: usize = 8;
    let more = link.wait_for.len().saturating_sub(NAMED);
    let named = link.wait_for.iter().take(NAMED).map(target);
    named.chain((more > 0).then(|| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}

fn target(target: &Target) -> String {
    let place = target.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    match (target.state(), &target.condition) {
        _ if target.contents == Some(true) => format!("{target}{place} and its contents"),
        (State::Ready, None) => format!("{target}{place}"),
        (State::Ready, Some(condition)) => format!("{target}{place} ({condition})"),
        (state, _) => format!("{target}{place} ({state})"),
    }
}

/// A measured time, with no more digits than people read.
pub fn rounded(duration: SignedDuration) -> String {
    format_duration(match duration.as_secs() {
        0 => duration,
        1..10 => SignedDuration::new(duration.as_secs(), duration.subsec_millis() / 100 * 100_000_000),
        seconds => SignedDuration::from_secs(seconds),
    })
}

/// `run 3, revision 1.7.0, worst case 40m`.
fn run_facts(gate: &Gate) -> String {
    let status = &gate.status;
    let revision = status.revision.as_ref().filter(|revision| !revision.is_empty());
    let facts = [
        (status.run > 0).then(|| format!("run {}", status.run)),
        revision.map(|revision| format!("revision {}", crate::text::line(revision, 80))),
        status.latest_source_revision().map(|revision| format!("source revision {}", crate::text::line(revision, 80))),
        status.total_budget.as_ref().map(|total| format!("worst case {total}")),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Why the run started by itself, and why its result is withheld.
fn run_notes(status: &Status) -> [Option<String>; 2] {
    let withheld = status.recheck.as_ref().filter(|recheck| status.has_result() && !recheck.message.is_empty());
    [
        status.trigger.as_ref().map(|trigger| format!("run {} started as {trigger}", status.run)),
        withheld.map(|recheck| recheck.message.clone()),
    ]
}

/// Why the status does not speak for the gate as it is now, if it does not.
pub fn staleness(gate: &Gate) -> Option<String> {
    let (seen, generation) = (gate.status.observed_generation, gate.generation);
    if seen < 1 {
        Some(UNSEEN.into())
    } else if seen != generation {
        Some(format!("the status is of generation {seen}, and no operator has seen generation {generation} yet"))
    } else {
        gate.has_pending_retry().then(|| "no operator has handled the retry yet".into())
    }
}

/// Whether the evidence is about the link that the gate stands at.
fn has_fresh_evidence(status: &Status) -> bool {
    status.diagnostics.as_ref().is_some_and(|found| Some(&found.link) == status.current_link.as_ref())
}

/// The lines of the log beside the cause.
fn quoted_log(status: &Status) -> Vec<String> {
    quote(status.explanation().and_then(|(_, log)| log), status.log_withheld())
}

/// Each line is marked, so that none can pass for the command's own.
fn quote(log: Option<&String>, withheld: Option<&String>) -> Vec<String> {
    log.iter()
        .flat_map(|log| log.lines())
        .map(|line| format!("| {}", text::line(line, limits::CAUSE_LOG_BYTES)))
        .chain(withheld.map(|why| format!("log not shown: {}", text::line(why, limits::MESSAGE_BYTES))))
        .collect()
}

#[cfg(test)]
pub mod fixtures;
#[cfg(test)]
mod tests;
