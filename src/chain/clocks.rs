//! A clock for each member of a link.
//!
//! A member's clock runs while it is its turn. If none does, those of the missing members run, so that a link that is
//! not ready always has a deadline, unless it waits for something outside itself.
//!
//! A member that has to wait again loses its clock, and gets a new one at its next turn. One that stops being ready
//! gets a new clock once. After that its clock only pauses while it is ready, so that flapping cannot go on for ever.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::after;
use crate::{
    api::limits,
    evaluate::{Member, MemberGraph, Turn},
    projects::order::MemberId,
};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Clocks {
    /// The link's start.
    origin: Timestamp,
    /// For members that have none of their own.
    budget: SignedDuration,
    by_member: HashMap<MemberId, Clock>,
    /// As last seen.
    graph: Arc<MemberGraph>,
    /// The member that will fail the link first, and when.
    first_out: Option<(usize, Timestamp)>,
    /// When the last of the clocks that are running runs out.
    last_out: Option<Timestamp>,
}

/// Its times are milliseconds from the link's start, which is what status keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Clock {
    started: i64,
    finished: Option<i64>,
    round: Round,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Round {
    /// The member has yet to appear.
    Missing,
    First,
    /// The member was ready once.
    Again,
}

/// One member's times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Times {
    pub started: Timestamp,
    pub deadline: Timestamp,
    pub finished: Option<Timestamp>,
}

impl Clocks {
    /// `stored` is what `encode` gave. An entry that is damaged only starts that clock again.
    pub fn restored(origin: Timestamp, stored: &str) -> Self {
        let by_member = stored.split(' ').filter_map(decode).collect();
        Self { origin, budget: SignedDuration::ZERO, by_member, graph: Arc::default(), first_out: None, last_out: None }
    }

    pub fn graph(&self) -> &Arc<MemberGraph> {
        &self.graph
    }

    pub fn budget(&self) -> SignedDuration {
        self.budget
    }

    /// The member that fails the link unless it is ready by then.
    pub fn first_out(&self) -> Option<(usize, Timestamp)> {
        self.first_out
    }

    /// If the link can spare all the members that are on their clocks, it is another's turn then.
    pub fn last_out(&self) -> Option<Timestamp> {
        self.last_out
    }

    pub fn times(&self, index: usize) -> Option<Times> {
        let member = &self.graph.members()[index];
        let clock = self.by_member.get(&member.id)?;
        let time = |millis| after(self.origin, SignedDuration::from_millis(millis));
        let budget = member.order.as_ref().and_then(|order| order.budget).unwrap_or(self.budget);
        let started = time(clock.started);
        Some(Times { started, deadline: after(started, budget), finished: clock.finished.map(time) })
    }

    pub fn update(&mut self, graph: Arc<MemberGraph>, budget: SignedDuration, now: Timestamp) {
        let earlier = std::mem::replace(&mut self.graph, graph.clone());
        let were_ready: HashSet<_> = earlier.members().iter().filter(|it| it.is_ready()).map(|it| it.id).collect();
        let (members, millis) = (graph.members(), self.millis(now));
        let with_turn = |turn| (0..members.len()).filter(|index| graph.turn(*index) == turn).collect::<Vec<_>>();
        self.budget = budget;

        for member in with_turn(Turn::Over).into_iter().map(|index| &members[index]) {
            // One that took no time may still be on the critical path.
            let is_news = !earlier.members().is_empty() && !were_ready.contains(&member.id);
            let instant = is_news.then_some(Clock { started: millis, finished: None, round: Round::First });
            let clock = self.by_member.get(&member.id).copied().filter(|it| it.round != Round::Missing).or(instant);
            match clock {
                Some(clock) => {
                    self.by_member.insert(member.id, Clock { finished: clock.finished.or(Some(millis)), ..clock })
                }
                None => self.by_member.remove(&member.id),
            };
        }
        let mut running = with_turn(Turn::Now);
        running.iter().for_each(|index| self.run(&members[*index], millis));
        let mut is_under_way = !with_turn(Turn::Elsewhere).is_empty() || self.has_time_left(&running, now);
        // Members that wait for each other's appliers, or for one that has run out and can be spared, come last.
        for turn in [Turn::Missing, Turn::Later] {
            if !is_under_way {
                let next = with_turn(turn);
                next.iter().for_each(|index| self.run(&members[*index], millis));
                is_under_way = self.has_time_left(&next, now);
                running.extend(next);
            }
        }

        let running_ids: HashSet<_> = running.iter().map(|index| members[*index].id).collect();
        let is_ready: HashMap<_, _> = members.iter().map(|member| (member.id, member.is_ready())).collect();
        self.by_member
            .retain(|id, _| running_ids.contains(id) || is_ready.get(id).copied().unwrap_or(graph.is_partial));
        self.find_deadlines(&running);
    }

