//! A clock for each member of a link.
//!
//! A member's clock runs while it is its turn. If none does, stand-by clocks run, first those of the missing members, so
//! that a link that is not ready has a deadline. The exception is a link that waits for something outside itself, for as
//! long as nothing is known to be wrong with that.
//!
//! A clock stops when its member is ready or has to wait again. The member's next turn gets a new clock, once. After
//! that the clock only goes on from where it stopped, so that flapping cannot go on for ever.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::after;
use crate::{
    api::limits,
    evaluate::{MemberGraph, Turn},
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
    /// The most members that have existed and been ready, added up.
    high_water: Option<usize>,
    /// The member that will fail the link first, and when.
    first_out: Option<(usize, Timestamp)>,
    /// When the last of the clocks that are running runs out.
    last_out: Option<Timestamp>,
}

/// Its times are milliseconds from the link's start, which is what status keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Clock {
    started: i64,
    stopped: Option<i64>,
    round: Round,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Round {
    /// It is not the member's turn, but no other clock runs.
    StandBy,
    First,
    Again,
}

/// One member's times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Times {
    pub started: Timestamp,
    pub deadline: Timestamp,
    pub finished: Option<Timestamp>,
}

impl Clock {
    fn new(round: Round, now: i64) -> Self {
        Self { started: now, stopped: None, round }
    }

    /// What `clock` becomes on its member's turn.
    fn running(clock: Option<Self>, now: i64) -> Self {
        match clock {
            None | Some(Self { round: Round::StandBy, .. }) => Self::new(Round::First, now),
            Some(running @ Self { stopped: None, .. }) => running,
            Some(Self { round: Round::First, .. }) => Self::new(Round::Again, now),
            Some(Self { started, stopped: Some(stopped), .. }) => {
                Self::new(Round::Again, started + (now - stopped).max(0))
            }
        }
    }

    fn stopped(self, now: i64) -> Self {
        Self { stopped: self.stopped.or(Some(now)), ..self }
    }
}

