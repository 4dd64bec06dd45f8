//! The `installgate` program. Its interfaces are the `InstallGate` resource and the command line, not this library.
//!
//! docs/architecture.md describes the modules and their layers, which tests/offline/layers.rs enforces.

mod api;
mod chain;
mod cli;
mod cluster;
mod concurrency;
mod diagnose;
mod engine;
mod evaluate;
mod evidence;
mod graph;
mod health;
mod object;
mod observe;
mod operator;
mod projects;
mod readiness;
mod sandbox;
mod text;

pub use cli::main;
