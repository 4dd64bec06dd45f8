//! Gates that are made to be stuck, and what they say of it.

use super::{Gate, Kind, Namespace, Object, Value, items, json, text};

pub const HELM_RELEASE: &str = "helm.toolkit.fluxcd.io/v2";
pub const KUSTOMIZATION: &str = "kustomize.toolkit.fluxcd.io/v1";

impl Namespace {
    /// A gate whose one link, `it`, waits for these targets.
    #[track_caller]
    pub fn gate_on(&self, name: &str, budget: &str, targets: &str) -> Gate {
        self.gate(name, &format!("{{budget: {budget}, links: [{{name: it, waitFor: [{targets}]}}]}}"))
    }

    /// A ServiceAccount that may list these resources, of any group, in this namespace.
    #[track_caller]
    pub fn lister(&self, name: &str, resources: &str) {
        let (rbac, metadata) = ("rbac.authorization.k8s.io", format!("metadata: {{name: {name}}}"));
        self.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, {metadata}}}"));
        let rule = format!("{{apiGroups: ['*'], resources: [{resources}], verbs: [list]}}");
        self.apply(&format!("{{apiVersion: {rbac}/v1, kind: Role, {metadata}, rules: [{rule}]}}"));
        self.apply(&format!(
            "{{apiVersion: {rbac}/v1, kind: RoleBinding, {metadata}, subjects: [{{kind: ServiceAccount, name: {name}}}],
              roleRef: {{apiGroup: {rbac}, kind: Role, name: {name}}}}}"
        ));
    }

    /// A HelmRelease as Flux leaves it while Helm waits for its first install.
    #[track_caller]
    pub fn installing_release(&self, name: &str, more_spec: &str) -> Object {
        self.cluster.install_flux_crds();
        let release = self.apply(&format!(
            "{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, metadata: {{name: {name}}},
              spec: {{interval: 1m, chartRef: {{kind: OCIRepository, name: charts}}, {more_spec}}}}}"
        ));
        release.set_condition("Ready", "Unknown", "Progressing", "Running 'install' action with timeout of 5m0s");
        release.patch_status(&json!({"observedGeneration": -1}));
        release
    }

    /// The source that those releases name, ready.
    #[track_caller]
    pub fn chart_source(&self) -> Object {
        self.cluster.install_flux_crds();
        let source = self.apply(
            "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: charts},
              spec: {interval: 1m, url: 'oci://local.test/charts'}}",
        );
        source.set_ready(true);
        source
    }

    /// A HelmRelease as Flux leaves it while another is not ready.
    #[track_caller]
    pub fn blocked_release(&self, name: &str, dependency: &str) -> Object {
        let release = self.installing_release(name, &format!("dependsOn: [{{name: {dependency}}}]"));
        release.set_condition(
            "Ready",
            "False",
            "DependencyNotReady",
            &format!("dependency '{dependency}' is not ready"),
        );
        release.patch_status(&json!({"observedGeneration": -1}));
        release
    }

    /// A HelmRelease whose install has failed, and will be tried again.
    #[track_caller]
    pub fn failing_release(&self, name: &str) -> Object {
        let release = self.installing_release(name, "");
        release.set_condition(
            "Ready",
            "False",
            "InstallFailed",
            &format!("Helm install failed: {name} has a bad template"),
        );
        release
    }

    /// A cert-manager Certificate that has not been issued into `secret`.
    #[track_caller]
    pub fn pending_certificate(&self, name: &str, secret: &str) -> Object {
        Kind::new("cert-manager.io/v1", "Certificate").install(&self.cluster);
        let certificate = self.apply(&format!(
            "{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: {name}}}, spec: {{secretName: {secret}}}}}"
        ));
        certificate.set_condition("Ready", "False", "DoesNotExist", "Issuing certificate as Secret does not exist");
        certificate
    }
}

impl Gate {
    /// The message of the cause, once it has this reason.
    #[track_caller]
    pub fn cause(&self, reason: &str) -> String {
        let status = self.wait_for_cause(reason);
        let (object, message) = (text(&status["cause"]["object"]), text(&status["cause"]["message"]));
        assert!(message.starts_with(&format!("{object}: ")), "{message:?} does not begin with {object:?}");
        message.to_owned()
    }
}

/// The first read whose name holds `part`, or null.
pub fn read_named<'a>(diagnostics: &'a Value, part: &str) -> &'a Value {
    items(&diagnostics["reads"]).iter().find(|read| text(&read["name"]).contains(part)).unwrap_or(&Value::Null)
}
