//! The image, built from the checkout, as real pods.

use std::{env, fs, process::Command, sync::LazyLock};

use crate::support::{Build, Cluster, Kind, Namespace, Run, Value, assert_contains, items, json, text, wait_for, yaml};

const IMAGE: &str = concat!("localhost/installgate:", env!("CARGO_PKG_VERSION"));

/// Built once, and imported into the node. The archive is not compressed.
static IMAGE_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (settings, archive) = (folder.path().join("storage.conf"), folder.path().join("image.tar"));
    let path = folder.path().display();
    fs::write(&settings, format!("[storage]\ndriver = 'vfs'\ngraphroot = '{path}/graph'\nrunroot = '{path}/run'"))
        .unwrap();
    let run = |program: &str, arguments: &[&str]| {
        Command::new(program).env("CONTAINERS_STORAGE_CONF", &settings).args(arguments).builds();
    };
    let profile = format!("BUILD_PROFILE={}", env::var("BUILD_PROFILE").unwrap_or("dev".into()));
    run("make", &["image", "ENGINE=buildah", "COMPILE=host", &profile, &format!("IMAGE={IMAGE}")]);
    run("buildah", &["push", IMAGE, &format!("docker-archive:{}:{IMAGE}", archive.display())]);
    Cluster::with_node().import_image(&archive);
    archive.metadata().unwrap().len()
});

fn namespace_at(security_level: &str) -> Namespace {
    LazyLock::force(&IMAGE_BYTES);
    let ns = Cluster::with_node().namespace();
    let label = format!("pod-security.kubernetes.io/enforce={security_level}");
    ns.kubectl(&["label", "namespace", &ns.name, &label]).run().succeeds();
    ns
}

/// The cluster already has the CRD and other tests' gates, so the release is a shard.
fn install_chart(ns: &Namespace, options: &[&str]) {
    let shard = format!("--set-literal=watchLabelSelector={}", ns.shard());
    let arguments = ["upgrade", "--install", &ns.name, "deploy/chart", "--wait", &shard];
    ns.helm(&arguments).arg("--set=crds.install=false,userRoles.install=false").args(options).run().succeeds();
}

/// The pod that holds the Lease in a namespace.
fn leader(ns: &Namespace, namespace: &str) -> Value {
    let list = |kind: &str| ns.kubectl(&["get", kind, "--namespace", namespace, "--output=json"]).run().json();
    wait_for("a pod to lead", || {
        let leases = list("leases");
        let leads = |pod: &&Value| {
            let holds = |lease: &Value| text(&lease["spec"]["holderIdentity"]).contains(text(&pod["metadata"]["name"]));
            items(&leases["items"]).iter().any(holds)
        };
        items(&list("pods")["items"]).iter().find(leads).cloned()
    })
}

/// Its expressions need a worker process, which must start in an image that has no other file.
fn passes_a_gate(ns: &Namespace) {
    let gate = ns.gate(
        "settings",
        r#"
        links:
        - name: settings
          waitFor:
          - {apiVersion: v1, kind: ConfigMap, name: settings, cel: data.mode == 'on', lua: 'return {status = "Healthy"}'}
        "#,
    );
    gate.wait_for_phase("Waiting");
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: 'on'}}");
    gate.wait_for_phase("Passed");
    gate.wait_for_event("GatePassed");
}

#[test]
#[ignore = "needs BUILD_PROFILE=dist, which .ci/run gives it"]
fn the_image_is_at_most_25_mb() {
    println!("the image has {} bytes", *IMAGE_BYTES);
    assert!(*IMAGE_BYTES <= 25_000_000);
}

