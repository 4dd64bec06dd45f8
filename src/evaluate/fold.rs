//! Turns the updates of many children into those of the whole: a link's targets, or a target's graph.

use super::TargetState;
use crate::health::{Verdict, Why};

#[derive(Clone, Debug, PartialEq)]
pub enum Update<S = TargetState> {
    State(S),
    /// The last state cannot be relied on until the next one comes.
    Gap(GapReason),
}

/// Why changes may have been missed, or were seen late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapReason {
    /// The watch could not be resumed from where it was.
    WatchExpired,
    /// The server does not allow the watch, so polls take over.
    WatchRefused,
    /// A watch takes over from polls.
    WatchRegained,
    /// The shared watch was already past the list.
    JoinedLate,
    /// The change that made the target ready was seen late: after an outage or a stall, or by a poll.
    LateChange,
    /// A list showed something that the watch had not.
    WatchMissedChange,
    /// The replay that shows that the watch missed nothing did not work.
    ReplayFailed,
    /// A polled target was not looked at for too long.
    PollsLapsed,
}

/// A state, as far as it opens and closes the windows of `stableFor` and `failAfter`.
pub trait Decision {
    /// The verdict, its reason, and the identity of the objects behind it.
    fn decision(&self) -> (Verdict, Why, u64);

    fn decides_like(&self, other: &Self) -> bool {
        self.decision() == other.decision()
    }
}

/// The state of the whole is reported at the end of a look, once no child is stale. Only a change that would break a
/// window is reported at once, however briefly it lasts.
pub struct Fold<S> {
    updates: Vec<Update<S>>,
    reported: Option<Verdict>,
    /// A child has changed since the last complete state.
    has_news: bool,
}

impl<S> Default for Fold<S> {
    fn default() -> Self {
        Self { updates: Vec::new(), reported: None, has_news: false }
    }
}

impl<S: Decision> Fold<S> {
    /// Applies an update to its child. If this returns true, pass the state of the whole to `report_break`.
    pub fn take(&mut self, child: &mut TargetState, update: Update) -> bool {
        match update {
            Update::Gap(reason) => {
                child.is_stale = true;
                self.updates.push(Update::Gap(reason));
                false
            }
            Update::State(state) => {
                let earlier = std::mem::replace(child, TargetState { is_stale: false, ..state }).verdict;
                self.has_news = true;
                matches!(earlier, Verdict::Ready | Verdict::Failed)
                    && self.reported == Some(earlier)
                    && child.verdict != earlier
            }
        }
    }

    /// `is_complete` if no child is stale.
    pub fn report_break(&mut self, whole: S, is_complete: bool) {
        let (verdict, ..) = whole.decision();
        if self.reported != Some(verdict) && (is_complete || verdict != Verdict::Ready) {
            self.report(whole);
        }
    }

    /// For a change that no child reports, as when one is dropped.
    pub fn note_change(&mut self) {
        self.has_news = true;
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// Ends a look. Give the state of the whole if there is news and no child is stale. `is_late` if that news had to
    /// wait for a slow read, so that a window that opens now should have opened earlier.
    pub fn finish(&mut self, whole: Option<S>, is_late: bool) -> Vec<Update<S>> {
        if let Some(whole) = whole {
            if is_late && whole.decision().0 == Verdict::Ready && self.reported != Some(Verdict::Ready) {
                self.updates.push(Update::Gap(GapReason::LateChange));
            }
            self.has_news = false;
            self.report(whole);
        }
        std::mem::take(&mut self.updates)
    }

    fn report(&mut self, whole: S) {
        self.reported = Some(whole.decision().0);
        self.updates.pop_if(|last| matches!(last, Update::State(last) if last.decides_like(&whole)));
        self.updates.push(Update::State(whole));
    }
}
