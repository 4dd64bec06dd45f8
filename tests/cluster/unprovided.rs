//! Members that wait for what a healthy cluster may never provide.

use crate::support::{Kind, Namespace, Object, Output, Process, Run, assert_contains, json};

fn balancer(name: &str, metadata: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {name}, {metadata}}},
          spec: {{type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{{port: 80}}]}}}}"
    )
}

fn ingress(name: &str, class: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}}},
          spec: {{ingressClassName: {class}, defaultBackend: {{service: {{name: a, port: {{number: 80}}}}}}}}}}"
    )
}

fn report(ns: &Namespace, about: &Object, component: &str) {
    let subject =
        json!({"kind": "Service", "name": about.name, "namespace": ns.name, "uid": about.get()["metadata"]["uid"]});
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": about.name}, "involvedObject": subject,
        "reason": "Trouble", "type": "Warning", "source": {"component": component}});
    ns.try_apply(event).unwrap();
}

fn start(ns: &Namespace, member: &Object, budget: &str) -> Process {
    ns.installgate(&["run", "--manifests", "-", "--budget", budget])
        .start_with_input(member.get().to_string().as_bytes())
}

fn look(ns: &Namespace, member: &Object) -> Output {
    start(ns, member, "0s").wait()
}

#[test]
fn an_address_is_waited_for_only_if_something_could_give_it() {
    let ns = Namespace::new();
    ns.apply(&format!("{{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {{name: {}}}, spec: {{controller: a.test/b}}}}", ns.name));
    let claimed = [
        balancer("finalized", "finalizers: [service.kubernetes.io/load-balancer-cleanup]"),
        balancer("reported", ""),
        balancer("conditioned", ""),
        ingress("classed", &ns.name),
    ];
    let claimed = claimed.map(|manifest| ns.apply(&manifest));
    report(&ns, &claimed[1], "metallb-controller");
    claimed[2].set_condition("Satisfied", "False", "NoPool", "no pool matches");
    let changed = ns.apply("{apiVersion: v1, kind: Service, metadata: {name: changed}, spec: {ports: [{port: 80}]}}");
    let unclaimed = [balancer("plain", ""), ingress("orphan", "no-such-class")].map(|manifest| ns.apply(&manifest));
    report(&ns, &unclaimed[0], "endpoint-slice-controller");

    for mut run in unclaimed.each_ref().map(|member| start(&ns, member, "90s")) {
        assert_contains(
            &run.wait().succeeds(),
            &["with warnings", "has no address, and nothing in the cluster has offered one"],
        );
    }
    for member in &claimed {
        let offer = format!("--except {}/{}", member.get()["kind"].as_str().unwrap(), member.name);
        assert_contains(&look(&ns, member).exits_with(1).stdout, &["no load balancer address yet", &offer]);
    }
    ns.installgate(&["run", "svc/plain", "--budget", "0s"]).run().exits_with(1);

    // Its 15 s count from the change, so a controller that claims it in time is waited for.
    changed.patch(&json!({"spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false}}));
    look(&ns, &changed).exits_with(1);

    ns.lister("blind", "services");
    let user = format!("system:serviceaccount:{}:blind", ns.name);
    let mut blind = ns.installgate(&["run", "--manifests", "-", "--budget", "0s", "--as", &user]);
    assert_contains(
        &blind.run_with_input(unclaimed[0].get().to_string()).exits_with(1).stdout,
        &["Cause (Forbidden)", "events"],
    );
}

#[test]
fn a_webhook_with_no_ca_passes_only_if_it_is_ignored_and_has_no_service() {
    let ns = Namespace::new();
    let webhook = |policy: &str| {
        ns.apply(&format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {0}}},
              webhooks: [{{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: {policy},
                clientConfig: {{service: {{name: istiod, namespace: {0}}}}}}}]}}",
            ns.name
        ))
    };
    look(&ns, &webhook("Fail")).exits_with(1);
    let ignored = webhook("Ignore");
    assert_contains(&look(&ns, &ignored).succeeds(), &["is ignored, as Service/istiod does not exist"]);
    ns.apply("{apiVersion: v1, kind: Service, metadata: {name: istiod}, spec: {ports: [{port: 443}]}}");
    assert_contains(
        &look(&ns, &ignored).exits_with(1).stdout,
        &["has no caBundle yet", "--except ValidatingWebhookConfiguration/"],
    );
}

