//! Tests against a real API server, one module a feature: `cargo test --test cluster [NAME]`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod harness;
