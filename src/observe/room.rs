//! The wait of a link whose members did not fit in memory.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::concurrency::{Backoff, Charge, task};

/// Links that wake together may again each get only a part of what they need, so they spread out.
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A link may come to need less, which only another look can show.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct RoomWait {
    waiting: Option<AbortOnDropHandle<()>>,
    has_ended: bool,
    backoff: Backoff,
}

impl RoomWait {
    /// Frees the charges, and waits until all that they asked for fits.
    pub fn start(&mut self, charges: Vec<Charge>) {
        let (room, backoff) = (Charge::release_all(charges), self.backoff.next_wait(LONGEST_BACKOFF, None));
        self.waiting = Some(task::spawn(async move {
            sleep(backoff).await;
            let _ = timeout(LONGEST_WAIT, room).await;
        }));
    }

    pub fn stop(&mut self) {
        (self.waiting, self.has_ended) = (None, false);
    }

    pub fn is_started(&self) -> bool {
        self.waiting.is_some() || self.has_ended
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended || self.waiting.as_ref().is_some_and(AbortOnDropHandle::is_finished)
    }

    /// Never returns unless it was started. Cancel-safe.
    pub async fn ended(&mut self) {
        if !self.has_ended {
            task::join(&mut self.waiting).await;
            self.has_ended = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::concurrency::ByteBudget;

    #[tokio::test(start_paused = true)]
    async fn it_ends_as_soon_as_there_is_room_or_else_after_a_minute() {
        let account = ByteBudget::new(64 << 20).account("tenant");
        let (mut holder, mut wait) = (account.charge(), RoomWait::default());
        assert!(holder.try_resize(32 << 20));
        let refused = || {
            let mut charge = account.charge();
            assert!(!charge.try_resize(1 << 20));
            vec![charge]
        };
        let began = Instant::now();
        wait.start(refused());
        wait.ended().await;
        assert_eq!(began.elapsed().as_secs(), 60);

        wait.stop();
        wait.start(refused());
        sleep(Duration::from_secs(20)).await;
        assert!(!wait.has_ended());
        drop(holder);
        wait.ended().await;
        assert_eq!(began.elapsed().as_secs(), 80);
    }
}
