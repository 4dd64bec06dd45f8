//! Applies what a watch brings.

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Coverage, ObjectObserver, fetch::charge_or_summarize};
use crate::{
    chain::GapReason,
    cluster::{Change, ListVersion, Query, ReadError, WatchLoss},
    evaluate::{Decision, Reading, Versions},
    health::Membership,
    observe::{GateContext, LONGEST_DELAY, Update},
};

impl ObjectObserver {
    /// Applies the watch's changes: all of them, or those that led up to a newer list. A loss makes a list due.
    pub(super) async fn take_changes(
        &mut self,
        gate: &GateContext,
        up_to: Option<&ListVersion>,
        updates: &mut Vec<Update>,
    ) {
        let Coverage::Watch(subscription) = &mut self.coverage else { return };
        let (earlier_loss, query) = (subscription.loss(), subscription.query().clone());
        let changes = match (earlier_loss, up_to) {
            // Only a list can stand in for what it missed.
            (Some(WatchLoss::Behind), None) => Ok(Vec::new()),
            _ => self.reader.take_changes(subscription, up_to).await,
        };
        // A loss that came during the access check may have left changes behind, which the next call takes.
        let loss = if up_to.is_some() { subscription.loss().or(earlier_loss) } else { earlier_loss };
        let applied = match changes {
            Ok(changes) if changes.is_empty() => Ok(()),
            Ok(changes) => Box::pin(self.apply(gate, &query, changes, updates)).await,
            Err(error) => Err(error),
        };
        if let Err(error) = applied {
            Box::pin(self.fail(error)).await;
            updates.push(Update::State(self.state(gate)));
        } else if let Some(loss) = loss {
            updates.push(Update::Gap(self.lose_watch(loss)));
        }
    }

    pub(super) async fn apply(
        &mut self,
        gate: &GateContext,
        query: &Query,
        mut changes: Vec<Change>,
        updates: &mut Vec<Update>,
    ) -> Result<(), ReadError> {
        let is_catching_up = self.shared.stalls.is_catching_up();
        if let Some(job) = &mut self.job {
            job.rewrite(&mut changes);
        }
        // A deletion changes a combined hash, and any other reader of the versions would see that.
        let is_combined = || gate.status.links[self.index.link].versions.as_deref().is_some_and(Versions::is_combined);
        if self.scope.as_ref().is_some_and(|scope| scope.is_for_versions) && !is_combined() {
            changes.retain(|change| !change.is_gone);
        }
        let present: Vec<_> = changes.iter().filter(|it| !it.is_gone).map(|it| it.object.clone()).collect();
        let mut memberships = self.fetcher(gate).judge(&query.resource, &present).await?.into_iter();
        let mut was_ready = self.state(gate).is_ready();
        for Change { object, is_gone, is_late, received, version, .. } in changes {
            let is_late = is_late || is_catching_up || received.elapsed() > LONGEST_DELAY;
            let membership = if is_gone { None } else { memberships.next() }.unwrap_or(Membership::Excluded);
            if let Some(job) = self.job.as_mut().filter(|_| !is_gone) {
                job.judged(gate, self.index, &object, &membership);
            }
            if let Some(Reading::Listed { members, .. }) = &mut self.reading {
                let arrivals = members.arrivals();
                members.put(&object, membership);
                if let Some(scope) = self.scope.as_mut().filter(|_| members.arrivals() > arrivals) {
                    scope.last_arrival = Some(version);
                }
                if let Some(roster) = self.scope.as_mut().and_then(|scope| scope.roster.as_mut()) {
                    roster.account_for(members, object.key.clone());
                }
                if let Some(ended) = &mut self.ended_jobs {
                    let now = Timestamp::now() - self.reader.clock_lead();
                    ended.account_for(members, Some(&object.key), &gate.status, self.index, now);
                }
                members.note_progress();
            }
            let state = self.state(gate);
            // A window should have opened earlier, and the time lost is not the target's fault.
            if is_late && !was_ready && state.is_ready() {
                updates.push(Update::Gap(GapReason::LateChange));
            }
            was_ready = state.is_ready();
            updates.pop_if(|last| matches!(last, Update::State(last) if last.decides_like(&state)));
            updates.push(Update::State(state));
        }
        if let Some(Reading::Listed { members, .. }) = &mut self.reading {
            let selected = if let Coverage::Watch(subscription) = &self.coverage { subscription.selected() } else { 0 };
            charge_or_summarize(members, selected, self.charge.as_mut());
            if members.is_summary() {
                (self.coverage, self.looked_at) = (Coverage::None, Instant::now());
            }
        }
        if !self.poll.is_set() {
            self.plan_poll_of_members(gate);
        }
        Ok(())
    }

    fn lose_watch(&mut self, loss: WatchLoss) -> GapReason {
        if loss == WatchLoss::Behind {
            self.poll.make_due();
            return GapReason::JoinedLate;
        }
        self.coverage = Coverage::None;
        self.is_unwatchable = loss == WatchLoss::Unwatchable;
        // Gates that lost the same watch list together, so that one list serves them all.
        if self.poll.is_calm() {
            self.poll.make_due();
        } else {
            self.start_poll(8, None, false);
        }
        if self.is_unwatchable { GapReason::WatchRefused } else { GapReason::WatchExpired }
    }
}
