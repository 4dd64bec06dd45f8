//! Replaces what is known with a new list, and works out whether anything was missed in between.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Coverage, ObjectObserver,
    fetch::{Fetched, Listed, charge_or_summarize},
    served::KindWatch,
};
use crate::{
    api::limits,
    chain::GapReason,
    cluster::{ListVersion, ReadError, Resolution},
    evaluate::{Collection, Members, Reading, UnservedKind, install::JobEvents},
    observe::{GateContext, Update},
};

/// Polls stand in for a watch only while they come at least this often.
pub(super) const LONGEST_POLL_GAP: Duration = Duration::from_secs(10);

impl ObjectObserver {
    /// Makes the watch show that it has missed nothing until now.
    pub(super) async fn verify_continuity(&mut self, updates: &mut Vec<Update>) {
        if let Coverage::Watch(subscription) = &self.coverage
            && subscription.replay().await.is_err()
        {
            updates.push(Update::Gap(GapReason::ReplayFailed));
        }
    }

    /// Takes the result of a fetch. The updates end with the new state.
    pub(super) async fn adopt(
        &mut self,
        gate: &GateContext,
        mut fetched: Result<Fetched, ReadError>,
        is_window_open: bool,
        updates: &mut Vec<Update>,
    ) {
        if is_window_open && self.has_lapsed() {
            updates.push(Update::Gap(GapReason::PollsLapsed));
        }
        if let Ok(Fetched::Listed(listed)) = &fetched
            && self.job.is_some()
            && listed.job.is_none()
            && let Err(error) = Box::pin(self.account_for_missing_job(gate, listed, updates)).await
        {
            fetched = Err(error);
        }
        let version = if let Ok(Fetched::Listed(listed)) = &fetched { listed.version.as_ref() } else { None };
        self.take_changes(gate, version, updates).await;
        let (was_ready, was_read) = (self.state(gate).is_ready(), self.reading.is_some());
        let watched = matches!(self.coverage, Coverage::Watch(_)).then(|| self.fingerprint());

        let adopted = match fetched {
            Ok(Fetched::Listed(listed)) => self.adopt_list(gate, *listed, updates).await,
            Ok(Fetched::Unserved(resolution)) => {
                self.adopt_unserved(gate, resolution);
                Ok(())
            }
            Err(error) => Err(error),
        };
        match adopted {
            Ok(()) => self.looked_at = Instant::now(),
            Err(error) => self.fail(error).await,
        }

        let state = self.state(gate);
        if is_window_open && watched.is_some_and(|fingerprint| fingerprint != self.fingerprint()) {
            updates.push(Update::Gap(GapReason::WatchMissedChange));
        } else if was_read && !was_ready && state.is_ready() {
            updates.push(Update::Gap(GapReason::LateChange));
        }
        updates.push(Update::State(state));
    }

    pub(super) async fn fail(&mut self, error: ReadError) {
        (self.coverage, self.charge) = (Coverage::None, None);
        self.reading = Some(match error {
            ReadError::Forbidden(message) => {
                self.start_poll(15, None, true);
                Reading::Forbidden(message)
            }
            ReadError::Api(error) => {
                let is_server_reachable = self.reader.is_server_reachable(&error).await;
                self.start_poll(8, error.retry_after(), false);
                Reading::Failed { error: error.to_string(), is_server_reachable }
            }
        });
    }

    /// Sets the timer, if the watch alone will not keep the members up to date.
    pub(super) fn plan_poll_of_members(&mut self, gate: &GateContext) {
        let Some(Reading::Listed { members, .. }) = &self.reading else { return };
        let seconds = match self.coverage {
            _ if members.count() > limits::SET_MEMBERS => 300,
            Coverage::None => 2,
            _ if members.depends_on_time() => 5,
            _ => {
                return match self.job.as_ref().and_then(|job| job.until_next_checkpoint(gate)) {
                    Some(wait) => self.start_poll(0, Some(wait), true),
                    None => self.poll.stop(),
                };
            }
        };
        self.start_poll(seconds, Some(Duration::from_secs(seconds / 2)), true);
    }

