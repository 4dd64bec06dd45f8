//! When to look for the cause.

use jiff::{SignedDuration, Timestamp};

use super::{Chain, after};
use crate::{api::CauseReason, health::Verdict};

const FIRST_SEARCH: SignedDuration = SignedDuration::from_secs(3);
/// After the last search, for one that a change has triggered.
const PROMPT_GAP: SignedDuration = SignedDuration::from_secs(1);
const SHORTEST_GAP: SignedDuration = SignedDuration::from_secs(4);
const LONGEST_GAP: SignedDuration = SignedDuration::from_mins(5);
/// A link that is older when it is taken up has had its first search from an earlier process.
const ALREADY_SEARCHED: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Nothing suggests a new answer.
    Routine,
    /// A link's first search, or one that a change has triggered.
    Prompt,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct SearchSchedule {
    running: Option<Priority>,
    last_ended: Option<Timestamp>,
    /// When what is seen of the targets last changed. Searches become less frequent from then on.
    changed_at: Option<Timestamp>,
    /// When the last answer may change with time alone.
    recheck_at: Option<Timestamp>,
    /// What has happened since the last search began.
    woken: Option<Priority>,
    has_new_message: bool,
    is_resumed: bool,
    /// The targets are Degraded or Failed. `None` until they have been seen.
    is_alarmed: Option<bool>,
    pub announced: Option<(CauseReason, String)>,
}

impl SearchSchedule {
    pub fn resumed(started: Timestamp, now: Timestamp) -> Self {
        Self { changed_at: Some(now), is_resumed: now > after(started, ALREADY_SEARCHED), ..Self::default() }
    }

    pub fn track(&mut self, verdict: Verdict) {
        let is_alarming = verdict >= Verdict::Degraded;
        if is_alarming && !self.is_alarmed.unwrap_or(self.is_resumed) {
            self.wake(Priority::Prompt);
        }
        self.is_alarmed = Some(is_alarming);
    }

    pub fn wake(&mut self, priority: Priority) {
        self.woken = self.woken.max(Some(priority));
    }

    pub fn note_new_message(&mut self, now: Timestamp) {
        (self.changed_at, self.has_new_message) = (Some(now), true);
    }

    pub fn note_new_cause(&mut self, now: Timestamp) {
        self.changed_at = Some(now);
    }

    pub fn begin(&mut self, priority: Priority) {
        (self.running, self.woken, self.has_new_message) = (Some(priority), None, false);
        // A routine search may queue for minutes, and must not put off what is due meanwhile.
        self.recheck_at.take_if(|_| priority == Priority::Prompt);
    }

    pub fn end(&mut self, now: Timestamp, recheck_at: Option<Timestamp>) {
        (self.running, self.last_ended, self.recheck_at) = (None, Some(now), recheck_at);
    }

    /// When a prompt search is due, if one is. `first` is when the link's first search is.
    fn next_prompt(&self, first: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let Some(last) = self.last_ended else {
            let is_owed = self.running.is_none() && !self.is_resumed;
            let is_woken = self.woken == Some(Priority::Prompt);
            return if is_woken { Some(now) } else { (is_owed || self.has_new_message).then_some(first) };
        };
        let woken = (self.woken == Some(Priority::Prompt)).then(|| after(last, PROMPT_GAP));
        let recheck = self.recheck_at.map(|time| time.max(after(last, PROMPT_GAP)));
        [woken, recheck, self.has_new_message.then(|| after(last, SHORTEST_GAP))].into_iter().flatten().min()
    }

    fn next_routine(&self, first: Timestamp, started: Timestamp) -> Timestamp {
        let Some(last) = self.last_ended else { return first };
        let quiet = if self.woken.is_some() {
            SignedDuration::ZERO
        } else {
            last.duration_since(self.changed_at.unwrap_or(started))
        };
        after(last, (quiet / 4).clamp(SHORTEST_GAP, LONGEST_GAP))
    }
}

impl Chain<'_> {
    pub(super) fn next_search(&self, index: usize) -> Option<(Timestamp, Priority)> {
        let (search, link) = (&self.tracker.search, &self.spec.links[index]);
        if search.running == Some(Priority::Prompt) || self.tracker.stable.is_some() || self.spec.is_precondition(link)
        {
            return None;
        }
        let started = self.status.links[index].started_at.as_ref()?.0;
        let first = after(started, FIRST_SEARCH.min(self.spec.budget_of(link) / 2));
        // A prompt search takes the place of a routine one, which may have minutes to queue.
        let prompt = search.next_prompt(first, self.now).map(|time| (time, Priority::Prompt));
        let routine = search.running.is_none().then(|| (search.next_routine(first, started), Priority::Routine));
        prompt.into_iter().chain(routine).min_by_key(|(time, _)| (*time).max(self.now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_routine_search_that_is_still_queueing_does_not_put_off_a_recheck() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut schedule = SearchSchedule::default();
        schedule.end(at(3), Some(at(10)));
        schedule.begin(Priority::Routine);
        assert_eq!(schedule.next_prompt(at(3), at(7)), Some(at(10)));
    }
}
