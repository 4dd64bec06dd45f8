//! Prometheus metrics. Every label takes its values from a fixed list, never from a gate.

use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
    core::Collector,
};

use crate::{
    api::{CauseReason, FailureReason, LinkEnd, Phase},
    cluster::{Api, ApiError, WatchGauges},
    engine::WriteResult,
};

const DURATION_BUCKETS: [f64; 12] = [0.1, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0];
const RATIO_BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 0.75, 0.9, 1.0, 1.5, 2.0];
const NO_CAUSE: &str = "none";

pub struct Metrics {
    registry: Registry,
    gates: IntGaugeVec,
    durations: HistogramVec,
    budget_used: HistogramVec,
    failures: IntCounterVec,
    writes: IntCounterVec,
    pub reconciles: IntCounter,
    pub watches: WatchGauges,
    pub leader: IntGauge,
}

impl Metrics {
    pub fn new(api: &Api) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
            registry.register(Box::new(collector.clone())).map(|()| collector)
        }
        let registry = Registry::new();
        let options = |name: &str, help: &str| Opts::new(name, help).namespace("installgate");
        let histogram = |name, help, buckets: &[f64]| {
            let options = HistogramOpts::from(options(name, help)).buckets(buckets.into());
            add(&registry, HistogramVec::new(options, &["outcome"])?)
        };
        let counter = |name, help, labels: &[&str]| add(&registry, IntCounterVec::new(options(name, help), labels)?);
        let gauge = |name, help| add(&registry, IntGauge::with_opts(options(name, help))?);
        add(&registry, api.request_counter())?;
        let metrics = Self {
            gates: add(
                &registry,
                IntGaugeVec::new(options("gates", "Gates by phase, reported by the leader."), &["phase"])?,
            )?,
            durations: histogram("link_duration_seconds", "How long links took to pass or fail.", &DURATION_BUCKETS)?,
            budget_used: histogram(
                "link_budget_used_ratio",
                "The share of its budget that a link used.",
                &RATIO_BUCKETS,
            )?,
            failures: counter("link_failures_total", "Failed links by reason and cause.", &["reason", "cause"])?,
            writes: counter("status_writes_total", "Status writes by result.", &["result"])?,
            reconciles: add(&registry, IntCounter::with_opts(options("reconciles_total", "Evaluations of a gate."))?)?,
            watches: WatchGauges {
                open: gauge("open_watches", "Watches open on targets.")?,
                subscriptions: gauge("watched_targets", "Targets that those watches cover.")?,
            },
            leader: gauge("leader", "1 while this process acts on gates.")?,
            registry,
        };
        metrics.start_series();
        Ok(metrics)
    }

    /// `increase()` misses the first event of a series that did not exist before it.
    fn start_series(&self) {
        for phase in [Phase::Waiting, Phase::Passed, Phase::Failed, Phase::Invalid] {
            self.gates.with_label_values(&[phase.to_string()]);
        }
        for outcome in ["passed", "failed"] {
            self.durations.with_label_values(&[outcome]);
            self.budget_used.with_label_values(&[outcome]);
        }
        for reason in [FailureReason::BudgetExceeded, FailureReason::TargetFailed, FailureReason::PreconditionFailed] {
            self.failures.with_label_values(&[reason.to_string().as_str(), NO_CAUSE]);
        }
        for result in ["ok", "conflict", "error"] {
            self.writes.with_label_values(&[result]);
        }
    }

    pub fn move_gate(&self, from: Option<&Phase>, to: Option<&Phase>) {
        for (phase, step) in [(from, -1), (to, 1)] {
            if let Some(phase) = phase.filter(|phase| !matches!(phase, Phase::Other(_))) {
                self.gates.with_label_values(&[phase.to_string()]).add(step);
            }
        }
    }

    pub fn count_write(&self, stored: &Result<WriteResult, ApiError>) {
        let result = match stored {
            Ok(WriteResult::Written(_)) => "ok",
            Ok(_) => "conflict",
            Err(_) => "error",
        };
        self.writes.with_label_values(&[result]).inc();
    }

    pub fn count_link_end(&self, link_end: &LinkEnd) {
        let outcome = [if link_end.failure.is_some() { "failed" } else { "passed" }];
        self.durations.with_label_values(&outcome).observe(link_end.spent.as_secs_f64());
        if !link_end.budget.is_zero() {
            self.budget_used.with_label_values(&outcome).observe(link_end.spent.div_duration_f64(link_end.budget));
        }
        if let Some(reason) = &link_end.failure {
            let cause = link_end.cause.as_ref().filter(|cause| !matches!(cause, CauseReason::Other(_)));
            self.failures
                .with_label_values(&[reason.to_string(), cause.map_or(NO_CAUSE.into(), ToString::to_string)])
                .inc();
        }
    }

    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
