//! Tells whether separate lists show one moment.

/// The resource versions at which what a read gave is known to have been true.
///
/// Versions of different kinds compare only if one etcd stores both, so an empty range is a reason to read again and
/// never a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionRange {
    /// The last change that may have led to it.
    pub from: u64,
    /// The version of the list.
    pub until: u64,
}

impl VersionRange {
    /// For a read that has no version.
    pub const ANY: Self = Self { from: 0, until: u64::MAX };

    pub fn intersection(ranges: impl IntoIterator<Item = Self>) -> Self {
        let intersect = |a: Self, b: Self| Self { from: a.from.max(b.from), until: a.until.min(b.until) };
        ranges.into_iter().fold(Self::ANY, intersect)
    }

    pub fn is_empty(self) -> bool {
        self.from > self.until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(ranges: &[(u64, u64)]) -> bool {
        !VersionRange::intersection(ranges.iter().map(|&(from, until)| VersionRange { from, until })).is_empty()
    }

    #[test]
    fn lists_show_one_moment_unless_one_has_a_change_that_came_after_another() {
        assert!(overlap(&[]));
        assert!(overlap(&[(3, 10), (7, 12), (10, 10)]));
        assert!(!overlap(&[(3, 10), (11, 12)]));
        assert!(!overlap(&[(11, 12), (5, 11), (3, 10)]));
    }
}
