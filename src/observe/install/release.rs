//! Observes the labels of a Helm release's records, and unpacks the one that is wanted.

use std::{sync::Arc, time::Duration};

use super::{Inventory, group::details};
use crate::{
    api::{HelmRelease, ObjectRef, Selector, Target, TargetIndex},
    cluster::{ReadError, Reader},
    concurrency::Charge,
    evaluate::{
        Members, Reading, TargetState, VersionRange,
        install::release::{failed, select},
    },
    health::{InstallRole, ReleaseRecord, Verdict, Why, release::RecordError},
    observe::{
        GateContext, Observer, Observers, Update,
        objects::{GraphObserver, Look, ObjectObserver, Scope},
        poll::{PollRate, PollTimer},
    },
    sandbox::Owner,
};

const RETRY: PollRate = PollRate { longest_wait: Duration::from_secs(8), shortest_wait: None, is_rate_limited: true };

/// What one record holds. Its objects and hooks stay the same when Helm changes its status, so it is unpacked once.
struct Unpacked {
    uid: String,
    objects: Result<Inventory, RecordError>,
    hooks: Vec<ObjectRef>,
    is_rollback: bool,
}

pub struct ReleaseObserver {
    shared: Arc<Observers>,
    reader: Reader,
    release: HelmRelease,
    namespace: String,
    records: GraphObserver,
    unpacked: Option<Unpacked>,
    /// The revision that was the latest at the first look.
    first_revision: Option<i64>,
    /// Set after a record could not be fetched.
    retry: PollTimer,
}

impl ReleaseObserver {
    pub fn new(shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex, release: &HelmRelease) -> Self {
        let namespace = gate.spec.target(index).namespace.as_ref().unwrap_or(&gate.gate.namespace).clone();
        let labels = [("owner".into(), "helm".into()), ("name".into(), release.name.clone())];
        let target = Target {
            api_version: "v1".into(),
            kind: "Secret".into(),
            namespace: Some(namespace.clone()),
            selector: Some(Box::new(Selector { match_labels: Some(labels.into()), match_expressions: None })),
            min_count: Some(0),
            ..Target::default()
        };
        let (scope, reader) =
            (Scope { target, role: Some(InstallRole::ReleaseRecord), ..Scope::default() }, shared.reader(gate));
        Self {
            records: GraphObserver::new(ObjectObserver::scoped(reader.clone(), shared.clone(), index, scope)),
            shared: shared.clone(),
            reader,
            release: release.clone(),
            namespace,
            unpacked: None,
            first_revision: None,
            retry: PollTimer::default(),
        }
    }

    pub fn objects(&self) -> Option<Inventory> {
        self.unpacked.as_ref()?.objects.clone().ok()
    }

    pub fn hooks(&self) -> &[ObjectRef] {
        self.unpacked.as_ref().map_or(&[], |unpacked| &unpacked.hooks)
    }

    pub fn versions(&self) -> VersionRange {
        self.records.versions()
    }

    pub fn free_memory(&mut self) -> Vec<Charge> {
        self.records.free_memory()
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
            Some(Update::State(listed)) if listed.holds() => {
                updates.push(Update::State(Box::pin(self.state(gate)).await));
            }
            Some(unlisted) => {
                self.unpacked.take_if(|_| matches!(&unlisted, Update::State(state) if !state.why.is_read_failure()));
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
        let records: Vec<_> = details(&self.records).filter_map(|(_, details)| details.record.as_ref()).collect();
        let (state, record) = select(&self.release, &self.namespace, &records);
        let record = record.cloned();
        self.unpacked
            .take_if(|unpacked| record.as_ref().is_none_or(|it| it.uid != unpacked.uid) || unpacked.objects.is_err());
        let Some(record) = record else { return state };
        let unpacked = match self.unpacked.take() {
            Some(unpacked) => unpacked,
            None => match self.unpack(gate, &record).await {
                Ok(unpacked) => unpacked,
                Err(unread) => {
                    self.retry.start(RETRY, &self.shared.polls, self.reader.tenant());
                    return *unread;
                }
            },
        };
        let (revision, first) = (record.revision, *self.first_revision.get_or_insert(record.revision));
        let state = match &unpacked.objects {
            Err(error) if state.verdict != Verdict::Failed => TargetState {
                verdict: Verdict::Degraded,
                ..TargetState::new(Why::Unhealthy, format!("{}, but {error}", state.message))
            },
            // A command waits for the deploy that came before it. A stored gate outlives many.
            _ if unpacked.is_rollback
                && revision > first
                && !gate.gate.is_stored()
                && self.release.revision.is_none() =>
            {
                failed(revision, format!("was rolled back: revision {revision} has replaced revision {first}"))
            }
            _ => state,
        };
        self.unpacked = Some(unpacked);
        state
    }

    /// The error is the state of a release whose record could not be read just now.
    async fn unpack(&self, gate: &GateContext, record: &ReleaseRecord) -> Result<Unpacked, Box<TargetState>> {
        let unread = |reading: Reading| Box::new(reading.state(&Target::default()));
        let read_failure = |error: String| unread(Reading::Failed { error, is_server_reachable: true });
        let (data, _charge) = match self.reader.release_data(&self.namespace, &record.secret).await {
            Ok(Some(found)) => found,
            Ok(None) => return Err(read_failure("its record has just been deleted".into())),
            Err(ReadError::Forbidden(message)) => return Err(unread(Reading::Forbidden(message))),
            Err(ReadError::Api(error)) => {
                let is_server_reachable = self.reader.is_server_reachable(&error).await;
                return Err(unread(Reading::Failed { error: error.to_string(), is_server_reachable }));
            }
        };
        let owner = Owner { tenant: &gate.gate.namespace, gate: &gate.gate.uid };
        let unpacked = self.shared.sandbox.unpack_release(owner, &data).await.map_err(read_failure)?;
        let (error, contents) = (unpacked.as_ref().err().copied(), unpacked.unwrap_or_default());
        let objects = error.map_or_else(|| Ok(contents.objects.into()), Err);
        Ok(Unpacked { uid: record.uid.clone(), objects, hooks: contents.hooks, is_rollback: contents.is_rollback })
    }
}