#[test]
fn the_kustomization_leads_and_passes_a_gate() {
    const SYSTEM: &str = "installgate-system";
    let ns = namespace_at("restricted");
    let labels = &ns.object("v1", "Namespace", SYSTEM).get()["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "restricted");

    // The cluster was set up from deploy/ and scaled to zero. The selector leaves other tests' gates alone.
    let shard = format!("--watch-label-selector={}", ns.shard());
    let patch = json!([
        {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": shard},
        {"op": "replace", "path": "/spec/replicas", "value": 2},
    ]);
    let deployment = ["deployment/installgate", "--namespace", SYSTEM];
    ns.kubectl(&["patch", "--type=json", "--patch", &patch.to_string()]).args(deployment).run().succeeds();
    ns.kubectl(&["rollout", "status"]).args(deployment).run().succeeds();

    let pod = leader(&ns, SYSTEM);
    assert_eq!(pod["spec"]["containers"][0]["image"], IMAGE);
    // The manifests name no user, so this is the image's.
    let container = text(&pod["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://");
    let spec = ns.command("ctr", &["containers", "info", "--spec", container]).run().json();
    assert_eq!(spec["process"]["user"]["uid"], 65532);
    passes_a_gate(&ns);
}

#[test]
fn the_chart_leads_passes_a_gate_and_uses_health_scripts() {
    let ns = namespace_at("restricted");
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, "return {status = 'Healthy'}").unwrap();
    install_chart(&ns, &[&format!(r"--set-file=healthScripts.example\.com/Widget={}", script.path().display())]);
    leader(&ns, &ns.name);
    passes_a_gate(&ns);

    ns.widget("not-ready");
    ns.gate("scripted", "links: [{name: a, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: not-ready}]}]")
        .wait_for_phase("Passed");
}

#[test]
fn the_chart_runs_and_upgrades_on_the_host_network() {
    let ns = namespace_at("privileged");
    let kubeconfig = yaml(&fs::read_to_string(ns.kubeconfig()).unwrap());
    let server: http::Uri = text(&kubeconfig["clusters"][0]["cluster"]["server"]).parse().unwrap();
    let address = format!("--set=apiServer.host={},apiServer.port={}", server.host().unwrap(), server.port().unwrap());
    let values = "--values=deploy/examples/before-cni.values.yaml";
    install_chart(&ns, &[values, &address]);
    install_chart(&ns, &[values, &address, "--set=log.format=json"]);

    passes_a_gate(&ns);
    let pod = leader(&ns, &ns.name);
    assert_eq!(pod["status"]["podIP"], pod["status"]["hostIP"]);
}

#[test]
fn a_rollout_hangs_helm_wait_and_installs_by_the_hook_recipe() {
    let ns = namespace_at("restricted");
    let _operator = ns.operator().start();
    Kind::new("argoproj.io/v1alpha1", "Rollout").install(&ns.cluster);
    let (gate, rollout) = (ns.gate_named("web"), ns.object("argoproj.io/v1alpha1", "Rollout", "web"));
    let helm =
        |options: &[&str]| ns.helm(&["upgrade", "--install", "web", "deploy/examples/helm-hook"]).args(options).start();

    let mut install = helm(&["--wait=legacy"]);
    let job = ns.object("batch/v1", "Job", "web-wait");
    job.wait_until("its pod runs", |job| job["status"]["ready"] == 1);
    ns.kubectl(&["label", "installgate/web", &ns.shard()]).run().succeeds();
    gate.wait_for_phase("Waiting");
    assert!(install.is_running());
    // What Argo's controller writes, the generation as a string included.
    rollout.patch_status(&json!({
        "observedGeneration": "1", "phase": "Healthy", "currentPodHash": "abc", "stableRS": "abc",
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [{"type": "Available", "status": "True"}, {"type": "Healthy", "status": "True"}],
    }));
    install.wait().succeeds();
    assert_eq!(gate.status()["phase"], "Passed");

    let error = helm(&["--wait", "--timeout=5s"]).wait().fails();
    assert_contains(&error, &["Rollout", "Unknown", "deadline exceeded"]);
    assert_eq!(gate.wait_for_phase("Passed")["sourceRevision"], "2");

    let failed = helm(&["--wait=legacy", "--set=image=example.com/web:broken,budget=1s"]).wait().exits_with(1);
    assert_contains(&(failed.stdout + &failed.stderr), &["web-wait", "Rollout/web"]);
}
