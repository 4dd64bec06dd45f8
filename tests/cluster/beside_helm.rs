//! `run -- helm …` with the real Helm 3 and Helm 4. No kubelet runs the pods, so the tests play them.

use std::{fs, io::Write, process::Command};

use rustix::process::Signal;

use crate::support::{
    Chart, Namespace, Object, Output, Process, Run, Value, assert_contains, holds_for, items, json, text, timestamp,
    wait_for, wait_until,
};

const TEMPLATES: &str = r"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, image: {{ .Values.image | default `a` }} } }
    spec: {containers: [{name: main, image: {{ .Values.image | default `a` }} }]}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {helm.sh/resource-policy: keep}}, stringData: {password: '{{ .Values.password }}'}}
{{- if .Values.broken }}{{ fail `a broken template` }}{{ end }}
{{- if .Values.migrates }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: 'post-install,pre-upgrade'}}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: hook}]}}}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ .Values.hook }}, annotations: {helm.sh/hook: {{ .Values.hook }} } }
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: hook}]}}}
{{- end }}
";
const UPGRADE: &str = "upgrade --install shop CHART --set password=hunter2";

struct Release {
    ns: Namespace,
    chart: Chart,
    /// The flag for Helm's own rollback.
    atomic: &'static str,
}

/// Makes a test for each Helm of a function that takes a release.
macro_rules! with_each_helm {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            use super::{Chart, Namespace, Release, TEMPLATES};

            #[test]
            fn helm_3() {
                super::$story(&Release { ns: Namespace::new(), chart: Chart::new(TEMPLATES).for_helm_3(), atomic: "--atomic" });
            }

            #[test]
            fn helm_4() {
                super::$story(&Release { ns: Namespace::new(), chart: Chart::new(TEMPLATES), atomic: "--rollback-on-failure" });
            }
        }
    )*};
}

with_each_helm!(
    only_the_new_revision_is_judged_and_rolled_back,
    a_first_install_that_fails_is_left_in_place,
    a_template_error_is_helms_own_failure,
    a_blocked_hook_is_named_and_a_budget_cancels_helm,
    a_failed_hook_fails_the_command,
    the_cause_outlives_helms_own_rollback,
    the_cause_outlives_the_uninstall_of_a_first_install,
    a_failed_hook_is_the_cause_after_helms_own_rollback,
    what_the_last_revision_left_is_no_cause_of_the_next,
    another_deploy_while_helm_starts_is_neither_judged_nor_rolled_back,
    orphaned_pods_are_not_waited_for,
    a_signal_reaches_helm_and_nothing_is_rolled_back,
    an_uninstall_ends_when_the_pods_are_gone,
    a_blocked_delete_hook_is_named,
    records_in_config_maps_are_read,
);

impl Release {
    fn command(&self, own: &str, helm: &str) -> Command {
        self.chart.beside(&self.ns, own, helm)
    }

    fn upgrade(&self, own: &str, flags: &str) -> Process {
        self.command(own, &format!("{UPGRADE} {flags}")).start()
    }

    fn install(&self, flags: &str) {
        let mut run = self.upgrade("", flags);
        self.ns.make_pods_ready("image=a", 1);
        assert_contains(&self.end(&mut run, 0).stdout, &["STATUS: deployed", "passed"]);
    }

    fn pod(&self, selector: &str) -> Object {
        let pod = wait_for("the pod", || self.ns.list("v1", "Pod", selector).pop());
        self.ns.object("v1", "Pod", text(&pod["metadata"]["name"]))
    }

