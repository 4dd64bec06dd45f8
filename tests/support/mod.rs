//! What the integration tests and benchmarks share: real clusters, the built operator, and a proxy that injects faults.
//!
//! Everything is synchronous and panics on failure. A test that fails prints its gates and its operators' logs.

// Each binary that includes this module uses a different part of it.
#![allow(dead_code, unused_imports)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod build;
mod causes;
mod chart;
mod cluster;
mod command;
mod gate;
mod kinds;
mod kubeconfig;
mod namespace;
mod object;
mod operator;
mod platform;
mod proxy;
mod request;
mod server;
pub mod stored;
mod text;
mod wait;

pub use api::{Api, ApiError, block_on};
pub use build::Build;
pub use causes::{HELM_RELEASE, KUSTOMIZATION, read_named};
pub use chart::Chart;
pub use cluster::Cluster;
pub use command::{BINARY, Output, Process, ROOT, Run, has_program, skip};
pub use gate::{Event, Gate, condition, link, seconds_between, timestamp};
pub use kinds::{Kind, WIDGET_API};
pub use kubeconfig::{Kubeconfig, LOOK_AT_ACCOUNT, account_seen_by_both, gate_file};
pub use namespace::Namespace;
pub use object::Object;
pub use operator::{Operator, OperatorBuilder};
pub use platform::Platform;
pub use proxy::{Fault, Proxy, Rule, WatchFault};
pub use request::Request;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::{Answer, Authority, Server};
pub use text::{assert_contains, documents, items, text, yaml};
pub use wait::{PATIENCE, holds_for, wait_for, wait_until, wait_within};

/// The image that a cluster with a node has, besides those that a test imports.
pub const BUSYBOX: &str = "local.test/busybox:1";
