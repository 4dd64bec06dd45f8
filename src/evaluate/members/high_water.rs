//! Counts the times that a target got further than ever before.

use std::collections::{BTreeSet, HashMap};

use crate::health::Milestone;

#[derive(Default)]
pub struct HighWaterMarks {
    measures: HashMap<u64, Measure>,
    /// The measures whose totals have changed since `update`.
    changed: BTreeSet<u64>,
    advances: u64,
}

#[derive(Default)]
struct Measure {
    total: i64,
    /// `None` until the first `update`.
    highest: Option<i64>,
}

impl HighWaterMarks {
    /// Adds an object's milestones to the totals, or with a `sign` of -1 takes them out.
    pub fn add(&mut self, milestones: &[Milestone], sign: i64) {
        for Milestone { measure: key, amount } in milestones {
            self.measures.entry(*key).or_default().total += sign * amount;
            self.changed.insert(*key);
        }
    }

    /// Raises the marks. Call it only when the totals are of a whole set.
    pub fn update(&mut self) {
        let mut has_advanced = false;
        for key in std::mem::take(&mut self.changed) {
            let Some(measure) = self.measures.get_mut(&key) else { continue };
            has_advanced |= measure.total > measure.highest.unwrap_or(0);
            measure.highest = measure.highest.max(Some(measure.total));
        }
        self.advances += u64::from(has_advanced);
    }

    /// Takes over the marks of the list that this one replaces.
    pub fn continue_from(&mut self, earlier: &Self) {
        for (key, measure) in &earlier.measures {
            self.changed.insert(*key);
            self.measures.entry(*key).or_default().highest = measure.highest;
        }
        self.advances = earlier.advances;
    }

    pub fn advances(&self) -> u64 {
        self.advances
    }
}
