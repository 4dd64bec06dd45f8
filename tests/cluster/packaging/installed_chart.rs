//! What the chart's values do in a cluster.

use crate::support::{
    Chart, Cluster, Kind, Namespace, Run, Value, assert_contains, items, json, link, text, wait_until, yaml,
};

/// As it was released.
const OLDER_CHART: &str = "tests/cluster/packaging/installgate-0.2.0.tgz";
const EXTRAS: &str = "--set=podDisruptionBudget.install=true,networkPolicy.install=true,service.install=true,\
                      dashboard.install=true";

fn install(ns: &Namespace, release: &str, values: &str) {
    let arguments = ["upgrade", "--install", release, "deploy/chart", "--values=-"];
    ns.helm(&arguments).run_with_input(yaml(values).to_string()).succeeds();
}

#[test]
fn a_release_of_the_older_chart_is_upgraded() {
    let cluster = Cluster::bare();
    let ns = cluster.namespace();
    let deployment = ns.object("apps/v1", "Deployment", "installgate");
    for chart in [Chart::new("").for_helm_3(), Chart::new("")] {
        let helm = |arguments: &[&str]| chart.helm(&ns, arguments).run().succeeds();
        for (flag, replicas, listen) in [("--reuse-values", 3, "0.0.0.0:8080"), ("--reset-values", 2, ":8080")] {
            helm(&["install", "installgate", OLDER_CHART, "--set=replicas=3"]);
            let before = deployment.get()["spec"]["template"]["spec"].take();
            helm(&["upgrade", "installgate", "deploy/chart", flag]);

            let after = deployment.get();
            assert_eq!(after["spec"]["replicas"], replicas);
            assert_eq!(after["metadata"]["labels"]["app.kubernetes.io/version"], env!("CARGO_PKG_VERSION"));
            let mut expected = before;
            expected["containers"][0]["args"][2] = format!("--listen={listen}").into();
            expected["containers"][0]["image"] = concat!("localhost/installgate:", env!("CARGO_PKG_VERSION")).into();
            assert_eq!(after["spec"]["template"]["spec"], expected);

            helm(&["upgrade", "installgate", "deploy/chart", "--reuse-values", EXTRAS]);
            ns.kubectl(&["get", "pdb,networkpolicy,service", "installgate"]).run().succeeds();
            helm(&["uninstall", "installgate"]);
            // So that the next round starts from the older CRD too.
            ns.kubectl(&["delete", "crd", "installgates.installgate.io"]).run().succeeds();
        }
    }
}

#[test]
fn the_optional_objects_select_the_pods_and_a_drain_takes_one_replica_at_a_time() {
    let ns = Namespace::new();
    Kind::new("monitoring.coreos.com/v1", "ServiceMonitor").install(&ns.cluster);
    let name = format!("{}-installgate", ns.name);
    let values = |replicas: usize| {
        format!(
            "
            replicas: {replicas}
            crds: {{install: false}}
            userRoles: {{install: false}}
            platformRole: {{install: false}}
            fluxPolicy: {{install: false}}
            listen: {{port: 9000}}
            podDisruptionBudget: {{install: true}}
            serviceMonitor: {{install: true, labels: {{release: monitoring}}}}
            networkPolicy: {{install: true, from: [{{podSelector: {{matchLabels: {{app: prometheus}}}}}}]}}
            "
        )
    };
    let get = |api_version, kind| ns.object(api_version, kind, &name).get();
    let selected = |kind: &str, labels: &Value| {
        let pairs = labels.as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", text(value)));
        ns.list("v1", kind, &pairs.collect::<Vec<_>>().join(","))
    };
    let ready = |replicas: usize| {
        install(&ns, &ns.name, &values(replicas));
        ns.make_pods_ready("app.kubernetes.io/name=installgate", replicas);
        wait_until("the budget to count the pods", || {
            let status = &get("policy/v1", "PodDisruptionBudget")["status"];
            status["expectedPods"] == replicas && status["currentHealthy"] == replicas
        });
        selected("Pod", &get("v1", "Service")["spec"]["selector"])
    };
    let evict = |pod: &Value, query: &str| {
        let pod = text(&pod["metadata"]["name"]);
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction{query}", ns.name);
        ns.kubectl(&["create", "--raw", &path, "-f", "-"]).run_with_input(eviction.to_string())
    };

    evict(&ready(1)[0], "?dryRun=All").succeeds();
    let pods = ready(2);

    let policy = get("networking.k8s.io/v1", "NetworkPolicy")["spec"].take();
    assert_eq!(selected("Pod", &policy["podSelector"]["matchLabels"]).len(), 2);
    assert_eq!(policy["policyTypes"], json!(["Ingress"]));
    let rule = "[{ports: [{protocol: TCP, port: 9000}], from: [{podSelector: {matchLabels: {app: prometheus}}}]}]";
    assert_eq!(policy["ingress"], yaml(rule));

    let monitor = get("monitoring.coreos.com/v1", "ServiceMonitor");
    assert_eq!(monitor["metadata"]["labels"]["release"], "monitoring");
    let port = selected("Service", &monitor["spec"]["selector"]["matchLabels"])[0]["spec"]["ports"][0].take();
    assert_eq!(monitor["spec"]["endpoints"], json!([{"port": port["name"], "honorLabels": true}]));
    assert_eq!(port["targetPort"], pods[0]["spec"]["containers"][0]["ports"][0]["name"]);

    evict(&pods[0], "").succeeds();
    assert_contains(&evict(&pods[1], "").fails(), &["disruption budget"]);
    ns.helm(&["uninstall", &ns.name]).run().succeeds();
}

