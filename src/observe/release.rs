//! Observes the labels of a Helm release's records, and unpacks the one that is wanted.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    GateContext, Observers, Update,
    objects::{Look, ObjectObserver},
    poll::{PollRate, PollTimer},
};
use crate::{
    api::{HelmRelease, Target, TargetIndex},
    cluster::ReadError,
    evaluate::{
        Members, Reading, TargetState,
        install::release::{Revision, failed, select},
    },
    graph::Edge,
    health::{Verdict, Why},
    projects::helm::{
        self, ReleaseRecord,
        release::{RecordError, ReleaseContents},
    },
    sandbox::Owner,
};

const RETRY: PollRate = PollRate { longest_wait: Duration::from_secs(8), shortest_wait: None, is_rate_limited: true };

pub struct ReleaseObserver {
    shared: Arc<Observers>,
    index: TargetIndex,
    release: HelmRelease,
    namespace: String,
    pub records: ObjectObserver,
    revision: Option<Box<Revision>>,
    /// The revision that was the latest at the first look.
    first_revision: Option<i64>,
    /// Set after a record could not be fetched.
    retry: PollTimer,
}

impl ReleaseObserver {
    pub fn new(shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex, release: &HelmRelease) -> Self {
        let namespace = gate.spec.target(index).namespace.as_ref().unwrap_or(&gate.gate.namespace).clone();
        Self {
            records: ObjectObserver::of_edge(shared.clone(), gate, index, helm::records(&namespace, release)),
            shared: shared.clone(),
            release: release.clone(),
            namespace,
            index,
            revision: None,
            first_revision: None,
            retry: PollTimer::default(),
        }
    }

    pub fn edges(&self) -> &[Edge] {
        self.revision.as_ref().map_or(&[], |revision| &revision.edges)
    }

    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.records.changed() => {}
            () = self.retry.due() => {}
        }
    }

    /// Only the last state counts: each revision has its own identity, and none is deployed twice.
    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let look = if self.retry.take_due() { Look::Read } else { look };
        let mut updates = self.records.look(gate, look, is_window_open).await;
        let last = updates.pop_if(|last| matches!(last, Update::State(_)));
        updates.retain(|update| matches!(update, Update::Gap(_)));
        match last {
            Some(Update::State(listed)) if listed.is_ready() => {
                updates.push(Update::State(Box::pin(self.state(gate)).await));
            }
            Some(unlisted) => {
                self.revision.take_if(|_| matches!(&unlisted, Update::State(state) if !state.why.is_read_failure()));
                updates.push(unlisted);
            }
            None => {}
        }
        updates
    }

    async fn state(&mut self, gate: &GateContext) -> TargetState {
        if self.records.members().is_some_and(Members::is_summary) {
            return TargetState::new(Why::NoRoom, "there is no room in memory for its records just now");
        }
        let details = self.records.members().into_iter().flat_map(Members::details);
        let records: Vec<_> = details.filter_map(|(_, details, _)| details.record.as_deref()).collect();
        let (state, record) = select(&self.release, &self.namespace, &records);
        let record = record.cloned();
        let earlier = self.revision.take();
        let Some(record) = record else {
            // Helm undoes a first install that has failed by deleting its record.
            let seen = self.first_revision.filter(|_| state.why == Why::Missing && self.release.revision.is_some());
            let state = seen.map_or(state, |revision| failed(revision, format!("revision {revision} was uninstalled")));
            self.revision = earlier.filter(|_| state.verdict == Verdict::Failed && self.release.revision.is_some());
            self.revision.iter_mut().for_each(|revision| revision.keep_only_hooks());
            return state;
        };
        let revision = match earlier {
            Some(revision) if revision.is_current(&record) => revision,
            _ => match self.unpack(gate, &record).await {
                Ok(unpacked) => Box::new(Revision::new(&record, unpacked, earlier.as_deref())),
                Err(unread) => {
                    self.retry.start(RETRY, &self.shared.polls, self.records.reader().tenant());
                    return *unread;
                }
            },
        };
        let first = *self.first_revision.get_or_insert(record.revision);
        let first_run = gate.status.history.last().map(|run| &run.started_at);
        let started = first_run.or(gate.status.links.first().map(|link| &link.started_at)).and_then(Option::as_ref);
        // Under `run`, a rollback during the wait fails the link. A stored gate outlives many deploys.
        let is_new = record.revision > first || revision.began > Some(started.map_or(Timestamp::MAX, |time| time.0));
        let refuses_rollback = is_new && !gate.gate.is_stored() && self.release.revision.is_none();
        self.revision.insert(revision).state(state, gate.spec.target(self.index), refuses_rollback)
    }

    /// The outer error is the state of a release whose record could not be read just now.
    async fn unpack(
        &self,
        gate: &GateContext,
        record: &ReleaseRecord,
    ) -> Result<Result<ReleaseContents, RecordError>, Box<TargetState>> {
        let unread = |reading: Reading| Box::new(reading.state(&Target::default()));
        let read_failure = |error: String| unread(Reading::Failed { error, is_server_reachable: true });
        let (data, _charge) =
            match self.records.reader().release_data((self.release.record_kind(), &self.namespace), &record.name).await
            {
                Ok(Some(found)) => found,
                Ok(None) => return Err(read_failure("its record has just been deleted".into())),
                Err(ReadError::Forbidden(message)) => return Err(unread(Reading::Forbidden(message))),
                Err(ReadError::Api(error)) => {
                    let is_server_reachable = self.records.reader().is_server_reachable(&error).await;
                    return Err(unread(Reading::Failed { error: error.to_string(), is_server_reachable }));
                }
            };
        let owner = Owner { tenant: &gate.gate.namespace, gate: &gate.gate.uid };
        self.shared.sandbox.unpack_release(owner, &data).await.map_err(read_failure)
    }
}
