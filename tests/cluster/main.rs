//! Tests against a real API server, one module a feature: `cargo test --test cluster [NAME]`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod absence;
mod access;
mod bad_gates;
mod budgets;
mod causes;
mod churn;
mod ci_commands;
mod compatibility;
mod connection;
mod container_output;
mod counts;
mod discovery;
mod edges;
mod etcd_restore;
mod evidence_limits;
mod expressions;
mod failover;
mod failure_evidence;
mod fairness;
mod fault_run;
mod flux_causes;
mod frozen_source;
mod harness;
mod helm_manifests;
mod helm_release;
mod helm_wait;
mod idleness;
mod installs;
mod interruptions;
mod isolation;
mod jobs;
mod limits;
mod lint;
mod member_jobs;
mod memory;
mod merged_reads;
mod nested_gates;
mod no_progress;
mod on_failure;
mod outages;
mod packaging;
mod probes;
mod rbac_edges;
mod readiness;
mod refusals;
mod relations;
mod reporting;
mod rights;
mod rollouts;
mod run;
mod run_links;
mod run_targets;
mod runs;
mod secrets;
mod sets;
mod shards;
mod throttling;
mod versions;
mod wait;
mod warnings;
mod watch_recovery;
