//! Kinds that cannot have a status, and so are ready once they exist.

use serde_json::Value;

use crate::health::object::Fields;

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
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttributesClass"]),
];

pub fn has_no_status((group, kind): (&str, &str)) -> bool {
    STATUSLESS.iter().any(|(known, kinds)| *known == group && kinds.contains(&kind))
}

/// Whether objects of this CustomResourceDefinition's `version` can have a status. When in doubt, they can.
pub fn crd_has_status(crd: &Value, version: &str) -> bool {
    let Some(version) = crd.items("spec.versions").iter().find(|served| served.text("name") == version) else {
        return true;
    };
    let schema = version.at("schema.openAPIV3Schema");
    !schema.is_object()
        || crd.flag("spec.preserveUnknownFields")
        || schema.flag("x-kubernetes-preserve-unknown-fields")
        || !schema.at("properties.status").is_null()
        || !schema.at("additionalProperties").is_null()
}
