//! Kinds that cannot have a status, and so are ready once they exist.

use serde_json::Value;

use crate::readiness::{Fields, generic};

pub const STATUSLESS: &[(&str, &[&str])] = &[
    ("", &["ConfigMap", "Event", "LimitRange", "PodTemplate", "ServiceAccount"]),
    (
        "admissionregistration.k8s.io",
        &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicyBinding"],
    ),
    ("apps", &["ControllerRevision"]),
    ("certificates.k8s.io", &["ClusterTrustBundle"]),
    ("coordination.k8s.io", &["Lease", "LeaseCandidate"]),
    ("events.k8s.io", &["Event"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "NetworkPolicy"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceClaimTemplate", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass", "Workload"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttributesClass"]),
];

pub fn has_no_status((group, kind): (&str, &str)) -> bool {
    STATUSLESS.iter().any(|(known, kinds)| *known == group && kinds.contains(&kind))
}

/// What the cluster says of a kind's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatusSchema {
    /// Whether its objects can have one, if that is known.
    pub exists: Option<bool>,
    /// Whether it may have a field that a rule reads.
    pub is_readable: bool,
}

impl StatusSchema {
    /// With no definition to go by.
    pub fn unknown(has_subresource: bool) -> Self {
        Self { exists: has_subresource.then_some(true), is_readable: true }
    }

    /// Of one version of a CustomResourceDefinition. When in doubt, it can have a status.
    pub fn of(crd: &Value, version: &str) -> Self {
        let Some(version) = crd.items("spec.versions").iter().find(|served| served.text("name") == version) else {
            return Self::unknown(true);
        };
        // With that, any field is kept whatever the schema says.
        let schema =
            if crd.flag("spec.preserveUnknownFields") { &Value::Null } else { version.at("schema.openAPIV3Schema") };
        Self::of_schema(schema, version.at("subresources.status").is_object())
    }

    pub fn of_schema(schema: &Value, has_subresource: bool) -> Self {
        let is_open = !schema.is_object()
            || schema.flag("x-kubernetes-preserve-unknown-fields")
            || !schema.at("additionalProperties").is_null();
        let status = schema.at("properties.status");
        let is_readable = has_sign(status) || (is_open && has_subresource);
        Self { exists: Some(is_open || !status.is_null()), is_readable }
    }
}

fn has_sign(schema: &Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    schema.flag("x-kubernetes-preserve-unknown-fields")
        || schema["additionalProperties"] == true
        || ["$ref", "allOf"].iter().any(|elsewhere| schema.get(elsewhere).is_some())
        || properties.any(|(name, inner)| generic::reads_field(name) || has_sign(inner))
        || ["items", "additionalProperties"].iter().filter_map(|inner| schema.get(inner)).any(has_sign)
}
