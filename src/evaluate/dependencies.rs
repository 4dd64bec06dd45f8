//! Which members wait for which, and whose turn it is.
//!
//! A member waits for:
//! - what it depends on, and what its applier depends on;
//! - the earlier waves of its applier;
//! - if it is an applier, those of its own members that exist and do not depend on it, since it may be ready only once they are.

use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;

use super::Member;
use crate::{
    api::limits,
    health::{Verdict, Why},
    projects::order::MemberId,
};

/// All the members of a link at one moment. Other members are referred to by their positions.
#[derive(Debug, Default, PartialEq)]
pub struct MemberGraph {
    members: Vec<Member>,
    relatives: Vec<Relatives>,
    turns: Vec<Turn>,
    /// Of members that are not ready. Each depends on the next, and the last on the first.
    circles: Vec<Vec<usize>>,
    /// For each target, how many members it can do without.
    spare: Vec<usize>,
    /// Some members could not be read.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Relatives {
    dependencies: Vec<usize>,
    /// They are not watched, so only its own status can tell whether it waits for them.
    awaited_elsewhere: Vec<MemberId>,
    dependants: Vec<usize>,
    applier: Option<usize>,
    wave: i64,
    applied: Vec<usize>,
    /// The lowest wave of those that is not ready.
    open_wave: Option<i64>,
    is_in_circle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It is ready.
    Over,
    /// It exists, and waits for nothing.
    Now,
    /// It waits for nothing, and does not exist.
    Missing,
    /// It waits for other members.
    Later,
    /// It waits for an object that is not a member.
    Elsewhere,
}

