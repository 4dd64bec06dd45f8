//! Whether this process may write.

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tenure {
    None,
    Until(Instant),
    Permanent,
}

/// Permission to write, which runs out by itself unless it is renewed.
#[derive(Clone)]
pub struct Leadership(watch::Sender<Tenure>);

impl Leadership {
    pub fn awaited() -> Self {
        Self(watch::Sender::new(Tenure::None))
    }

    pub fn permanent() -> Self {
        Self(watch::Sender::new(Tenure::Permanent))
    }

    pub fn is_valid(&self) -> bool {
        match *self.0.borrow() {
            Tenure::None => false,
            Tenure::Until(end) => Instant::now() < end,
            Tenure::Permanent => true,
        }
    }

    /// When leadership runs out unless it is renewed. `None` if it never does.
    pub fn end(&self) -> Option<Instant> {
        match *self.0.borrow() {
            Tenure::None => Some(Instant::now()),
            Tenure::Until(end) => Some(end),
            Tenure::Permanent => None,
        }
    }

    pub fn extend(&self, until: Instant) {
        self.0.send_replace(Tenure::Until(until));
    }

    pub fn revoke(&self) {
        self.0.send_replace(Tenure::None);
    }

    /// Returns when `is_valid` gives `valid`.
    pub async fn until(&self, valid: bool) {
        let mut changes = self.0.subscribe();
        while self.is_valid() != valid {
            let term = *changes.borrow_and_update();
            match term {
                Tenure::Until(end) if !valid => tokio::select! {
                    () = sleep_until(end) => {}
                    _ = changes.changed() => {}
                },
                _ => drop(changes.changed().await),
            }
        }
    }
}
