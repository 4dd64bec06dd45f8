//! Knative Serving ships a Certificate for its internal traffic, and starts a controller for it only if TLS is on.

use serde_json::Value;

use super::{Kind, Search, Step, Unprovided, conventions::CustomResource};
use crate::{
    graph::{Edge, Lack, ObjectQuery, Subset},
    readiness::Fields,
};

/// The keys of `config-network` that turn TLS on, with their older names.
const TLS_SWITCHES: [&str; 5] =
    ["external-domain-tls", "auto-tls", "system-internal-tls", "internal-encryption", "cluster-local-domain-tls"];

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    ((group, kind) == ("networking.internal.knative.dev", "Certificate")).then_some(&Certificate)
}

struct Certificate;

impl Kind for Certificate {
    fn edges(&self, certificate: &Value) -> Vec<Edge> {
        CustomResource.edges(certificate)
    }

    fn steps(&self, certificate: &Value, search: &Search<'_>) -> Vec<Step> {
        CustomResource.steps(certificate, search)
    }

    fn unprovided(&self, certificate: &Value) -> Option<Unprovided> {
        let (namespace, settings) = (certificate.text("metadata.namespace"), Subset::Named("config-network".into()));
        let is_shipped = certificate.text("metadata.name") == "routing-serving-certs";
        (is_shipped && certificate.at("status").is_null()).then(|| Unprovided {
            providers: vec![ObjectQuery::new("v1", "ConfigMap", namespace, settings)],
            not_before: None,
            warning: "is not issued, as Knative's TLS is off".into(),
        })
    }

    fn could_provide(&self, _: &Lack, settings: &Value) -> bool {
        let setting = |key: &str| settings["data"][key].as_str().unwrap_or_default().trim().to_lowercase();
        TLS_SWITCHES.iter().any(|key| ["enabled", "true"].contains(&setting(key).as_str()))
            || !setting("namespace-wildcard-cert-selector").is_empty()
    }
}
