//! The `installgate` program. Its interfaces are the `InstallGate` resource and the command line, not this library.
//!
//! Each module uses only those before it: `text`, `api`, `health`, `chain`, `diagnose`, `sandbox`, `cluster`,
//! `engine`, `operator`, `cli`. Up to `diagnose` they do no I/O and read no clock.

mod api;
mod chain;
mod cli;
mod cluster;
mod diagnose;
mod engine;
mod health;
mod operator;
mod sandbox;
mod text;

pub use cli::main;
