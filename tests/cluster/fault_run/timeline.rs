//! What is to happen to each gate and its two targets, drawn from a seed.

use fastrand::Rng;

use crate::support::{Value, WIDGET_API, json};

pub const LINKS: [&str; 2] = ["first", "second"];
/// Gates are created over this many seconds, so that links start and end during every fault.
pub const SPREAD: f64 = 65.0;

const SORTS: usize = 14;

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Create,
    Delete,
    /// Makes the target of the link at this position ready, or not.
    Set(usize, bool),
    /// Creates the second link's Job, in place of any earlier one.
    StartJob,
    /// Makes it succeed, or fail. Its TTL of 0 then removes it.
    EndJob(bool),
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub budget: i64,
    pub stable_for: i64,
}

#[derive(Clone, Debug)]
pub struct Timeline {
    pub name: String,
    pub links: [Terms; 2],
    pub recovers: bool,
    /// The second link waits for a Job, and not for a Widget.
    pub has_job: bool,
    /// The first link judges by an expression, and so shares the workers with the heavy tenant.
    pub has_expression: bool,
    /// In order, each with its second in the run. Targets begin not ready.
    pub acts: Vec<(f64, Act)>,
}

impl Timeline {
    pub fn draw(number: usize, rng: &mut Rng) -> Self {
        use Act::{Create, Delete, EndJob, Set, StartJob};
        let mut links = [(); 2].map(|()| Terms { budget: rng.i64(6..=14), stable_for: 0 });
        let (start, recovers) = (rng.f64() * SPREAD, rng.bool());
        let (soon, pause) = (1.0 + rng.f64() * 4.0, 1.0 + rng.f64() * 4.0);
        let later = soon + pause;
        let acts = match number % SORTS {
            0 | 1 => vec![(0.0, Create), (soon, Set(0, true)), (later, Set(1, true))],
            // Around the deadlines, on either side.
            2 => vec![(0.0, Create), (later + 4.0, Set(0, true)), (later * 2.0 + 8.0, Set(1, true))],
            3 => vec![(0.0, Create), (soon, Set(1, true))],
            // The second target is ready only before its turn.
            4 => vec![(0.0, Set(1, true)), (0.0, Create), (soon, Set(1, false)), (soon, Set(0, true))],
            5 => {
                links[0] = Terms { budget: 25, stable_for: 4 };
                vec![(0.0, Set(1, true)), (0.0, Create), (soon, Set(0, true))]
            }
            // Nearly always ready, and never for long enough.
            6 => {
                links[0] = Terms { budget: 25, stable_for: 7 };
                let blink = |turn| [(f64::from(turn) * 4.0, Set(0, true)), (f64::from(turn + 1) * 4.0, Set(0, false))];
                [(0.0, Set(1, true)), (0.0, Create)].into_iter().chain((0..7).flat_map(blink)).collect()
            }
            // A pass, stored or on its way, must not reach the gate that takes the name.
            7 | 8 => {
                let end = if number % SORTS == 7 { later } else { soon };
                let passing = [(0.0, Set(1, true)), (0.0, Create), (soon, Set(0, true))];
                passing.into_iter().chain([(end, Delete), (end, Set(0, false)), (end, Create)]).collect()
            }
            // The window ends just before the deadline, so any interruption takes it past.
            10 | 11 => {
                links[0] = Terms { budget: 20, stable_for: rng.i64(6..=12) };
                let last_moment = f64::from(i32::try_from(20 - links[0].stable_for).unwrap());
                vec![(0.0, Set(1, true)), (0.0, Create), (last_moment - pause - 1.0, Set(0, true))]
            }
            // The Job has come and gone before its link starts. In half of them a second one then fails.
            12 | 13 => {
                links[0].budget = 30;
                let mut acts = vec![(0.0, Create), (soon, StartJob), (soon + 0.5, EndJob(true))];
                if number % SORTS == 13 {
                    acts.extend([(later + 4.0, StartJob), (later + 4.5, EndJob(false))]);
                }
                acts.push((later + 8.0, Set(0, true)));
                acts
            }
            // Nor must a failure, or a budget that is partly spent, reach the gate that takes the name.
            _ => {
                let end = later + 4.0;
                vec![(0.0, Set(1, true)), (0.0, Create), (end, Delete), (end, Create), (end + soon, Set(0, true))]
            }
        };
        let acts = acts.into_iter().map(|(second, act)| (start + second, act)).collect();
        let (has_job, has_expression) = (number % SORTS >= 12, number.is_multiple_of(5));
        Self { name: format!("g{number}"), links, recovers: recovers && !has_job, has_job, has_expression, acts }
    }

    pub fn target(&self, link: usize) -> String {
        format!("{}-{}", self.name, LINKS[link])
    }

    pub fn spec(&self, account: Option<&str>) -> Value {
        let link = |(position, terms): (usize, &Terms)| {
            let mut target = json!({"apiVersion": WIDGET_API, "kind": "Widget", "name": self.target(position)});
            if position == 0 && self.has_expression {
                target["cel"] = "status.conditions[0].status == 'True'".into();
            } else if position == 1 && self.has_job {
                (target["apiVersion"], target["kind"]) = ("batch/v1".into(), "Job".into());
            }
            json!({
                "name": LINKS[position],
                "budget": format!("{}s", terms.budget),
                "stableFor": format!("{}s", terms.stable_for),
                "onFailure": if self.recovers { "Recover" } else { "Stop" },
                "waitFor": [target],
            })
        };
        let mut spec = json!({"links": self.links.iter().enumerate().map(link).collect::<Value>()});
        if let Some(account) = account {
            spec["serviceAccountName"] = account.into();
        }
        spec
    }
}