    async fn adopt_list(
        &mut self,
        gate: &GateContext,
        mut listed: Listed,
        updates: &mut Vec<Update>,
    ) -> Result<(), ReadError> {
        self.adopt_job(gate, &mut listed).await?;
        // The list may have outlasted the review that allowed it.
        self.reader.authorize(&listed.query).await?;
        let Listed { query, version, mut members, versions, mut charge, job_events, .. } = listed;
        if let Some(version) = version.as_ref().filter(|_| self.is_unwatchable)
            && self.reader.can_watch(version).await
        {
            self.is_unwatchable = false;
            updates.push(Update::Gap(GapReason::WatchRegained));
        }
        if let Some(roster) =
            self.scope.as_mut().and_then(|scope| scope.roster.as_mut()).filter(|_| !members.is_summary())
        {
            let none = JobEvents::default();
            roster.complete(
                &mut members,
                query.namespace.as_deref(),
                job_events.as_ref().unwrap_or(&none),
                Timestamp::now(),
            );
        }
        if let Some(ended) = &mut self.ended_jobs {
            ended.account_for(
                &mut members,
                None,
                &gate.status,
                self.index,
                Timestamp::now() - self.reader.clock_lead(),
            );
        }
        self.job_events = job_events.filter(|_| self.scope.as_ref().is_none_or(|it| it.is_for_versions)).map(Box::new);
        if let Some(charge) = &mut charge {
            charge.take_over(self.charge.take());
            charge_or_summarize(&mut members, version.as_ref().map_or(0, ListVersion::selected), Some(charge));
        }
        match (version.filter(|_| !members.is_summary()), &self.coverage) {
            (Some(version), Coverage::Watch(subscription)) if subscription.query() == version.query() => {}
            (Some(version), _) if !self.is_unwatchable => self.coverage = Coverage::Listed(Box::new(version)),
            _ => self.coverage = Coverage::None,
        }
        if let Some(Reading::Listed { members: earlier, .. }) = &self.reading {
            members.continue_from(earlier);
        }
        members.note_progress();
        let (api_version, kind) = (query.resource.api_version.clone(), query.resource.kind.clone());
        let collection = Arc::new(Collection { api_version, kind, namespace: query.namespace });
        self.reading = Some(Reading::Listed { collection, members });
        (self.versions, self.charge) = (versions, charge);
        self.was_served = true;
        self.plan_poll_of_members(gate);
        Ok(())
    }

    fn adopt_unserved(&mut self, gate: &GateContext, resolution: Resolution) {
        let kind = match &resolution {
            Resolution::Unserved => UnservedKind::NotInstalled,
            Resolution::NotListable => UnservedKind::NotListable,
            Resolution::Served(meant) | Resolution::OtherVersion(meant) | Resolution::NearMiss(meant) => {
                UnservedKind::Misspelt { api_version: meant.api_version.clone(), kind: meant.kind.clone() }
            }
        };
        self.reading = Some(Reading::Unserved { kind, was_served: self.was_served });
        self.coverage = Coverage::Discovery(KindWatch::start(self.reader.clone(), self.target(gate), resolution));
        self.charge = None;
        self.poll.stop();
    }

    /// Whether a target that no watch covers has been out of sight for too long.
    fn has_lapsed(&self) -> bool {
        match &self.coverage {
            // A link may pass without what it is forbidden to see.
            _ if matches!(self.reading, Some(Reading::Forbidden(_))) => false,
            Coverage::Listed(_) | Coverage::Watch(_) => false,
            Coverage::Discovery(watch) => watch.confirmed_at().elapsed() > LONGEST_POLL_GAP,
            Coverage::None => self.looked_at.elapsed() > LONGEST_POLL_GAP,
        }
    }

    fn fingerprint(&self) -> Option<u64> {
        self.members().map(Members::fingerprint)
    }
}
