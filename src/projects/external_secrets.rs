//! External Secrets. An ExternalSecret rests on its store.

use serde_json::Value;

use super::{Kind, conventions};
use crate::{graph::Edge, readiness::Fields};

pub const PRODUCER: ((&str, &str), &str) = (("external-secrets.io/v1", "ExternalSecret"), "spec.target.name");

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    match (group, kind) {
        ("external-secrets.io", "ExternalSecret") => Some(&ExternalSecret),
        ("external-secrets.io", "SecretStore" | "ClusterSecretStore") => Some(&conventions::Configuration),
        _ => None,
    }
}

struct ExternalSecret;

impl Kind for ExternalSecret {
    fn edges(&self, secret: &Value) -> Vec<Edge> {
        vec![conventions::provider(
            secret,
            secret.at("spec.secretStoreRef"),
            (secret.text("apiVersion"), "SecretStore"),
        )]
    }
}