impl MemberGraph {
    pub fn new(mut members: Vec<Member>, spare: Vec<usize>, is_partial: bool) -> Self {
        // Two targets may have the same object. The one that is not met counts, and then the one that needs it most.
        let rank = |member: &Member| (member.is_ready(), spare.get(member.target).copied(), member.target);
        members.sort_by(|a, b| (rank(a), &a.object.key).cmp(&(rank(b), &b.object.key)));
        let mut seen = HashSet::new();
        members.retain(|member| seen.insert(member.id));
        let relatives = vec![Relatives::default(); members.len()];
        let mut graph = Self { members, relatives, spare, is_partial, ..Self::default() };
        graph.connect();
        graph.find_circles();
        graph.turns = (0..graph.members.len()).map(|index| graph.turn_of(index)).collect();
        graph
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn turn(&self, index: usize) -> Turn {
        self.turns[index]
    }

    pub fn spare(&self, target: usize) -> usize {
        self.spare.get(target).copied().unwrap_or_default()
    }

    /// From its annotation, or else from its applier's.
    pub fn own_budget(&self, index: usize) -> Option<SignedDuration> {
        self.with_appliers(index).find_map(|it| self.members[it].order.as_ref()?.budget)
    }

    pub fn is_applier(&self, index: usize) -> bool {
        !self.relatives[index].applied.is_empty()
    }

    /// If it says that it waits, those of its dependencies that are no members.
    pub fn awaited_elsewhere(&self, index: usize) -> &[MemberId] {
        &self.relatives[index].awaited_elsewhere
    }

    /// The circle that begins with this member, if one does.
    pub fn circle_from(&self, index: usize) -> Option<&[usize]> {
        self.circles.iter().find(|circle| circle[0] == index).map(Vec::as_slice)
    }

    /// Whether it is not ready, and that is not for want of its dependencies. One member stands for each circle.
    pub fn is_root(&self, index: usize) -> bool {
        let member = &self.members[index];
        let has_own_trouble = member.object.verdict >= Verdict::Degraded && member.object.why != Why::Blocked;
        let only_waits = self.unready_dependencies(index).next().is_some() && !has_own_trouble;
        !member.is_ready() && (!only_waits || self.circle_from(index).is_some())
    }

    /// The members that are not ready and depend on this one, directly or through others.
    pub fn blocked_by(&self, index: usize) -> Vec<usize> {
        let (mut found, mut seen, mut next) = (vec![index], HashSet::from([index]), 0);
        while let Some(&member) = found.get(next) {
            let dependants = self.relatives[member].dependants.iter().copied();
            found.extend(dependants.filter(|it| !self.members[*it].is_ready() && seen.insert(*it)));
            next += 1;
        }
        found.split_off(1)
    }

    /// How many members depend on it directly.
    pub fn dependant_count(&self, index: usize) -> usize {
        self.relatives[index].dependants.len()
    }

    /// All that it waits for, ready or not.
    pub fn awaited_by(&self, index: usize) -> Vec<usize> {
        let mut awaited = self.relatives[index].applied.clone();
        for member in self.with_appliers(index) {
            let Relatives { dependencies, applier, wave, .. } = &self.relatives[member];
            let siblings = applier.iter().flat_map(|applier| &self.relatives[*applier].applied);
            awaited.extend(dependencies.iter().chain(siblings.filter(|it| self.relatives[**it].wave < *wave)));
        }
        awaited
    }

    fn connect(&mut self) {
        let positions: HashMap<MemberId, usize> = self.members.iter().map(|member| member.id).zip(0..).collect();
        for (index, member) in self.members.iter().enumerate() {
            for &dependency in member.depends_on().iter().filter_map(|(id, _)| positions.get(id)) {
                self.relatives[index].dependencies.push(dependency);
                self.relatives[dependency].dependants.push(index);
            }
            if !member.is_ready() && member.order.as_ref().is_some_and(|order| order.is_blocked) {
                let outside = member.depends_on().iter().map(|(id, _)| *id).filter(|id| !positions.contains_key(id));
                self.relatives[index].awaited_elsewhere = outside.collect();
            }
            for (id, wave) in member.order.iter().flat_map(|order| &order.applied) {
                // The first Kustomization of a cluster applies itself.
                let Some(&child) = positions.get(id).filter(|child| **child != index) else { continue };
                (self.relatives[child].applier, self.relatives[child].wave) = (Some(index), *wave);
                let own = &mut self.relatives[index];
                own.applied.push(child);
                if !self.members[child].is_ready() {
                    own.open_wave = Some(own.open_wave.map_or(*wave, |open| open.min(*wave)));
                }
            }
        }
    }

    fn find_circles(&mut self) {
        // Take away whatever waits for nothing that is left. What remains is in a circle, or behind one.
        let count = self.members.len();
        let mut awaited: Vec<_> = (0..count).map(|index| self.unready_dependencies(index).count()).collect();
        let mut free: Vec<_> = (0..count).filter(|it| awaited[*it] == 0 && !self.members[*it].is_ready()).collect();
        while let Some(index) = free.pop() {
            for &dependant in self.relatives[index].dependants.iter().filter(|it| !self.members[**it].is_ready()) {
                awaited[dependant] -= 1;
                free.extend((awaited[dependant] == 0).then_some(dependant));
            }
        }
        let mut is_visited = vec![false; count];
        for start in (0..count).filter(|index| awaited[*index] > 0) {
            let (mut path, mut next) = (Vec::new(), Some(start));
            while let Some(index) = next.filter(|index| !is_visited[*index]) {
                is_visited[index] = true;
                path.push(index);
                next = self.unready_dependencies(index).find(|it| awaited[*it] > 0);
            }
            if let Some(first) = path.iter().position(|index| Some(*index) == next) {
                let circle = path.split_off(first);
                for index in &circle {
                    self.relatives[*index].is_in_circle = true;
                }
                self.circles.push(circle);
            }
        }
    }

    fn turn_of(&self, index: usize) -> Turn {
        let (member, relatives) = (&self.members[index], &self.relatives[index]);
        if member.is_ready() {
            Turn::Over
        } else if relatives.is_in_circle {
            // Waiting would not help it.
            Turn::Now
        } else if self.with_appliers(index).any(|it| self.is_held_back(it)) || self.waits_for_own_members(index) {
            Turn::Later
        } else if self.with_appliers(index).any(|it| !self.awaited_elsewhere(it).is_empty()) {
            Turn::Elsewhere
        } else if member.is_missing() {
            Turn::Missing
        } else {
            Turn::Now
        }
    }

    /// The member, its applier, that one's applier, and so on. Appliers may list each other.
    fn with_appliers(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |it| self.relatives[*it].applier).take(limits::INSTALL_LEVELS + 1)
    }

    /// By a dependency, or by an earlier wave.
    fn is_held_back(&self, index: usize) -> bool {
        let Relatives { applier, wave, .. } = self.relatives[index];
        let open_wave = applier.and_then(|applier| self.relatives[applier].open_wave);
        self.unready_dependencies(index).next().is_some() || open_wave.is_some_and(|open| open < wave)
    }

    fn waits_for_own_members(&self, index: usize) -> bool {
        let applied = self.relatives[index].applied.iter();
        let mut unready =
            applied.filter(|it| !self.members[**it].is_ready() && !self.members[**it].is_missing()).peekable();
        unready.peek().is_some() && {
            let dependants: HashSet<_> = self.blocked_by(index).into_iter().collect();
            unready.any(|member| !dependants.contains(member))
        }
    }

    /// None for a member that is ready itself.
    fn unready_dependencies(&self, index: usize) -> impl Iterator<Item = usize> {
        let dependencies = self.relatives[index].dependencies.iter().copied();
        dependencies.filter(move |it| !self.members[index].is_ready() && !self.members[*it].is_ready())
    }
}
