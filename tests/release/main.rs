//! What takes minutes to build: the ways to get the program. Run `make test-release`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod cargo_install;
mod dist;