#[test]
fn under_a_narrow_role_gates_pass_and_say_what_the_operator_lacks() {
    let cluster = Cluster::bare();
    // The account that the tests' operators run as. The release has another name, and does not create it.
    let system = Namespace::named(&cluster, "installgate-system");
    system.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: installgate}}");
    let narrow_to = |more: &str| {
        let read = format!("[{{apiGroups: [apps], resources: [deployments, replicasets]}}, {more}]");
        let account = "{create: false, name: installgate}";
        install(&system, "narrow", &format!("{{serviceAccount: {account}, rbac: {{narrow: true, read: {read}}}}}"));
    };
    narrow_to("{apiGroups: [example.com], resources: ['*']}");
    let accounts = system.list("v1", "ServiceAccount", "app.kubernetes.io/name=installgate");
    assert_eq!(accounts, [Value::Null; 0]);
    Kind::new("example.com/v1", "Gadget").install(&cluster);

    let ns = cluster.namespace();
    wait_until("gates to be served", || ns.kubectl(&["get", "installgates"]).run().code == Some(0));
    let operator = ns.operator().trusting(&[]).args(&["--leader-elect"]).start();
    let waiting_for = |target: &str| format!("links: [{{name: a, budget: 10m, waitFor: [{target}]}}]");

    let web = ns.gate("web", &waiting_for("{apiVersion: apps/v1, kind: Deployment, name: web}"));
    web.wait_for_phase("Waiting");
    ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    let status = web.wait_for_phase("Passed");
    assert!(!status.to_string().contains("forbidden"), "{status}");
    web.wait_for_event("GatePassed");

    ns.kubectl(&["create", "role", "gadgets", "--verb=list", "--resource=gadgets"]).run().succeeds();
    let account = format!("--serviceaccount={}:default", ns.name);
    ns.kubectl(&["create", "rolebinding", "gadgets", "--role=gadgets", &account]).run().succeeds();
    let target = "{apiVersion: example.com/v1, kind: Gadget, name: a, cel: has(metadata.uid)}";
    let gadget = ns.gate("gadget", &format!("serviceAccountName: default\n{}", waiting_for(target)));
    ns.apply("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}}");
    gadget.wait_for_phase("Passed");
    assert!(operator.metric("installgate_api_requests_total", &["code=\"403\""]) < 0.5, "{}", operator.log());

    ns.apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}");
    let served = ns.gate("served", &waiting_for("{apiVersion: v1, kind: Service, name: web, state: Serving}"));
    served.wait_for_message("a", "has no ready endpoint");
    ns.apply(
        "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
          metadata: {name: web, labels: {kubernetes.io/service-name: web}},
          ports: [{port: 80}], endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}}]}",
    );
    served.wait_for_phase("Passed");

    ns.deployment("stuck");
    let stuck = ns.gate(
        "stuck",
        "links: [{name: a, budget: 2s, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: stuck}]}]",
    );
    let evidence = stuck.wait_for_evidence();
    assert!(["pods", "events"].iter().all(|part| !items(&evidence[part]).is_empty()), "{evidence}");

    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    let settings = ns.gate("settings", &waiting_for("{apiVersion: v1, kind: ConfigMap, name: settings}"));
    let status = settings.wait_for_message("a", "forbidden to list configmaps");
    assert_contains(text(&link(&status, "a")["message"]), &["system:serviceaccount:installgate-system:installgate"]);
    narrow_to("{apiGroups: [''], resources: [configmaps]}");
    settings.wait_for_phase("Passed");

    let as_operator = "--as=system:serviceaccount:installgate-system:installgate";
    assert_contains(&ns.kubectl(&["get", "secrets", as_operator]).run().fails(), &["Forbidden"]);
}
