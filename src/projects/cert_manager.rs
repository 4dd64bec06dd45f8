//! cert-manager. A Certificate rests on its issuer, and on the chain of objects that request it.

use serde_json::Value;

use super::{Kind, Search, Step, conventions};
use crate::{
    graph::{Edge, Relation, Subset},
    readiness::{Conditions, Fields},
};

const API: &str = "cert-manager.io/v1";
const ACME_API: &str = "acme.cert-manager.io/v1";
pub const PRODUCER: ((&str, &str), &str) = ((API, "Certificate"), "spec.secretName");

pub fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    Some(match (group, kind) {
        ("cert-manager.io", "Certificate") => &Request { owns: (API, "CertificateRequest") },
        ("cert-manager.io", "CertificateRequest") => &Request { owns: (ACME_API, "Order") },
        ("acme.cert-manager.io", "Order") => &Request { owns: (ACME_API, "Challenge") },
        ("acme.cert-manager.io", "Challenge") => &Request { owns: ("v1", "Pod") },
        ("cert-manager.io", _) => &conventions::Configuration,
        _ => return None,
    })
}

/// A Certificate, or one of the steps towards it.
struct Request {
    owns: (&'static str, &'static str),
}

impl Kind for Request {
    fn edges(&self, request: &Value) -> Vec<Edge> {
        let reference = request.at("spec.issuerRef");
        let is_own_issuer = ["", "cert-manager.io"].contains(&reference.text("group"));
        let issuer = is_own_issuer.then(|| conventions::provider(request, reference, (API, "Issuer")));
        let owned = Subset::owned_by(request.text("metadata.uid"));
        issuer
            .into_iter()
            .chain([Edge::new(Relation::Owns, self.owns, request.text("metadata.namespace"), owned)])
            .collect()
    }

    fn steps(&self, request: &Value, _: &Search<'_>) -> Vec<Step> {
        self.edges(request).into_iter().map(|edge| Step::follow([edge])).collect()
    }

    fn is_at_work(&self, request: &Value) -> bool {
        let conditions = Conditions::of(request.at("status"), None);
        let is_pending = conditions.get("Ready").is_some_and(|ready| ready.reason() == "Pending");
        conditions.with("Issuing", "True").is_some() || is_pending
    }

    /// Ready says only that the Secret is missing.
    fn detailed_condition(&self) -> Option<&'static str> {
        Some("Issuing")
    }
}
