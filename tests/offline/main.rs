//! Tests of the built program that need no cluster: `cargo test --test offline [NAME]`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod cel;
mod docs;
mod health;
mod kuberc;
mod layers;
mod lint;
mod print_gate;
mod probes;
mod usage;

use std::process::Command;

const GATE: &str = include_str!("gate.yaml");

/// The program, with no environment and so no kubeconfig.
fn installgate(arguments: &[&str]) -> Command {
    let mut command = Command::new(support::BINARY);
    command.env_clear().current_dir(support::ROOT).args(arguments);
    command
}
