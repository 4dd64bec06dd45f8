//! Kinds with no status that are of no use until a controller has filled them in.

use serde_json::Value;

use crate::readiness::{Fields, Finding, Object};

/// A line break in base64, which manifests carry until the real bundle is injected.
const PLACEHOLDER_CA_BUNDLE: &str = "Cg==";
const CA_INJECTORS: [CaInjector; 2] = [
    CaInjector { annotation: "cert-manager.io/inject-", name: "cert-manager's cainjector", workload: "cainjector" },
    CaInjector {
        annotation: "service.beta.openshift.io/inject-cabundle",
        name: "OpenShift's service CA operator",
        workload: "service-ca",
    },
];

pub struct CaInjector {
    /// How the annotations begin that ask it for a bundle.
    annotation: &'static str,
    pub name: &'static str,
    /// A word in the name of its Deployment.
    pub workload: &'static str,
}

impl CaInjector {
    pub fn of(object: &Value) -> Option<&'static Self> {
        let annotations = object.at("metadata.annotations").as_object()?;
        CA_INJECTORS.iter().find(|injector| annotations.keys().any(|name| name.starts_with(injector.annotation)))
    }
}

pub fn webhook_configuration(object: Object<'_>) -> Finding {
    match webhooks_without_ca(object.json).next() {
        Some(webhook) => Finding::progressing(format!("webhook {} has no caBundle yet", webhook.text("name"))),
        None => Finding::ready("exists"),
    }
}

pub fn webhooks_without_ca(configuration: &Value) -> impl Iterator<Item = &Value> {
    configuration.items("webhooks").iter().filter(|webhook| lacks_ca_bundle(configuration, webhook.at("clientConfig")))
}

/// A URL may have a certificate from a public authority. A Service cannot.
pub fn lacks_ca_bundle(object: &Value, client_config: &Value) -> bool {
    let is_injected = CaInjector::of(object).is_some();
    let needs_one = client_config.at("service").is_object() || is_injected && client_config.is_object();
    needs_one && matches!(client_config.text("caBundle"), "" | PLACEHOLDER_CA_BUNDLE)
}

/// Only the keys tell, as a Secret's values are blanked before it is judged.
pub fn secret(object: Object<'_>) -> Finding {
    if object.text("type") == "kubernetes.io/service-account-token" && object.at("data.token").is_null() {
        return Finding::progressing("no token yet");
    }
    Finding::ready("exists")
}

pub fn endpoints(object: Object<'_>) -> Finding {
    let count = |field| object.items("subsets").iter().map(|subset| subset.items(field).len()).sum::<usize>();
    addresses(count("addresses"), count("addresses") + count("notReadyAddresses"))
}

pub fn endpoint_slice(object: Object<'_>) -> Finding {
    let endpoints = object.items("endpoints");
    addresses(endpoints.iter().filter(|endpoint| is_ready_endpoint(endpoint)).count(), endpoints.len())
}

/// A condition that is not set counts as met. Under `publishNotReadyAddresses` only `serving` tells.
pub fn is_ready_endpoint(endpoint: &Value) -> bool {
    ["conditions.ready", "conditions.serving"].iter().all(|condition| endpoint.at(condition) != false)
        && !endpoint.flag("conditions.terminating")
}

fn addresses(ready: usize, all: usize) -> Finding {
    match (ready, all) {
        (_, 0) => Finding::progressing("no address yet"),
        (0, _) => Finding::progressing(format!("0 of {all} addresses ready")),
        _ => Finding::ready(format!("{ready} of {all} addresses ready")),
    }
}