#[test]
fn knatives_own_certificate_is_waited_for_only_with_tls_on() {
    let ns = Namespace::new();
    Kind::new("networking.internal.knative.dev/v1alpha1", "Certificate").install(&ns.cluster);
    let certificate = |name: &str| {
        ns.apply(&format!("{{apiVersion: networking.internal.knative.dev/v1alpha1, kind: Certificate, metadata: {{name: {name}}}, spec: {{}}}}"))
    };
    let settings = ns.apply(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: config-network}, data: {_example: 'auto-tls: Enabled'}}",
    );
    assert_contains(&look(&ns, &certificate("routing-serving-certs")).succeeds(), &["Knative's TLS is off"]);
    look(&ns, &certificate("other")).exits_with(1);
    settings.patch(&json!({"data": {"system-internal-tls": "Enabled"}}));
    look(&ns, &certificate("routing-serving-certs")).exits_with(1);
}

#[test]
fn calicos_goldmane_is_as_ready_as_its_tigera_status() {
    let ns = Namespace::new();
    for kind in ["Goldmane", "TigeraStatus"] {
        Kind::new("operator.tigera.io/v1", kind).cluster_scoped().install(&ns.cluster);
    }
    let goldmane = ns.apply("{apiVersion: operator.tigera.io/v1, kind: Goldmane, metadata: {name: default}, spec: {}}");
    assert_contains(&look(&ns, &goldmane).exits_with(1).stdout, &["TigeraStatus/goldmane: does not exist"]);
    let status =
        ns.apply("{apiVersion: operator.tigera.io/v1, kind: TigeraStatus, metadata: {name: goldmane}, spec: {}}");
    status.set_condition("Available", "True", "AllObjectsAvailable", "");
    look(&ns, &goldmane).succeeds();
}

#[test]
fn a_pod_that_is_not_restarted_is_waited_for_to_its_end_unless_it_has_a_readiness_probe() {
    let ns = Namespace::new();
    let pods = [("server", "readinessProbe: {tcpSocket: {port: 80}}"), ("task", "")].map(|(name, probe)| {
        ns.apply(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{restartPolicy: Never, containers: [{{name: main, image: a, {probe}}}]}}}}"
        ))
    });
    ns.make_pods_ready("", 2);
    look(&ns, &pods[0]).succeeds();
    assert_contains(&look(&ns, &pods[1]).exits_with(1).stdout, &["still running", "--except Pod/task"]);
}

#[test]
fn a_sealed_vault_waits_and_says_so() {
    let ns = Namespace::new();
    let vault = ns.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: vault}, spec: {updateStrategy: {type: OnDelete},
          selector: {matchLabels: {app: vault}}, template: {metadata: {labels: {app: vault}}, spec: {containers: [
            {name: vault, image: a, readinessProbe: {exec: {command: [/bin/sh, -ec, vault status -tls-skip-verify]}}}]}}}}",
    );
    let (pod, state) = (ns.object("v1", "Pod", "vault-0"), json!({"running": {"startedAt": "2020-01-01T00:00:00Z"}}));
    pod.wait_until("it exists", |_| true);
    let container =
        json!({"name": "vault", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    pod.patch_status(&json!({"phase": "Running", "containerStatuses": [container]}));
    vault.wait_until("it has a status", |it| it["status"]["replicas"] == 1);
    assert_contains(&look(&ns, &vault).exits_with(1).stdout, &["while it is sealed", "--except StatefulSet/vault"]);
}
