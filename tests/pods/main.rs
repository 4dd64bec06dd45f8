//! Tests with a real kubelet and containerd, one module a feature: `cargo test-pods [NAME]`, as root.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod container_output;
mod graph;
mod image;
mod in_pod;
mod logs;
mod probes;
mod releases;
mod smoke;
mod tutorial;
mod uptime;
mod waiting;
mod workloads;
