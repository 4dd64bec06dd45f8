//! One target's share of a watch: every change after its last list, in order, or a notice that some were lost.

use std::sync::Arc;

use super::{Change, Mailbox, WatchLoss, Watches, replay::replay};
use crate::cluster::{ApiError, ListVersion, Query};

/// Its changes are taken through `Reader`, which checks access. The watch closes with its last subscription.
pub struct Subscription {
    watches: Arc<Watches>,
    mailbox: Arc<Mailbox>,
    is_for_target: bool,
}

impl Subscription {
    pub(super) fn new(watches: Arc<Watches>, mailbox: Arc<Mailbox>, is_for_target: bool) -> Self {
        Self { watches, mailbox, is_for_target }
    }

    pub fn query(&self) -> &Query {
        self.mailbox.query()
    }

    /// How many names it keeps, under a label selector.
    pub fn selected(&self) -> usize {
        self.mailbox.selected()
    }

    pub fn loss(&self) -> Option<WatchLoss> {
        self.mailbox.loss()
    }

    /// Returns while there is a change to take, or a loss. Cancel-safe.
    pub async fn changed(&self) {
        self.mailbox.changed().await;
    }

    pub(in crate::cluster) fn take_changes(&mut self, up_to: Option<&ListVersion>) -> Vec<Change> {
        let Some(list) = up_to else { return self.mailbox.take_all() };
        self.watches.expire_undone(list);
        self.mailbox.take_up_to(list)
    }

    /// Makes sure that no change until now was missed. A watch that has silently died looks like a quiet one, and a
    /// list cannot show what came and went, so this replays the recent past over a new connection.
    pub async fn replay(&self) -> Result<(), ApiError> {
        let shared = self.watches.position_of(&self.mailbox).unwrap_or_default();
        replay(&self.watches.api, &self.mailbox, shared.max(self.mailbox.position())).await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watches.unsubscribe(&self.mailbox, self.is_for_target);
    }
}
