//! Bounds what one search may ask for.

use std::collections::HashSet;

use crate::{
    diagnose::{ObjectQuery, StuckLink, Subset},
    projects,
};

/// What a search may read for its first target, and for each further one.
const PLAIN: (usize, usize) = (64, 16);
/// For objects that may well not exist.
const SPECULATIVE: (usize, usize) = (96, 24);
/// For releases by name, since a platform's dependencies run to hundreds.
const RELEASES: (usize, usize) = (256, 1);

pub struct Reads {
    queries: Vec<ObjectQuery>,
    asked: HashSet<ObjectQuery>,
    plain_left: usize,
    speculative_left: usize,
    releases_left: usize,
    targets_left: usize,
    /// The target that is being followed has asked for something new.
    has_asked: bool,
}

impl Reads {
    pub fn for_link(link: &StuckLink) -> Self {
        let targets_left = StuckLink::most_followed(link.is_exhaustive);
        let further = link.unmet.len().min(targets_left).saturating_sub(1);
        let [plain_left, speculative_left, releases_left] =
            [PLAIN, SPECULATIVE, RELEASES].map(|(first, each)| first + each * further);
        Self {
            queries: Vec::new(),
            asked: HashSet::new(),
            plain_left,
            speculative_left,
            releases_left,
            targets_left,
            has_asked: false,
        }
    }

    /// A target that needs no read of its own does not count.
    pub fn begin_target(&mut self) {
        self.targets_left -= usize::from(std::mem::take(&mut self.has_asked));
    }

    pub fn allows(&mut self, query: &ObjectQuery) -> bool {
        if self.asked.contains(query) {
            return true;
        }
        let left = match &query.subset {
            Subset::Named(_) if projects::applier(query.group_kind()).is_some() => &mut self.releases_left,
            subset if subset.is_speculative() => &mut self.speculative_left,
            _ => &mut self.plain_left,
        };
        if *left == 0 || self.targets_left == 0 {
            return false;
        }
        (*left, self.has_asked) = (*left - 1, true);
        self.asked.insert(query.clone());
        self.queries.push(query.clone());
        true
    }

    /// In the order in which they were asked for.
    pub fn into_queries(self) -> Vec<ObjectQuery> {
        self.queries
    }
}