    /// Running clocks come first, and then those that stopped last, for as long as there is room.
    pub fn encode(&self) -> String {
        let mut clocks: Vec<_> = self.by_member.iter().collect();
        clocks.sort_by_key(|(id, clock)| (clock.finished.map(Reverse), clock.started, **id));
        let mut room = limits::CLOCKS_BYTES;
        let entries = clocks.into_iter().map(|(id, clock)| encode(*id, clock)).map_while(|entry| {
            room = room.checked_sub(entry.len() + 1)?;
            Some(entry)
        });
        entries.collect::<Vec<_>>().join(" ")
    }

    /// The chain that ends with the member that is due first, or else with the one that finished last.
    pub fn critical_path(&self) -> Vec<usize> {
        // Of members that were seen to finish together, the one that started last waited for the others.
        let end = |index: &usize| self.times(*index).and_then(|it| Some((it.finished?, it.started)));
        let last_to_finish = || (0..self.graph.members().len()).filter(|it| end(it).is_some()).max_by_key(end);
        let mut path = Vec::from_iter(self.first_out.map(|(index, _)| index).or_else(last_to_finish));
        while let Some(&index) = path.last().filter(|_| path.len() < limits::CRITICAL_PATH) {
            let started = self.times(index).map(|times| times.started);
            let came_before = |it: &usize| !path.contains(it) && end(it).is_some_and(|(end, _)| Some(end) <= started);
            let Some(before) = self.graph.awaited_by(index).into_iter().filter(came_before).max_by_key(end) else {
                break;
            };
            path.push(before);
        }
        path.reverse();
        path
    }

    fn run(&mut self, member: &Member, now: i64) {
        let round = if member.is_missing() { Round::Missing } else { Round::First };
        let new = Clock { started: now, finished: None, round };
        let clock = match self.by_member.get(&member.id).copied() {
            None => new,
            Some(old) if (old.round == Round::Missing) != member.is_missing() => new,
            Some(old @ Clock { finished: None, .. }) => old,
            Some(Clock { started, finished: Some(finished), round: Round::Again }) => {
                Clock { started: started + (now - finished).max(0), finished: None, round: Round::Again }
            }
            Some(_) => Clock { round: Round::Again, ..new },
        };
        self.by_member.insert(member.id, clock);
    }

    /// Whether any of these members, which are on their clocks, is still waited for.
    fn has_time_left(&self, running: &[usize], now: Timestamp) -> bool {
        running.iter().any(|&index| match self.graph.spare(self.graph.members()[index].target) {
            0 => true,
            _ => self.times(index).is_some_and(|times| times.deadline > now),
        })
    }

    fn find_deadlines(&mut self, running: &[usize]) {
        let mut by_target: HashMap<usize, Vec<(Timestamp, usize)>> = HashMap::new();
        for (index, times) in running.iter().filter_map(|index| Some((*index, self.times(*index)?))) {
            by_target.entry(self.graph.members()[index].target).or_default().push((times.deadline, index));
        }
        self.last_out = by_target.values().flatten().map(|(deadline, _)| *deadline).max();
        let too_many = by_target.into_iter().filter_map(|(target, mut deadlines)| {
            deadlines.sort_unstable();
            deadlines.get(self.graph.spare(target)).copied()
        });
        self.first_out = too_many.min().map(|(deadline, index)| (index, deadline));
    }

    /// Rounded up, so that no clock starts early.
    fn millis(&self, time: Timestamp) -> i64 {
        i64::try_from((time.duration_since(self.origin).as_micros() + 999) / 1000).unwrap_or_default()
    }
}

const ROUNDS: [(Round, char); 3] = [(Round::Missing, '?'), (Round::First, ':'), (Round::Again, '+')];

/// `3fa9c2e1d0:1200`, or once it has stopped `3fa9c2e1d0:1200..64000`. The sign after the hash gives the round.
fn encode(id: MemberId, clock: &Clock) -> String {
    let sign = ROUNDS.iter().find(|(round, _)| *round == clock.round).map_or(':', |(_, sign)| *sign);
    let finished = clock.finished.map(|finished| format!("..{finished}")).unwrap_or_default();
    format!("{:x}{sign}{}{finished}", id.0, clock.started)
}

fn decode(entry: &str) -> Option<(MemberId, Clock)> {
    let (round, (id, times)) = ROUNDS.iter().find_map(|(round, sign)| Some((*round, entry.split_once(*sign)?)))?;
    let millis = |text: &str| text.parse::<i64>().ok().filter(|it| it.checked_abs().is_some_and(|it| it < 1 << 48));
    let (started, finished) = match times.split_once("..") {
        Some((started, finished)) => (millis(started)?, Some(millis(finished)?)),
        None => (millis(times)?, None),
    };
    Some((MemberId(u64::from_str_radix(id, 16).ok()?), Clock { started, finished, round }))
}