impl Clocks {
    /// `stored` is what `encode` gave. An entry that is damaged only starts that clock again.
    pub fn restored(origin: Timestamp, stored: &str) -> Self {
        let by_member = stored.split(' ').filter_map(decode).collect();
        let (budget, graph) = (SignedDuration::ZERO, Arc::default());
        Self { origin, budget, by_member, graph, high_water: None, first_out: None, last_out: None }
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

    /// `None` for a member that is waiting, or that has been ready all along.
    pub fn times(&self, index: usize) -> Option<Times> {
        let member = &self.graph.members()[index];
        let clock = self.by_member.get(&member.id).filter(|clock| clock.stopped.is_some() == member.is_ready())?;
        let time = |millis| after(self.origin, SignedDuration::from_millis(millis));
        let (started, budget) = (time(clock.started), self.graph.own_budget(index).unwrap_or(self.budget));
        Some(Times { started, deadline: after(started, budget), finished: clock.stopped.map(time) })
    }

    /// `is_stuck_elsewhere` if there is a cause, which with no clock running must lie outside the link.
    pub fn update(
        &mut self,
        graph: &Arc<MemberGraph>,
        budget: SignedDuration,
        is_stuck_elsewhere: bool,
        now: Timestamp,
    ) {
        let earlier = std::mem::replace(&mut self.graph, graph.clone());
        self.budget = budget;
        let stand_by = self.take_turns(&earlier, self.millis(now));
        let with_turn =
            |turn| (0..graph.members().len()).filter(|index| graph.turn(*index) == turn).collect::<Vec<_>>();
        let mut running = with_turn(Turn::Now);
        // Members that wait for each other's appliers, or for one that has run out and can be spared, come last.
        for turn in [Turn::Elsewhere, Turn::Missing, Turn::Later] {
            let next = with_turn(turn);
            if self.has_time_left(&running, now) || (turn == Turn::Elsewhere && !next.is_empty() && !is_stuck_elsewhere)
            {
                break;
            }
            for id in next.iter().map(|index| graph.members()[*index].id) {
                let new = Clock::new(Round::StandBy, self.millis(now));
                self.by_member.insert(id, stand_by.get(&id).copied().unwrap_or(new));
            }
            running.extend(next);
        }
        self.find_deadlines(&running);
    }

    /// What they stand by for has changed.
    pub fn drop_stand_by(&mut self) {
        self.by_member.retain(|_, clock| clock.round != Round::StandBy);
    }

    /// Running clocks come first, and then those that stopped last, for as long as there is room.
    pub fn encode(&self) -> String {
        let mut clocks: Vec<_> = self.by_member.iter().collect();
        clocks.sort_by_key(|(id, clock)| (clock.stopped.map(Reverse), clock.started, **id));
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

    /// Starts and stops each member's own clock. Gives back the stand-by clocks that may go on.
    fn take_turns(&mut self, earlier: &MemberGraph, now: i64) -> HashMap<MemberId, Clock> {
        let were_ready: HashSet<_> = earlier.members().iter().filter(|it| it.is_ready()).map(|it| it.id).collect();
        let members = self.graph.members();
        let mut stand_by: HashMap<_, _> = self.by_member.extract_if(|_, clock| clock.round == Round::StandBy).collect();
        let progress = members.iter().map(|it| usize::from(!it.is_missing()) + usize::from(it.is_ready())).sum();
        if self.high_water.is_some_and(|most| progress > most) {
            stand_by.clear();
        }
        self.high_water = self.high_water.max(Some(progress));

        let mut clocks = HashMap::new();
        for (index, member) in members.iter().enumerate() {
            let old = self.by_member.remove(&member.id);
            // One that took no time may still be on the critical path.
            let has_just_finished = !earlier.members().is_empty() && !were_ready.contains(&member.id);
            let new = match self.graph.turn(index) {
                Turn::Now => Some(Clock::running(old, now)),
                Turn::Over if has_just_finished => Some(Clock::running(old, now).stopped(now)),
                Turn::Over => old.map(|clock| clock.stopped(now)),
                // An applier has a turn between any two of its members.
                Turn::Later if !self.graph.is_applier(index) => old.map(|clock| clock.stopped(now)),
                Turn::Later | Turn::Missing | Turn::Elsewhere => None,
            };
            clocks.extend(new.map(|clock| (member.id, clock)));
        }
        if self.graph.is_partial {
            clocks.extend(self.by_member.drain());
        }
        self.by_member = clocks;
        stand_by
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
            let (graph, mut lost) = (&self.graph, HashSet::new());
            // What waits for a member is lost with it.
            deadlines.into_iter().find(|(_, index)| {
                let behind = graph.blocked_by(*index).into_iter().filter(|it| graph.members()[*it].target == target);
                lost.extend(behind.chain([*index]));
                lost.len() > graph.spare(target)
            })
        });
        self.first_out = too_many.min().map(|(deadline, index)| (index, deadline));
    }

    /// Rounded up, so that no clock starts early.
    fn millis(&self, time: Timestamp) -> i64 {
        i64::try_from((time.duration_since(self.origin).as_micros() + 999) / 1000).unwrap_or_default()
    }
}

const ROUNDS: [(Round, char); 3] = [(Round::StandBy, '?'), (Round::First, ':'), (Round::Again, '+')];

/// `3fa9c2e1d0:1200`, or once it has stopped `3fa9c2e1d0:1200..64000`. The sign after the hash gives the round.
fn encode(id: MemberId, clock: &Clock) -> String {
    let sign = ROUNDS.iter().find(|(round, _)| *round == clock.round).map_or(':', |(_, sign)| *sign);
    let stopped = clock.stopped.map(|stopped| format!("..{stopped}")).unwrap_or_default();
    format!("{:x}{sign}{}{stopped}", id.0, clock.started)
}

fn decode(entry: &str) -> Option<(MemberId, Clock)> {
    let (round, (id, times)) = ROUNDS.iter().find_map(|(round, sign)| Some((*round, entry.split_once(*sign)?)))?;
    let millis = |text: &str| text.parse::<i64>().ok().filter(|it| it.checked_abs().is_some_and(|it| it < 1 << 48));
    let (started, stopped) = match times.split_once("..") {
        Some((started, stopped)) => (millis(started)?, Some(millis(stopped)?)),
        None => (millis(times)?, None),
    };
    Some((MemberId(u64::from_str_radix(id, 16).ok()?), Clock { started, stopped, round }))
}
