//! A platform of HelmReleases under `memberBudget`, and `why` on a crowded namespace.

use std::{
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    chain::time,
    report::{Report, Samples, note},
    stage::{self, Stage},
    support::{Namespace, Platform, Run, Value, items, json, link, text, wait_for, wait_until, wait_within},
    usage::Usage,
};

const WORKLOADS: usize = 500;
const SAMPLES: usize = 9;

fn gate(platform: &Platform, budget: &str) -> Value {
    json!({"links": [{"name": "all", "memberBudget": budget, "waitFor": [platform.target()]}]})
}

pub fn measure(stage: &Stage, report: &mut Report) {
    let [small, large] = [1, 10].map(|scale| {
        let ns = stage.ns.cluster.namespace();
        let platform = Platform::create(&ns, scale);
        let operator = ns.operator().binary(&stage.binary).start();
        let before = Usage::of(operator.id());
        let gate = ns.try_gate("platform", &gate(&platform, "1m")).unwrap();
        gate.wait_for_phase("Waiting");
        let mut largest = 0;
        thread::scope(|scope| {
            scope.spawn(|| platform.play(Duration::from_secs(2), None));
            wait_within(Duration::from_mins(10), "the gate to pass", || {
                let status = gate.status();
                largest = largest.max(status.to_string().len());
                assert_ne!(status["phase"], "Failed");
                (status["phase"] == "Passed").then_some(())
            });
        });
        let (usage, count) = (Usage::of(operator.id()), platform.releases.len());
        let cpu = usage.cpu - before.cpu;
        note(
            &format!("{count} members"),
            format!("{cpu:.2} s of CPU, {:.1} MiB, a status of {largest} bytes at most", usage.peak),
        );
        (cpu, largest)
    });
    report.at_most("platform: CPU, 1,130 members / 113", large.0 / small.0, 12.0);
    report.at_most("platform: KiB of status for 1,130 members", large.1 as f64 / 1024.0, 128.0);

    let ns = stage.ns.cluster.namespace();
    let platform = Platform::create(&ns, 1);
    let _operator = ns.operator().binary(&stage.binary).start();
    let gate = ns.try_gate("platform", &gate(&platform, "20s")).unwrap();
    gate.wait_for_phase("Waiting");
    let began = platform.play(Duration::from_millis(500), Some(50)).unwrap();
    let status = gate.wait_for_phase("Failed");
    let late = Timestamp::now().duration_since(began).as_secs_f64() - 20.0;
    assert_eq!(link(&status, "all")["overdueMember"]["object"], "HelmRelease/part-50");
    report.at_most("platform: seconds past a stuck member's budget", late, 5.0);
}

pub fn measure_why(stage: &Stage, report: &mut Report) {
    let ns = &stage.ns;
    stage::in_parallel(WORKLOADS, |index| drop(ns.deployment(&format!("app-{index}"))));
    let pods = wait_for("the pods", || Some(ns.list("v1", "Pod", "")).filter(|pods| pods.len() == WORKLOADS));
    stage::in_parallel(WORKLOADS, |index| play_kubelet(ns, &pods[index]));
    let is_available = |deployment: &&Value| deployment["status"]["availableReplicas"] == 1;
    wait_until("the rollouts", || {
        ns.list("apps/v1", "Deployment", "").iter().filter(is_available).count() == WORKLOADS - 3
    });

    let look = |_| {
        let began = Instant::now();
        let found = ns.command(&stage.binary, &["why", "-o", "json"]).run().exits_with(1).json();
        let mut reasons: Vec<_> = items(&found["roots"]).iter().map(|root| text(&root["reason"])).collect();
        reasons.sort_unstable();
        assert_eq!(reasons, ["ContainerCrashing", "ImagePullFailed", "OutOfMemory"]);
        began.elapsed()
    };
    let samples: Samples = (0..SAMPLES).map(look).collect();
    note("why, whole process", &samples);
    let kubectl: Samples = (0..SAMPLES).map(|_| time(ns.kubectl(&["get", "all"]))).collect();
    note("kubectl get all", &kubectl);
    report.at_most("why: seconds for 500 workloads with 3 faults", samples.median() / 1000.0, 2.0);
}

fn play_kubelet(ns: &Namespace, pod: &Value) {
    let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let (state, last) = match text(&pod["metadata"]["labels"]["app"]) {
        "app-17" => (backing_off, json!({"terminated": {"exitCode": 1}})),
        "app-250" => (backing_off, json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}})),
        "app-499" => (json!({"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}), json!({})),
        _ => (json!({"running": {"startedAt": "2020-01-01T00:00:00Z"}}), json!({})),
    };
    let is_ready = state["running"].is_object();
    let container = json!({
        "name": "main", "image": "app", "imageID": "", "ready": is_ready, "state": state, "lastState": last,
        "restartCount": u8::from(last["terminated"].is_object()),
    });
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"phase": "Running", "containerStatuses": [container], "conditions": [ready]});
    ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&status);
}
