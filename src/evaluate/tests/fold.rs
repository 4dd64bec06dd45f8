//! When the state of a whole is reported.

use super::*;
use crate::evaluate::{Fold, GapReason, Update};

/// Two children, of which the whole is the worse.
struct Pair {
    fold: Fold<TargetState>,
    children: [TargetState; 2],
}

impl Pair {
    fn after(verdicts: [Verdict; 2]) -> Self {
        let mut pair = Self { fold: Fold::default(), children: [TargetState::unread(), TargetState::unread()] };
        pair.look(&[(0, Some(verdicts[0])), (1, Some(verdicts[1]))], false);
        pair
    }

    fn whole(&self) -> TargetState {
        self.children.iter().max_by_key(|child| child.verdict).unwrap().clone()
    }

    fn is_complete(&self) -> bool {
        self.children.iter().all(|child| !child.is_stale)
    }

    /// An update with no verdict is a gap.
    fn look(&mut self, updates: &[(usize, Option<Verdict>)], is_late: bool) -> String {
        for (child, verdict) in updates {
            let state = |verdict| Update::State(TargetState { verdict, ..TargetState::new(Why::Unhealthy, "") });
            if self.fold.take(&mut self.children[*child], verdict.map_or(Update::Gap(GapReason::WatchExpired), state)) {
                self.fold.report_break(self.whole(), self.is_complete());
            }
        }
        let whole = (self.fold.has_news() && self.is_complete()).then(|| self.whole());
        let reported = self.fold.finish(whole, is_late).into_iter().map(|update| match update {
            Update::State(state) => format!("{:?}", state.verdict),
            Update::Gap(reason) => format!("{reason:?}"),
        });
        reported.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn nothing_is_reported_until_every_child_has_been_read() {
    let mut pair = Pair { fold: Fold::default(), children: [TargetState::unread(), TargetState::unread()] };
    assert_eq!(pair.look(&[(0, Some(Ready))], false), "");
    assert_eq!(pair.look(&[(1, Some(Ready))], false), "Ready");
    assert_eq!(pair.look(&[], false), "");
}

#[test]
fn a_gap_is_passed_on_and_news_waits_until_it_has_closed() {
    let mut pair = Pair::after([Ready, Progressing]);
    assert_eq!(pair.look(&[(0, None), (1, Some(Ready))], false), "WatchExpired");
    assert_eq!(pair.look(&[(0, Some(Ready))], false), "Ready");
}

#[test]
fn the_briefest_break_of_a_window_is_reported() {
    let blip = |verdict, back| [(0, Some(verdict)), (0, Some(back))];
    assert_eq!(Pair::after([Ready, Ready]).look(&blip(Degraded, Ready), false), "Degraded Ready");
    assert_eq!(Pair::after([Failed, Ready]).look(&blip(Ready, Failed), false), "Ready Failed");
    assert_eq!(Pair::after([Failed, Failed]).look(&blip(Ready, Failed), false), "Failed");
    assert_eq!(Pair::after([Progressing, Ready]).look(&blip(Ready, Progressing), false), "Progressing");
}

#[test]
fn a_stale_child_cannot_make_the_whole_ready_and_does_not_hide_a_break() {
    assert_eq!(Pair::after([Failed, Ready]).look(&[(1, None), (0, Some(Ready))], false), "WatchExpired");
    assert_eq!(Pair::after([Ready, Ready]).look(&[(1, None), (0, Some(Degraded))], false), "WatchExpired Degraded");
}

#[test]
fn only_a_window_that_opens_late_is_called_late() {
    assert_eq!(Pair::after([Progressing, Ready]).look(&[(0, Some(Ready))], true), "LateChange Ready");
    assert_eq!(Pair::after([Ready, Ready]).look(&[(0, Some(Ready))], true), "Ready");
    assert_eq!(Pair::after([Progressing, Progressing]).look(&[(0, Some(Ready))], true), "Progressing");
}
