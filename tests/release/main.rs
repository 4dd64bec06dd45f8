//! What takes minutes to build: the ways to get the program, and its first release. Run `make test-release`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod cargo_install;
mod dist;
mod first_release;
