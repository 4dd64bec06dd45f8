//! Lets searches in a namespace at a time, so that they ask for the same lists together and few hold evidence.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::lines::{Lines, Place, living};

const SEARCHES_PER_TURN: usize = 128;
const TURNS_AT_ONCE: usize = 4;
/// Less than all, so that a namespace with thousands of gates leaves room for the others.
const TURNS_PER_NAMESPACE: usize = 2;

/// It ends when its last search does.
#[derive(Default)]
pub struct Turn(OnceCell<[Place; 2]>);

#[derive(Default)]
pub struct Turns {
    latest: Mutex<HashMap<String, Weak<Turn>>>,
    of_namespace: Lines<String, TURNS_PER_NAMESPACE>,
    of_all: Lines<(), TURNS_AT_ONCE>,
}

impl Turns {
    pub async fn take(&self, namespace: &str) -> Arc<Turn> {
        let is_open = |turn: &Arc<Turn>| !turn.0.initialized() && Arc::strong_count(turn) <= SEARCHES_PER_TURN;
        let turn = living(&mut self.latest.lock(), namespace.to_owned(), is_open, Turn::default);
        let queue =
            || Box::pin(async { [self.of_namespace.enter(namespace.to_owned()).await, self.of_all.enter(()).await] });
        turn.0.get_or_init(queue).await;
        turn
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
        let turns = Turns::default();
        let mut crowd: FuturesUnordered<_> = (0..1000).map(|_| turns.take("crowded")).collect();
        let first = admitted(&mut crowd);
        assert_eq!(first.len(), TURNS_PER_NAMESPACE);
        assert!(turns.take("quiet").now_or_never().is_some());

        drop(first);
        let second = admitted(&mut crowd);
        assert_eq!(second.len(), TURNS_PER_NAMESPACE * SEARCHES_PER_TURN);
        assert!(turns.take("quiet").now_or_never().is_some());
    }
}
