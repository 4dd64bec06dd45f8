//! Prometheus metrics. Every label takes its values from a fixed list, but for those of `--per-gate-metrics`.

use std::sync::Arc;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
    core::Collector,
};

use crate::{
    api::{CauseReason, FailureReason, Gate, LinkEnd, Phase},
    cluster::{Api, ApiError, WatchGauges},
    engine::WriteResult,
};

const DURATION_BUCKETS: [f64; 12] = [0.1, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0];
const RATIO_BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 0.75, 0.9, 1.0, 1.5, 2.0];
const NO_CAUSE: &str = "none";

pub struct Metrics {
    registry: Registry,
    gates: IntGaugeVec,
    /// Only with `--per-gate-metrics`.
    not_passed: Option<IntGaugeVec>,
    durations: HistogramVec,
    budget_used: HistogramVec,
    failures: IntCounterVec,
    writes: IntCounterVec,
    pub reconciles: IntCounter,
    pub watches: WatchGauges,
    pub leader: IntGauge,
}

/// A gate's part in the gauges, for as long as this is held.
pub struct CountedGate {
    metrics: Arc<Metrics>,
    phase: Option<Phase>,
    labels: Option<Box<[String; 5]>>,
}

impl Drop for CountedGate {
    fn drop(&mut self) {
        if let Some(phase) = &self.phase {
            self.metrics.gates.with_label_values(&[phase.as_str()]).dec();
        }
        if let Some((series, labels)) = self.metrics.not_passed.as_ref().zip(self.labels.as_deref()) {
            // A gate that was deleted and created again may have the same labels for a moment.
            let gauge = series.with_label_values(labels);
            gauge.dec();
            if gauge.get() == 0 {
                let _ = series.remove_label_values(labels);
            }
        }
    }
}

impl Metrics {
    pub fn new(api: &Api, per_gate: bool) -> prometheus::Result<Self> {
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
        let not_passed = IntGaugeVec::new(
            options("gate_not_passed", "1 for each gate that has not passed, reported by the leader."),
            &["namespace", "name", "phase", "link", "cause"],
        )?;
        let metrics = Self {
            not_passed: per_gate.then(|| add(&registry, not_passed)).transpose()?,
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

    pub fn count_gate(self: &Arc<Self>, gate: &Gate) -> CountedGate {
        let phase = gate.status.phase.clone().filter(|phase| !matches!(phase, Phase::Other(_)));
        if let Some(phase) = &phase {
            self.gates.with_label_values(&[phase.as_str()]).inc();
        }
        let labels =
            self.not_passed.as_ref().zip(phase.as_ref().filter(|it| **it != Phase::Passed)).map(|(series, phase)| {
                let cause = gate.status.cause.as_ref().map_or("", |cause| cause.reason.as_str());
                let link = gate.status.current_link.as_deref().unwrap_or_default();
                let labels = [&*gate.namespace, &gate.name, phase.as_str(), link, cause].map(str::to_owned);
                series.with_label_values(&labels).inc();
                Box::new(labels)
            });
        CountedGate { metrics: self.clone(), phase, labels }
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
