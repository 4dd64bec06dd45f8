//! How far into the cluster's history a watch or a subscriber has got.

use std::time::Instant;

use crate::cluster::ListVersion;

/// A resource version, and when it was reached.
#[derive(Clone, Copy)]
pub struct Position {
    resource_version: u64,
    reached: Instant,
}

impl Position {
    pub fn new(resource_version: u64) -> Self {
        Self { resource_version, reached: Instant::now() }
    }

    pub fn get(self) -> u64 {
        self.resource_version
    }

    /// Says whether that was a step forward.
    pub fn advance_to(&mut self, resource_version: u64) -> bool {
        let is_forward = resource_version > self.resource_version;
        if is_forward {
            *self = Self::new(resource_version);
        }
        is_forward
    }

    /// A consistent list shows all that was known when it began. If it shows less, etcd was restored from a backup.
    pub fn is_undone_by(self, list: &ListVersion) -> bool {
        list.resource_version < self.resource_version && self.reached < list.began
    }
}
