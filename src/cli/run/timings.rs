//! The timings on the command line. One that is given once is for every link, and otherwise each is for its own.

use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::words::Section;
use crate::{
    api::{Link, Span, format_duration},
    cli::flags,
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Timings, for every link if given once, and otherwise each for its own")]
struct RawTimings {
    /// How long a link may take [default: 5m, or 24h with --member-budget]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    budget: Vec<Duration>,
    /// kubectl's word for --budget. 0 looks once
    #[arg(long, value_name = "DURATION", value_parser = flags::timeout, allow_hyphen_values = true, conflicts_with = "budget")]
    timeout: Vec<Duration>,
    /// The budget of each member of a set or an install, counted from when all that it depends on is ready
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    member_budget: Vec<Duration>,
    /// How long a link must stay ready without a break
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    stable_for: Vec<Duration>,
    /// How long a target must stay failed before its link fails [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    fail_after: Vec<Duration>,
    /// Fail a link once nothing has advanced for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    no_progress_for: Vec<Duration>,
    /// Fail a link once one cause has stood for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    fail_on_cause: Vec<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// Of every link that has none.
    pub budget: Option<Duration>,
    /// The budget was given as `--timeout`.
    pub is_timeout: bool,
    /// With nothing but their timings.
    links: Vec<Link>,
}

impl Timings {
    pub fn of_link(&self, index: usize) -> Link {
        self.links.get(index).cloned().unwrap_or_default()
    }

    pub fn first_budget(&self) -> Option<Duration> {
        let own = self.links.first().and_then(|link| link.budget.as_ref()?.get());
        own.map(jiff::SignedDuration::unsigned_abs).or(self.budget)
    }

    /// With `budget` for the first link, if nothing limits that yet.
    pub fn or_first_budget(&self, budget: Option<Duration>) -> Self {
        let mut timings = self.clone();
        let is_open = |link: &&mut Link| self.first_budget().is_none() && link.member_budget.is_none();
        if let Some(first) = timings.links.first_mut().filter(is_open) {
            first.budget = budget.map(span);
        }
        timings
    }

    pub fn has_none_but_budget(&self) -> bool {
        self.links.iter().all(|link| *link == Link::default())
    }
}

pub fn span(duration: Duration) -> Span {
    Span::from(format_duration(duration.try_into().unwrap_or(jiff::SignedDuration::MAX)).as_str())
}

impl FromArgMatches for Timings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let raw = RawTimings::from_arg_matches(matches)?;
        let is_timeout = !raw.timeout.is_empty();
        let (budget_id, budgets) = if is_timeout { ("timeout", &raw.timeout) } else { ("budget", &raw.budget) };
        let budget = if let [only] = budgets[..] { Some(only) } else { None };
        let link = |section: &Section<'_>| -> Result<Link, clap::Error> {
            let get = |id, values: &[Duration]| match values {
                [only] => Ok(Some(span(*only))),
                _ => section.at_most_one(id, values).map(|value| value.map(span)),
            };
            Ok(Link {
                budget: get(budget_id, budgets)?.filter(|_| budget.is_none()),
                member_budget: get("member_budget", &raw.member_budget)?,
                stable_for: get("stable_for", &raw.stable_for)?,
                fail_after: get("fail_after", &raw.fail_after)?,
                no_progress_for: get("no_progress_for", &raw.no_progress_for)?,
                fail_on_cause: get("fail_on_cause", &raw.fail_on_cause)?,
                ..Link::default()
            })
        };
        Ok(Self { budget, is_timeout, links: Section::all(matches).iter().map(link).collect::<Result<_, _>>()? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for Timings {
    fn augment_args(command: Command) -> Command {
        RawTimings::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        RawTimings::augment_args_for_update(command)
    }
}
