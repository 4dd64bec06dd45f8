//! `run --helm-release` on a chart that is shaped like an operator's, with real pods.

use crate::{
    causes::namespace,
    support::{Chart, Namespace, Process, Run, assert_contains, link, text, wait_until},
};

/// NS stands for the release's namespace, which keeps its cluster-scoped names apart.
const CRDS: &str = r"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: issuers.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Issuer, plural: issuers}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: monitors.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Monitor, plural: monitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}]
";

const TEMPLATES: &str = r#"
{apiVersion: NS.example.com/v1, kind: Issuer, metadata: {name: ca}}
---
{apiVersion: NS.example.com/v1, kind: Monitor, metadata: {name: web}, spec: {}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
- name: check.NS.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: web, namespace: NS}
    caBundle: "{{ .Values.caBundle }}"
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "NS:leases", namespace: kube-system}, rules: []}
---
{apiVersion: v1, kind: Service, metadata: {name: unused}, spec: {selector: {app: none}, ports: [{port: 80}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: {{ .Values.ttl }}
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "local.test/busybox:1", command: [sh, -c, "{{ .Values.migrate }}"]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "local.test/busybox:1", command: [sh, -c, "{{ .Values.serve }}"]}]
"#;

const VALUES: &str = "{caBundle: Y2E=, ttl: 0, migrate: 'true', serve: exec sleep 1d}";

fn install(settings: &str) -> (Namespace, Process) {
    let ns = namespace();
    let chart = Chart::new(&TEMPLATES.replace("NS", &ns.name)).with("crds/all.yaml", &CRDS.replace("NS", &ns.name));
    chart.with("values.yaml", VALUES).upgrade(&ns, &["--set", settings]).run().succeeds();
    let run = ns.installgate(&["run", "--helm-release", "shop", "-o", "json"]).start();
    (ns, run)
}

fn issue(ns: &Namespace) {
    ns.object(&ns.own_api(), "Issuer", "ca").set_ready(true);
}

#[track_caller]
fn assert_says(run: &mut Process, parts: &[&str]) {
    wait_until(&format!("{parts:?}"), || {
        let (has_ended, said) = (!run.is_running(), run.stderr());
        assert!(!said.contains("passed"), "{said}");
        has_ended || parts.iter().all(|part| said.contains(part))
    });
    assert_contains(&run.stderr(), parts);
}

#[test]
fn a_healthy_release_passes_once_its_custom_resource_is_ready() {
    let (ns, mut run) = install("ttl=0");
    ns.object("batch/v1", "Job", "migrate").wait_until_gone();
    assert_says(&mut run, &["8 of 9 ready; Issuer/ca: has no status yet"]);
    issue(&ns);
    let gate = run.wait().exits_with(0).json();
    assert_eq!(
        text(&link(&gate["status"], "shop")["message"]),
        "Helm release shop: 9 of 9 ready, 1 not checked: Monitor/web"
    );
}

#[test]
fn a_broken_release_names_its_cause() {
    let broken = [
        (
            "serve=echo fatal: no licence; sleep 2; exit 3",
            &["cause ContainerCrashing: Pod/web-", "code 3", "| fatal: no licence"][..],
        ),
        ("ttl=600,migrate=echo no such table; exit 1", &["Job/migrate: Fail", "Pod/migrate-", "| no such table"]),
        ("migrate=sleep 15; exit 1", &["Job/migrate: was deleted after it failed"]),
        ("caBundle=", &["ValidatingWebhookConfiguration/", "has no caBundle yet"]),
    ];
    for ((ns, mut run), parts) in broken.map(|(settings, parts)| (install(settings), parts)) {
        issue(&ns);
        assert_says(&mut run, parts);
    }
    let (ns, mut run) = install("ttl=0");
    ns.object(&ns.own_api(), "Issuer", "ca").set_condition("Ready", "False", "InvalidKey", "the key is too short");
    assert_says(&mut run, &["cause ConditionFailing: Issuer/ca: Ready is False (InvalidKey): the key is too short"]);
}

#[test]
fn a_crash_that_helm_rolls_back_fits_on_a_screen_with_its_log() {
    let ns = namespace();
    let deployment = TEMPLATES.rsplit("---").next().unwrap();
    let healthy = deployment.replace("web", "cache").replace("{{ .Values.serve }}", "exec sleep 1d");
    let probed = deployment.replace(
        "{name: main,",
        "{name: main, readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1},",
    );
    let chart =
        Chart::new(&format!("{probed}---{healthy}")).with("values.yaml", "serve: 'touch /tmp/up; exec sleep 1d'");
    chart.beside(&ns, "", "install shop CHART").run().succeeds();
    let upgrade = |own: &str, flags: &str| {
        let mut command = chart.beside(&ns, own, &format!("upgrade shop CHART {flags}"));
        command.args(["--set", "serve=seq 100; echo no licence $RANDOM; exit 3"]).run().exits_with(1)
    };
    for output in [upgrade("", "--rollback-on-failure --timeout 40s"), upgrade("--rollback --budget 40s", "")] {
        let verdict = output.stdout.split_once("failed at link").unwrap().1;
        assert_contains(verdict, &["Cause (ContainerCrashing): Pod/web-", "| no licence"]);
        let lines = (output.stdout.clone() + &output.stderr).lines().filter(|line| !is_helms(line)).count();
        assert!(lines <= 40 && !output.stdout.contains("Pod/cache-"), "{}{}", output.stdout, output.stderr);
    }
    chart.beside(&ns, "", "uninstall shop").run().succeeds();
    assert_eq!(ns.list("v1", "Pod", "").len(), 0);
}

#[test]
fn a_hook_that_helm_s_wait_holds_back_and_one_that_is_a_pod_are_named() {
    let deployment = TEMPLATES.rsplit("---").next().unwrap();
    let never_ready = deployment.replace("{name: main,", "{name: main, readinessProbe: {tcpSocket: {port: 1}},");
    let hook = r#"
apiVersion: v1
kind: Pod
metadata: {name: seed, annotations: {helm.sh/hook: "{{ .Values.when }}"}}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: "local.test/busybox:1", command: [sh, -c, "echo no database; exec sleep 1d"]}]
"#;
    let earlier = hook.replace("name: seed", "name: first").replace("echo no database; exec sleep 1d", "sleep 8");
    let chart = Chart::new(&format!("{never_ready}---{earlier}---{hook}")).with("values.yaml", VALUES);
    let stuck = [
        ("post-install", &["Pod/web-", "Helm runs the post-install hook Pod first only once"][..]),
        ("pre-install", &["Pod/seed: container main is still running", "| no database"]),
    ];
    for (when, parts) in stuck {
        let ns = namespace();
        let _helm = chart.upgrade(&ns, &["--wait", "--set", &format!("when={when}")]).start();
        assert_says(&mut ns.installgate(&["run", "--helm-release", "shop", "-o", "json"]).start(), parts);
    }
}

/// Such as `STATUS: deployed`.
fn is_helms(line: &str) -> bool {
    line.split_once(':').is_some_and(|(label, _)| label.chars().all(|it| it.is_ascii_uppercase() || it == ' '))
}
