//! The examples under real Flux, Argo CD, Argo Rollouts and cert-manager: `make test-gitops CONTEXT=NAME`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod argocd;
mod certificate;
mod flux;
mod flux_causes;
mod flux_chain;
mod flux_routes;
mod flux_traps;
mod harness;
mod rollouts;
