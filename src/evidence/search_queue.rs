//! Admits searches in groups, each of one namespace, so that they ask for the same lists together and few hold
//! evidence at once.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::concurrency::{FairPermit, FairSemaphore, WeakMap};

const SEARCHES_PER_GROUP: usize = 128;
/// Less than all, so that a namespace with thousands of gates leaves room for the others.
const GROUPS_PER_NAMESPACE: usize = 2;

/// Holds its permit until its last search has ended.
#[derive(Default)]
pub struct SearchGroup(OnceCell<FairPermit>);

pub struct SearchQueue {
    latest: WeakMap<String, SearchGroup>,
    groups: FairSemaphore,
}

impl SearchQueue {
    pub fn new(groups_at_once: usize) -> Self {
        Self { latest: WeakMap::default(), groups: FairSemaphore::new(GROUPS_PER_NAMESPACE, groups_at_once) }
    }

    pub async fn admit(&self, namespace: &str) -> Arc<SearchGroup> {
        let is_open =
            |group: &Arc<SearchGroup>| !group.0.initialized() && Arc::strong_count(group) <= SEARCHES_PER_GROUP;
        let group = self.latest.get_or_insert(namespace.to_owned(), is_open, SearchGroup::default);
        group.0.get_or_init(|| Box::pin(self.groups.acquire(namespace))).await;
        group
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt, stream::FuturesUnordered};

    use super::*;

    fn admitted<F: Future>(waiting: &mut FuturesUnordered<F>) -> Vec<F::Output> {
        // A set of futures yields now and then, so a single empty poll proves nothing.
        (0..4 * waiting.len()).filter_map(|_| waiting.next().now_or_never().flatten()).collect()
    }

    #[test]
    fn a_crowded_namespace_goes_in_bounded_groups_and_leaves_room_for_others() {
        let queue = SearchQueue::new(4);
        let mut crowd: FuturesUnordered<_> = (0..1000).map(|_| queue.admit("crowded")).collect();
        let first = admitted(&mut crowd);
        assert_eq!(first.len(), GROUPS_PER_NAMESPACE);
        assert!(queue.admit("quiet").now_or_never().is_some());

        drop(first);
        let second = admitted(&mut crowd);
        assert_eq!(second.len(), GROUPS_PER_NAMESPACE * SEARCHES_PER_GROUP);
        assert!(queue.admit("quiet").now_or_never().is_some());
    }
}