    fn fail_to_pull(&self, selector: &str) -> Object {
        let (pod, state) = (self.pod(selector), json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}));
        let container =
            json!({"name": "main", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        pod.patch_status(&json!({"containerStatuses": [container]}));
        pod
    }

    fn exit(&self, selector: &str, code: i32) -> Object {
        let (pod, state) = (self.pod(selector), json!({"terminated": {"exitCode": code}}));
        let container =
            json!({"name": "main", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        pod.patch_status(
            &json!({"phase": if code == 0 { "Succeeded" } else { "Failed" }, "containerStatuses": [container]}),
        );
        pod
    }

    /// Also checks that no Helm is left, and that no value was printed.
    #[track_caller]
    fn end(&self, run: &mut Process, code: i32) -> Output {
        let output = run.wait().exits_with(code);
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut lines = processes.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
        assert_eq!(lines.find(|line| line.contains(self.chart.path())), None);
        assert!(!format!("{}{}", output.stdout, output.stderr).contains("hunter2"));
        output
    }

    /// The status of each revision.
    fn history(&self) -> Vec<String> {
        let history = self.chart.helm(&self.ns, &["history", "shop", "-o", "json"]).run();
        let history: Value = serde_json::from_str(&history.stdout).unwrap_or_default();
        items(&history).iter().map(|revision| text(&revision["status"]).to_owned()).collect()
    }

    /// A failure before this would cancel Helm.
    fn wait_until_deployed(&self, revision: usize) {
        wait_until("Helm to finish", || self.history().get(revision - 1).is_some_and(|it| it == "deployed"));
    }

    fn live_image(&self) -> Value {
        self.ns.object("apps/v1", "Deployment", "web").get()["spec"]["template"]["spec"]["containers"][0]["image"]
            .clone()
    }
}

fn only_the_new_revision_is_judged_and_rolled_back(release: &Release) {
    release.install("");
    let folder = tempfile::tempdir().unwrap();
    let [junit, summary] = ["junit.xml", "summary.md"].map(|name| folder.path().join(name));
    let own =
        format!("--rollback --fail-on-cause 1s -o json --junit {} --summary {}", junit.display(), summary.display());
    let mut run = release.upgrade(&own, "--set image=b");
    release.wait_until_deployed(2);
    let pod = release.fail_to_pull("image=b");
    let output = release.end(&mut run, 1);
    let status = &output.json()["status"];
    assert_eq!(
        (&status["cause"]["reason"], text(&status["cause"]["object"])),
        (&json!("ImagePullFailed"), &*format!("Pod/{}", pod.name))
    );
    assert_contains(&output.stderr, &["1 new pod is not available yet", "Rolled back to revision 1."]);
    assert_eq!(
        (release.history(), release.live_image()),
        (["superseded", "superseded", "deployed"].map(String::from).into(), json!("a"))
    );
    for report in [junit, summary].map(|path| fs::read_to_string(path).unwrap()) {
        assert!(report.contains("ImagePullFailed") && !report.contains("hunter2"), "{report}");
    }

    let mut run = release.upgrade("--rollback", "--set image=c --wait");
    release.ns.make_pods_ready("image=c", 1);
    release.end(&mut run, 0);
    let mut run = release.command("", "rollback shop 3").start();
    release.ns.make_pods_ready("image=a", 1);
    assert_contains(&release.end(&mut run, 0).stdout, &["revision 5 is a rollback"]);
}

fn a_first_install_that_fails_is_left_in_place(release: &Release) {
    let mut run = release.command("--rollback --fail-on-cause 1s", "install shop CHART").start();
    release.wait_until_deployed(1);
    release.fail_to_pull("image=a");
    let output = release.end(&mut run, 1);
    assert_contains(&(output.stdout + &output.stderr), &["Cause (ImagePullFailed)", "no revision was deployed before"]);
    assert_eq!(release.history(), ["deployed"]);
}

fn a_template_error_is_helms_own_failure(release: &Release) {
    release.install("");
    let output = release.end(&mut release.upgrade("--rollback", "--set broken=true"), 1);
    assert_contains(&output.stderr, &["a broken template", "Helm made no revision", "Helm failed with exit code 1"]);
    assert_eq!((&*output.stdout, release.history()), ("", vec!["deployed".to_owned()]));
}

fn a_blocked_hook_is_named_and_a_budget_cancels_helm(release: &Release) {
    release.install("");
    let mut run = release.upgrade("--rollback --fail-on-cause 2s", "--set hook=pre-upgrade --timeout 1h");
    let pod = release.fail_to_pull("job-name=pre-upgrade");
    let output = release.end(&mut run, 1);
    assert_contains(&output.stdout, &[&format!("Cause (ImagePullFailed): Pod/{}", pod.name)]);
    assert_contains(&output.stderr, &["Rolled back to revision 1.", "Helm was cancelled"]);
    assert_eq!(release.history(), ["superseded", "failed", "deployed"]);

    let output = release.end(&mut release.upgrade("--budget 10s", "--set hook=post-upgrade --timeout 1h"), 1);
    assert_contains(&output.stdout, &["BudgetExceeded", "Job/post-upgrade"]);
    assert_eq!(release.history()[3], "failed");
}

fn a_failed_hook_fails_the_command(release: &Release) {
    release.install("");
    let mut run = release.upgrade("-o json", "--set hook=pre-upgrade --timeout 1h");
    let pod = release.exit("job-name=pre-upgrade", 3);
    let status = &release.end(&mut run, 1).json()["status"];
    assert_eq!(status["phase"], "Failed");
    assert_contains(text(&status["cause"]["message"]), &[&pod.name, "code 3"]);
    assert_eq!(release.history(), ["deployed", "failed"]);
}

fn the_cause_outlives_helms_own_rollback(release: &Release) {
    release.install("");
    let mut run = release.upgrade("--rollback", &format!("--set image=b --timeout 20s {}", release.atomic));
    let pod = release.fail_to_pull("image=b");
    let output = release.end(&mut run, 1);
    assert_contains(&output.stdout, &[&format!("Cause (ImagePullFailed): Pod/{}", pod.name)]);
    assert_contains(&output.stderr, &["Not rolled back, as revision 2 has already been replaced."]);
    assert_eq!((release.history().len(), release.live_image()), (3, json!("a")));
}

fn a_failed_hook_is_the_cause_after_helms_own_rollback(release: &Release) {
    release.install("");
    let mut run = release.upgrade("", &format!("--set hook=post-upgrade --timeout 1h {}", release.atomic));
    run.wait_for_output("Job/post-upgrade");
    let pod = release.exit("job-name=post-upgrade", 3);
    assert_contains(&release.end(&mut run, 1).stdout, &[&format!("Cause (ContainerCrashing): Pod/{}", pod.name)]);
}

fn what_the_last_revision_left_is_no_cause_of_the_next(release: &Release) {
    release.install("");
    let mut run = release.upgrade("", "--set image=b,hook=post-upgrade");
    release.fail_to_pull("image=b");
    release.exit("job-name=post-upgrade", 3);
    release.end(&mut run, 1);
    // Times are stored in whole seconds.
    let old_hook = release.ns.object("batch/v1", "Job", "post-upgrade").get();
    wait_until("the next second", || {
        jiff::Timestamp::now().as_second() > timestamp(&old_hook["metadata"]["creationTimestamp"]).as_second()
    });

    let mut run = release.upgrade("--fail-on-cause 5s", "--set image=c,hook=post-upgrade,migrates=true");
    run.wait_for_output("Job/migrate");
    holds_for(12, "it waits for the hook", || run.is_running());
    assert!(!run.stdout().contains("cause"), "{}", run.stdout());
    release.exit("job-name=migrate", 0);
    release.ns.make_pods_ready("image=c", 1);
    let hook = release.ns.object("batch/v1", "Job", "post-upgrade");
    let hook = hook.wait_until("it is replaced", |it| it["metadata"]["uid"] != old_hook["metadata"]["uid"]);
    release.exit(&format!("controller-uid={}", text(&hook["metadata"]["uid"])), 0);
    release.end(&mut run, 0);
}

fn another_deploy_while_helm_starts_is_neither_judged_nor_rolled_back(release: &Release) {
    release.install("");
    let folder = tempfile::tempdir().unwrap();
    let values = folder.path().join("values");
    Command::new("mkfifo").arg(&values).run().succeeds();
    for (theirs, ours, code) in [("--set=hook=pre-upgrade", "[bad", 1), ("--set=image=a", "image: a", 0)] {
        let mut run = release.upgrade("--rollback", &format!("-f {}", values.display()));
        // It opens once Helm reads it.
        let mut pipe = fs::File::options().write(true).open(&values).unwrap();
        release.chart.upgrade(&release.ns, &[theirs, "--timeout=2s"]).run();
        holds_for(15, "Helm waits for its values", || run.is_running());
        pipe.write_all(ours.as_bytes()).unwrap();
        drop(pipe);
        assert!(!release.end(&mut run, code).stderr.contains("Rolled back"));
    }
    assert_eq!(release.history(), ["superseded", "failed", "superseded", "deployed"]);
}

fn orphaned_pods_are_not_waited_for(release: &Release) {
    release.install("");
    release.end(&mut release.command("", "uninstall shop --cascade orphan").start(), 0);
    assert_eq!(release.ns.list("v1", "Pod", "").len(), 1);
}

fn the_cause_outlives_the_uninstall_of_a_first_install(release: &Release) {
    let mut run = release.upgrade("", &format!("--timeout 20s {}", release.atomic));
    let pod = release.fail_to_pull("image=a");
    assert_contains(&release.end(&mut run, 1).stdout, &[&format!("Cause (ImagePullFailed): Pod/{}", pod.name)]);
    assert_eq!(release.history(), [""; 0]);
}

fn a_signal_reaches_helm_and_nothing_is_rolled_back(release: &Release) {
    release.install("");
    let mut run = release.upgrade("--rollback", "--set image=b --wait --timeout 1h");
    release.fail_to_pull("image=b");
    run.wait_for_output("cause ImagePullFailed");
    run.signal(Signal::INT);
    assert_contains(&release.end(&mut run, 130).stdout, &["has been cancelled", "Cause (ImagePullFailed)"]);
    assert_eq!(release.history(), ["deployed", "failed"]);
}

fn an_uninstall_ends_when_the_pods_are_gone(release: &Release) {
    release.install("");
    release.ns.deployment("other");
    let pod = release.pod("image=a");
    pod.patch(&json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    let mut run = release.command("", "uninstall shop").start();
    run.wait_for_output("waiting up to 5m");
    run.wait_for_output("held by finalizers example.com/slow");
    assert!(run.is_running());
    pod.patch(&json!({"metadata": {"finalizers": null}}));
    release.end(&mut run, 0);
    assert!(pod.try_get().is_none() && release.ns.object("v1", "Secret", "login").try_get().is_some());

    assert_contains(&release.end(&mut release.command("", "uninstall shop").start(), 1).stderr, &["not found"]);
    release.end(&mut release.command("", "uninstall shop --ignore-not-found").start(), 0);
}

fn a_blocked_delete_hook_is_named(release: &Release) {
    release.install("--set hook=pre-delete");
    let mut run = release.command("", "uninstall shop --timeout 20s").start();
    let pod = release.fail_to_pull("job-name=pre-delete");
    assert_contains(&release.end(&mut run, 1).stdout, &[&format!("Cause (ImagePullFailed): Pod/{}", pod.name)]);
}

fn records_in_config_maps_are_read(release: &Release) {
    let mut run = release.command("", UPGRADE).env("HELM_DRIVER", "configmap").start();
    release.ns.make_pods_ready("image=a", 1);
    release.end(&mut run, 0);
    let printed = release
        .ns
        .installgate(&["run", "--helm-release", "shop", "--print-gate", "-o", "json"])
        .env("HELM_DRIVER", "configmap")
        .run();
    let _operator = release.ns.operator().start();
    let gate = release.ns.try_gate("stored", &printed.json()["spec"]).unwrap();
    assert_contains(&gate.wait_for_phase("Passed").to_string(), &["2 of 2 ready"]);
    assert_contains(
        &release.command("", UPGRADE).env("HELM_DRIVER", "sql").run().exits_with(2).stderr,
        &["HELM_DRIVER is sql"],
    );
}

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

#[test]
fn the_place_is_the_one_that_helm_uses() {
    let (ns, other, chart) = (Namespace::new(), Namespace::new(), Chart::new(SETTINGS));
    let namespace_of = |command: &mut Command| command.run().exits_with(0).json()["metadata"]["namespace"].clone();
    let flags = [format!("-n {}", other.name), format!("--kubeconfig={}", other.kubeconfig().display())];
    for flag in flags {
        assert_eq!(namespace_of(&mut chart.beside(&ns, "-o json", &format!("{UPGRADE} {flag}"))), other.name);
    }
    assert_eq!(namespace_of(chart.beside(&ns, "-o json", UPGRADE).env("HELM_NAMESPACE", &other.name)), other.name);
    let new = format!("{}-new", ns.name);
    let mut creating = chart.beside(&ns, "-o json", &format!("{UPGRADE} -n {new} --create-namespace"));
    assert_eq!(namespace_of(creating.env("HELM_NAMESPACE", &other.name)), new);

    let refused = chart.beside(&ns, &format!("-n {}", other.name), UPGRADE).run().exits_with(2);
    assert_contains(&refused.stderr, &[&format!("Helm would use namespace {}", ns.name)]);
    assert_contains(
        &chart.beside(&ns, "", &format!("{UPGRADE} --dry-run")).run().exits_with(0).stderr,
        &["nothing was waited for"],
    );
    assert!(ns.object("v1", "ConfigMap", "settings").try_get().is_none());
}

#[test]
fn later_links_follow_the_release_and_their_failure_rolls_it_back() {
    let (ns, chart) = (Namespace::new(), Chart::new(SETTINGS));
    chart.beside(&ns, "--then cm/settings", UPGRADE).run().succeeds();
    let failed = chart.beside(&ns, "--rollback --budget 1m --then job/smoke --budget 1s", UPGRADE).run().exits_with(1);
    assert_contains(&(failed.stdout + &failed.stderr), &["failed at link smoke", "Rolled back to revision 1."]);
}

#[test]
fn a_wrapper_keeps_its_exit_code_and_passes_only_on_a_new_revision() {
    use std::os::unix::fs::PermissionsExt;
    let (ns, chart, folder) = (Namespace::new(), Chart::new(SETTINGS), tempfile::tempdir().unwrap());
    chart.upgrade(&ns, &[]).run().succeeds();
    for (index, (script, code, said)) in [
        ("exit 7", 7, "Helm failed with exit code 7"),
        ("helm \"$@\"; exit 7", 7, "Helm failed with exit code 7"),
        ("exit 0", 1, "Helm made no revision of release shop"),
    ]
    .into_iter()
    .enumerate()
    {
        // Written by another process, so that no thread of this one holds it open while it is run.
        let wrapper = folder.path().join(index.to_string());
        Command::new("tee").arg(&wrapper).run_with_input(format!("#!/bin/sh\n{script}\n")).succeeds();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        let words = [
            "run",
            "--rollback",
            "--fail-after",
            "0s",
            "--",
            wrapper.to_str().unwrap(),
            "upgrade",
            "shop",
            chart.path(),
        ];
        let output = ns.installgate(&words).run().exits_with(code);
        assert!(output.stderr.contains(said) && !output.stderr.contains("Rolled back"), "{}", output.stderr);
    }
}

#[test]
fn a_revision_that_is_replaced_before_it_passes_fails_and_is_not_rolled_back() {
    let release = Release { ns: Namespace::new(), chart: Chart::new(TEMPLATES), atomic: "" };
    release.install("");
    let mut run = release.upgrade("--rollback --fail-after 0s", "--set image=b");
    run.wait_for_output("waiting up to");
    release.chart.upgrade(&release.ns, &["--set=image=a"]).run().succeeds();
    let output = release.end(&mut run, 1);
    assert_contains(&(output.stdout + &output.stderr), &["revision 2 was replaced by revision 3", "Not rolled back"]);
}

#[test]
fn an_uninstall_that_is_tried_again_still_waits_for_what_is_left() {
    let (ns, chart) = (Namespace::new(), Chart::new(SETTINGS).for_helm_3());
    chart.upgrade(&ns, &[]).run().succeeds();
    ns.object("v1", "ConfigMap", "settings").patch(&json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    for flag in ["--keep-history", "--ignore-not-found"] {
        let output = chart.beside(&ns, "--budget 1s", &format!("uninstall shop {flag}")).run().exits_with(1);
        assert_contains(&output.stdout, &["Cause (FinalizerPending): ConfigMap/settings"]);
    }
}

#[test]
fn an_uninstall_that_leaves_nothing_has_a_result() {
    let (ns, chart) = (Namespace::new(), Chart::new(SETTINGS));
    chart.upgrade(&ns, &[]).run().succeeds();
    let output = chart.beside(&ns, "-o json", "uninstall shop").run().exits_with(0);
    assert_eq!(output.json()["status"]["phase"], "Passed");
}

#[test]
fn timings_are_checked_against_helms_timeout_before_helm_runs() {
    let (ns, chart) = (Namespace::new(), Chart::new(SETTINGS));
    let upgrade = |own, timeout| chart.beside(&ns, own, &format!("upgrade --install shop CHART --timeout {timeout}"));
    assert_contains(&upgrade("--stable-for 2m", "90s").run().exits_with(2).stderr, &["stableFor must be less"]);
    assert!(ns.object("v1", "ConfigMap", "settings").try_get().is_none());
    upgrade("--stable-for 6m", "20m").start().wait_for_output("waiting up to 20m");
}
