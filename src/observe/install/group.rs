//! Observes the members of one kind in one namespace.

use std::{collections::HashMap, sync::Arc};

use super::Inventory;
use crate::{
    api::{Target, TargetIndex, group_of, is_applier},
    chain::GapReason,
    cluster::{Reader, Resolution},
    evaluate::{
        Members, TargetState,
        install::{GroupKey, GroupState, Roster, Selection},
    },
    health::{self, InstallDetails, InstallRole, Why},
    object::ObjectKey,
    observe::{
        GateContext, Need, Observer, Observers, Update,
        objects::{GraphObserver, Look, ObjectObserver, Scope},
    },
};

pub const NO_ROOM: &str = "there is no room in memory for so many members just now";

pub struct Group {
    pub observer: GraphObserver,
    key: GroupKey,
    reader: Reader,
    state: TargetState,
    /// It has reported no state since it began, or since a gap.
    is_stale: bool,
    /// Found out only while the gate may not list the group.
    lacks_status: bool,
}

impl Group {
    /// One for each key. Those of `earlier` that have the same key go on.
    pub fn for_keys(keys: Vec<GroupKey>, earlier: Vec<Self>, new: impl Fn(GroupKey) -> Self) -> Vec<Self> {
        let mut earlier: HashMap<_, _> = earlier.into_iter().map(|group| (group.key.clone(), group)).collect();
        keys.into_iter().map(|key| earlier.remove(&key).unwrap_or_else(|| new(key))).collect()
    }

    pub fn new(
        key: GroupKey,
        has_applier: bool,
        shared: &Arc<Observers>,
        gate: &GateContext,
        index: TargetIndex,
    ) -> Self {
        let target = Target {
            api_version: key.api_version.clone(),
            kind: key.kind.clone(),
            namespace: Some(key.namespace.clone()),
            all_namespaces: Some(key.namespace.is_empty()),
            min_count: Some(0),
            ..Target::default()
        };
        let role = match &key.selection {
            Selection::OwnedBy(owners) => InstallRole::OwnedBy(owners.clone()),
            Selection::Members(_) | Selection::Hooks(_) => InstallRole::Member,
        };
        let roster = Roster::new(&key, gate.spec.target(index), has_applier, &gate.status.member_jobs);
        let (scope, reader) = (Scope { target, relative: None, role: Some(role), roster }, shared.reader(gate));
        let observer = GraphObserver::new(ObjectObserver::scoped(reader.clone(), shared.clone(), index, scope));
        Self { observer, key, reader, state: TargetState::unread(), is_stale: true, lacks_status: false }
    }

    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let updates = self.observer.look(gate, look, is_window_open).await;
        if matches!(updates.last(), Some(Update::State(state)) if state.why == Why::Forbidden) {
            self.lacks_status = Box::pin(self.kind_lacks_status()).await;
        }
        updates
    }

    /// False for a gate that may see nothing at all.
    async fn kind_lacks_status(&self) -> bool {
        let GroupKey { api_version, kind, .. } = &self.key;
        if self.reader.authorize_principal().await.is_err() {
            return false;
        }
        match self.reader.resolve(api_version, kind).await {
            _ if health::lacks_status((group_of(api_version), kind)) => true,
            Ok(Resolution::Served(resource)) => {
                self.reader.status_schema(&resource, true).await.is_ok_and(|schema| schema.exists == Some(false))
            }
            _ => false,
        }
    }

    /// Takes one of the updates that `look` gave, and says whether the group holds.
    pub fn take(&mut self, update: Update) -> Result<bool, GapReason> {
        self.is_stale = matches!(update, Update::Gap(_));
        self.state = match update {
            Update::Gap(reason) => return Err(reason),
            // A summary cannot tell what is missing.
            Update::State(_) if self.observer.members().is_some_and(Members::is_summary) => {
                TargetState::new(Why::NoRoom, NO_ROOM)
            }
            Update::State(state) => state,
        };
        Ok(self.holds())
    }

    pub fn state(&self, is_applied: bool) -> GroupState<'_> {
        GroupState { key: &self.key, state: &self.state, lacks_status: self.lacks_status, is_applied }
    }

    pub fn holds(&self) -> bool {
        self.state(true).holds()
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    pub fn has_members(&self) -> bool {
        matches!(self.key.selection, Selection::Members(_))
    }

    pub fn is_of_appliers(&self) -> bool {
        is_applier(group_of(&self.key.api_version), &self.key.kind)
    }

    /// A read that fails says nothing of what they applied.
    pub fn has_unread_appliers(&self) -> bool {
        self.is_of_appliers() && self.state.why.is_read_failure()
    }

    pub fn inventories(&self) -> impl Iterator<Item = Inventory> {
        self.is_of_appliers().then(|| inventories(&self.observer)).into_iter().flatten()
    }

    /// The namespace and UID of each member whose workloads speak for it.
    pub fn owners(&self) -> impl Iterator<Item = (&str, &str)> {
        details(&self.observer)
            .filter_map(|(key, it)| Some((key.namespace().unwrap_or_default(), it.owner.as_deref()?)))
    }

    pub fn unverified(&self) -> impl Iterator<Item = String> {
        details(&self.observer)
            .filter(|(_, it)| it.is_unverified)
            .map(|(key, _)| format!("{}/{}", self.key.kind, key.name()))
    }

    pub fn needs(&self) -> Vec<Need> {
        let GroupKey { api_version, kind, namespace, selection } = &self.key;
        let only = selection.names().filter(|names| names.len() == 1).and_then(|names| names.first());
        [vec![Need::of_member(api_version, kind, namespace, only.map(String::as_str))], self.observer.needs()].concat()
    }
}

pub fn details(observer: &GraphObserver) -> impl Iterator<Item = (&ObjectKey, &InstallDetails)> {
    let details = observer.members().into_iter().flat_map(Members::details);
    details.filter_map(|(key, details, _)| Some((key, details.install.as_deref()?)))
}

pub fn inventories(observer: &GraphObserver) -> impl Iterator<Item = Inventory> {
    details(observer).filter_map(|(_, details)| details.inventory.clone())
}
