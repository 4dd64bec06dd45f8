//! Observes the members of one kind in one namespace.

use std::{collections::HashMap, sync::Arc};

use crate::{
    api::{Target, TargetIndex, group_of, is_applier},
    chain::GapReason,
    cluster::Reader,
    evaluate::{
        Members, TargetState,
        install::{GroupKey, GroupState, Roster, Selection},
    },
    health::{InstallDetails, InstallRole, Inventory, Why},
    object::ObjectKey,
    observe::{
        GateContext, Need, Observer, Observers, Purpose, Update,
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
    has_nothing_to_check: bool,
}

impl Group {
    /// One for each key. Those of `earlier` that have the same key go on.
    pub fn for_keys(keys: Vec<GroupKey>, earlier: Vec<Self>, new: impl Fn(GroupKey) -> Self) -> Vec<Self> {
        let mut earlier: HashMap<_, _> = earlier.into_iter().map(|group| (group.key.clone(), group)).collect();
        keys.into_iter().map(|key| earlier.remove(&key).unwrap_or_else(|| new(key))).collect()
    }

    pub fn new(key: GroupKey, shared: &Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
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
        let roster = Roster::new(&key, gate.spec.target(index), &gate.status);
        let (scope, reader) = (Scope { target, relative: None, role: Some(role), roster }, shared.reader(gate));
        let observer = GraphObserver::new(ObjectObserver::scoped(reader.clone(), shared.clone(), index, scope));
        Self { observer, key, reader, state: TargetState::unread(), is_stale: true, has_nothing_to_check: false }
    }

    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let updates = self.observer.look(gate, look, is_window_open).await;
        if matches!(updates.last(), Some(Update::State(state)) if state.why == Why::Forbidden) {
            self.has_nothing_to_check = Box::pin(self.need().has_nothing_to_check(&self.reader)).await.unwrap_or(false);
        }
        updates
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
        GroupState { key: &self.key, state: &self.state, has_nothing_to_check: self.has_nothing_to_check, is_applied }
    }

    pub fn holds(&self) -> bool {
        self.state(true).holds()
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    pub fn is_of_owned_workloads(&self) -> bool {
        matches!(self.key.selection, Selection::OwnedBy(_))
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

    fn need(&self) -> Need {
        let GroupKey { api_version, kind, namespace, selection, .. } = &self.key;
        let only = selection.names().filter(|names| names.len() == 1).and_then(|names| names.first());
        Need { name: only.cloned(), ..Need::new(api_version, kind, Some(namespace), Purpose::Member) }
    }

    pub fn needs(&self) -> Vec<Need> {
        let own = self.need();
        own.of_stand_in().into_iter().chain([own]).chain(self.observer.needs()).collect()
    }
}

pub fn details(observer: &GraphObserver) -> impl Iterator<Item = (&ObjectKey, &InstallDetails)> {
    let details = observer.members().into_iter().flat_map(Members::details);
    details.filter_map(|(key, details, _)| Some((key, details.install.as_deref()?)))
}

pub fn inventories(observer: &GraphObserver) -> impl Iterator<Item = Inventory> {
    details(observer).filter_map(|(_, details)| details.inventory.clone())
}
