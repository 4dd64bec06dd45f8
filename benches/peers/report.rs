//! Prints figures, and holds them against their targets.

use std::{fmt, time::Duration};

#[derive(Default)]
pub struct Report {
    met: usize,
    missed: Vec<String>,
}

/// A figure that has no target of its own.
pub fn note(what: &str, figure: impl fmt::Display) {
    println!("   {what:<58} {figure}");
}

impl Report {
    pub fn at_most(&mut self, what: &str, figure: f64, bound: f64) {
        self.judge(what, figure, &format!("at most {bound}"), figure <= bound);
    }

    pub fn at_least(&mut self, what: &str, figure: f64, bound: f64) {
        self.judge(what, figure, &format!("at least {bound}"), figure >= bound);
    }

    fn judge(&mut self, what: &str, figure: f64, target: &str, is_met: bool) {
        note(what, format!("{figure:<8.2} {target:<13} {}", if is_met { "met" } else { "MISSED" }));
        if is_met {
            self.met += 1;
        } else {
            self.missed.push(what.to_owned());
        }
    }

    pub fn conclude(self) {
        println!("\n{} targets met, {} missed", self.met, self.missed.len());
        for what in &self.missed {
            println!("   MISSED: {what}");
        }
    }
}

/// Milliseconds, in order.
pub struct Samples(Vec<f64>);

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(durations: I) -> Self {
        let mut samples: Vec<_> = durations.into_iter().map(|it| it.as_secs_f64() * 1000.0).collect();
        samples.sort_by(f64::total_cmp);
        Self(samples)
    }
}

impl Samples {
    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0.len();
        let (p90, worst) = (self.0[(count * 9).div_ceil(10) - 1], self.0[count - 1]);
        write!(out, "median {:.1} ms, p90 {p90:.1}, worst {worst:.1}, {count} samples", self.median())
    }
}
