//! A new version of a target starts a new run, and nothing else does.

use jiff::Timestamp;

use crate::{
    jobs::{create_job, end_pod},
    support::{
        Chart, Event, Gate, Namespace, Object, Proxy, Request, Run, assert_contains, condition, holds_for, items, json,
        link, seconds_between, text, timestamp, wait_for, wait_until,
    },
};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, name: web}";

fn change_spec(object: &Object, version: u64) {
    object.patch(&json!({"spec": {"version": version}}));
}

fn ready_widget(ns: &Namespace, name: &str) -> Object {
    let widget = ns.widget(name);
    widget.set_ready(true);
    widget
}

fn roll_out(web: &Object, version: &str) {
    web.patch(&json!({"spec": {"template": {"metadata": {"labels": {"version": version}}}}}));
}

#[track_caller]
fn trigger_of(gate: &Gate, run: u64) -> String {
    text(&gate.wait_for_run(run, "Waiting")["trigger"]).to_owned()
}

#[test]
fn a_second_deploy_is_judged_by_a_second_run() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let (web, gate) = (ns.deployment("web"), ns.gate_on("web", "1h", WEB));
    ns.make_pods_ready("app=web", 1);
    assert!(gate.wait_for_run(1, "Passed")["trigger"].is_null());

    roll_out(&web, "2");
    let status = gate.wait_for_run(2, "Waiting");
    assert_eq!(status["trigger"], "Deployment/web has a new pod template");
    assert_eq!(condition(&status, "Ready")["status"], "Unknown");
    assert_eq!(status["history"][0]["outcome"], "Passed");
    assert_contains(&ns.installgate(&["status", "web"]).run().stdout, &["has a new pod template"]);

    ns.make_pods_ready("version=2", 1);
    gate.wait_for_run(2, "Passed");
    let says_why = |it: &Event| it.reason == "RunStarted" && it.note.contains("new pod template");
    wait_until("an Event to say why", || gate.events().iter().any(says_why));
}

#[test]
fn scaling_a_crash_a_label_and_a_deletion_are_not_written() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let operator = ns.operator().through(&proxy).start();
    let (web, widget) = (ns.deployment("web"), ready_widget(&ns, "a"));
    ns.make_pods_ready("app=web", 1);
    let gate = ns.gate_on("web", "1h", &format!("{WEB}, {{apiVersion: example.com/v1, kind: Widget, all: true}}"));
    gate.wait_for_run(1, "Passed");
    wait_until("both are watched", || operator.metric("installgate_watched_targets", &[]) > 1.5);
    let writes = proxy.count(Request::is_status_write);

    web.patch(&json!({"metadata": {"labels": {"team": "shop"}}, "spec": {"replicas": 3}}));
    widget.set_ready(false);
    widget.delete();
    holds_for(3, "nothing is written", || proxy.count(Request::is_status_write) == writes);

    // It was watching all along.
    ns.widget("b");
    assert_eq!(trigger_of(&gate, 2), "Widget/b has joined the set");
}

#[test]
fn a_gate_that_runs_once_watches_nothing() {
    let ns = Namespace::new();
    let operator = ns.operator().start();
    let widget = ready_widget(&ns, "a");
    let gate = ns.gate(
        "once",
        "{rerun: Never, links: [{name: a, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: a}]}]}",
    );
    gate.wait_for_run(1, "Passed");

    change_spec(&widget, 2);
    gate.stays("Passed", 3);
    assert!(operator.metric("installgate_watched_targets", &[]) < 0.5);
    ns.installgate(&["wait", "once"]).run().succeeds();
}

#[test]
fn a_failed_gate_gives_its_fix_a_budget_of_its_own() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    for on_failure in ["Recover", "Stop"] {
        let name = on_failure.to_lowercase();
        let (widget, gate) =
            (ns.widget(&name), ns.gate_on_widget(&name, &name, &format!("budget: 1s, onFailure: {on_failure}")));
        let failed = gate.wait_for_run(1, "Failed");

        change_spec(&widget, 2);
        let again = gate.wait_for_run(2, "Failed");
        assert!(seconds_between(&link(&failed, "only")["finishedAt"], &link(&again, "only")["startedAt"]) > 0.0);
        assert_eq!(
            (text(&again["trigger"]), text(&again["history"][0]["outcome"])),
            (&*format!("Widget/{name} has a new spec"), "Failed")
        );
    }
}

#[test]
fn a_change_to_an_earlier_link_starts_the_next_run_in_place_of_the_pass() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (first, second) = (ready_widget(&ns, "first"), ns.widget("second"));
    let link_on =
        |name| format!("{{name: {name}, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: {name}}}]}}");
    let gate = ns.gate("chain", &format!("links: [{}, {}]", link_on("first"), link_on("second")));
    let started = link(&gate.wait_for_link("second", "Waiting"), "second")["startedAt"].clone();

    change_spec(&first, 2);
    holds_for(2, "the run goes on", || link(&gate.status(), "second")["startedAt"] == started);
    second.set_ready(true);

    let status = gate.wait_for_run(2, "Waiting");
    assert_eq!((text(&status["currentLink"]), text(&status["history"][0]["outcome"])), ("first", "Superseded"));
    assert!(gate.events().iter().all(|event| event.reason != "GatePassed"));
}

#[test]
fn run_judges_an_earlier_link_again_if_it_has_changed() {
    let ns = Namespace::new();
    let (first, second) = (ready_widget(&ns, "first"), ns.widget("second"));
    let mut run = ns.installgate(&["run", "widget/first", "--then", "widget/second"]).start();
    run.wait_for_output("Widget/second");

    change_spec(&first, 2);
    second.set_ready(true);
    run.wait_for_output("Widget/first has a new spec");
    holds_for(1, "it waits", || run.is_running());
    first.set_ready(true);
    run.wait().succeeds();
}

#[test]
fn a_change_while_no_operator_ran_is_found_and_a_restart_alone_is_not_one() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let mut operator = ns.operator().through(&proxy).start();
    let [changed, _] = ["changed", "same"].map(|name| ready_widget(&ns, name));
    let gates = ["changed", "same"].map(|name| ns.gate_on_widget(name, name, "budget: 1h"));
    let passed = gates.each_ref().map(|gate| gate.wait_for_run(1, "Passed"));

    operator.kill();
    change_spec(&changed, 2);
    operator.restart();

    assert_eq!(trigger_of(&gates[0], 2), "Widget/changed has a new spec");
    holds_for(2, "the other is as it was", || gates[1].status() == passed[1]);
}

#[test]
fn versions_that_never_settle_start_one_run_in_ten_seconds() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let settings = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    let gate = ns.gate_on("busy", "1h", "{apiVersion: v1, kind: ConfigMap, name: settings}");
    gate.wait_for_run(1, "Passed");

    let (mut version, mut has_said_so) = (0, false);
    let busy = gate.wait_until("four runs", |gate| {
        version += 1;
        settings.patch(&json!({"data": {"version": version.to_string()}}));
        let ready = condition(&gate["status"], "Ready");
        has_said_so |=
            ready["status"] == "Unknown" && text(&ready["message"]).contains("at most one run starts in 10s");
        gate["status"]["run"] == 4
    });

    let history = items(&busy["status"]["history"]);
    assert!(has_said_so && seconds_between(&history[1]["startedAt"], &history[0]["startedAt"]) >= 10.0, "{history:?}");
}

#[test]
fn a_release_a_list_of_objects_and_another_gate_are_followed() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let chart = Chart::new(
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {version: {{ .Release.Revision }} } }",
    );
    ns.widget("other");
    chart.upgrade(&ns, &[]).run().succeeds();
    let widget = ns.object("example.com/v1", "Widget", "a");
    widget.set_ready(true);
    let followed = [
        ("release", "{helmRelease: {name: shop}}", "Helm release shop has a new revision"),
        ("objects", "{objects: [{apiVersion: example.com/v1, kind: Widget, name: a}]}", "Widget/a has a new spec"),
        (
            "outer",
            "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: objects}",
            "InstallGate/objects has started a new run",
        ),
    ];
    let gates = followed.map(|(name, target, _)| ns.gate_on(name, "1h", target));
    for gate in &gates {
        gate.wait_for_run(1, "Passed");
    }

    chart.upgrade(&ns, &[]).run().succeeds();
    for (gate, (.., trigger)) in gates.iter().zip(followed) {
        assert_eq!(trigger_of(gate, 2), trigger);
    }
    widget.set_ready(true);
    for gate in &gates {
        gate.wait_for_run(2, "Passed");
    }
}

#[test]
fn an_automatic_run_keeps_a_precondition_and_a_job_that_is_gone() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let widget = ready_widget(&ns, "a");
    let lock = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: lock}, data: {owner: first}}");
    let job = create_job(&ns, 0);
    let gate = ns.gate(
        "shop",
        "links:
        - {name: lock, budget: 0s, waitFor: [{apiVersion: v1, kind: ConfigMap, name: lock, capture: {owner: data.owner}}]}
        - {name: migrate, failAfter: 0s, waitFor: [{apiVersion: batch/v1, kind: Job, name: migrate}]}
        - {name: web, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: a}]}",
    );
    gate.wait_until_watching_jobs();
    end_pod(&ns, &job, "Succeeded");
    job.wait_until_gone();
    gate.wait_for_run(1, "Passed");

    lock.delete();
    change_spec(&widget, 2);
    gate.wait_for_run(2, "Waiting");
    widget.set_ready(true);
    assert_eq!(gate.wait_for_run(2, "Passed")["captured"], json!({"owner": "first"}));

    // The next deploy's Job is gone again before its run may start.
    let job = create_job(&ns, 0);
    end_pod(&ns, &job, "Failed");
    let status = gate.wait_for_run(3, "Failed");
    assert_eq!(
        (text(&status["trigger"]), text(&link(&status, "migrate")["reason"])),
        ("Job/migrate was created", "TargetFailed")
    );

    gate.patch(&json!({"spec": {"revision": "new"}}));
    assert_eq!(link(&gate.wait_for_run(4, "Failed"), "lock")["reason"], "PreconditionFailed");
}

const MIGRATE_THEN_WEB: &str = "links:
- {name: migrate, failAfter: 0s, waitFor: [{apiVersion: batch/v1, kind: Job, name: migrate}]}
- {name: web, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: web}]}";

/// It has passed, and its Job has been deleted since.
fn migrated(ns: &Namespace, spec: &str) -> (Gate, Object) {
    let (web, job) = (ready_widget(ns, "web"), create_job(ns, 3600));
    end_pod(ns, &job, "Succeeded");
    let gate = ns.gate("shop", spec);
    let passed = timestamp(&link(&gate.wait_for_run(1, "Passed"), "migrate")["finishedAt"]);
    ns.kubectl(&["delete", "job/migrate"]).run().succeeds();
    // Events have whole seconds.
    wait_until("the next second", || Timestamp::now().as_second() > passed.as_second());
    (gate, web)
}

fn fail_a_job(ns: &Namespace) {
    let job = create_job(ns, 0);
    end_pod(ns, &job, "Failed");
    job.wait_until_gone();
    wait_until("its Event", || ns.list("v1", "Event", "").iter().any(|it| it["reason"] == "BackoffLimitExceeded"));
}

#[test]
fn a_job_that_fails_and_goes_behind_a_run_does_not_pass_for_the_last_one() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (gate, web) = migrated(&ns, MIGRATE_THEN_WEB);

    change_spec(&web, 2);
    gate.wait_for_run(2, "Waiting");
    gate.wait_for_link("web", "Waiting");
    fail_a_job(&ns);
    web.set_ready(true);

    assert_contains(text(&link(&gate.wait_for_run(3, "Failed"), "migrate")["message"]), &["BackoffLimitExceeded"]);
    assert_eq!(gate.status()["history"][0]["outcome"], "Superseded");
    gate.stays("Failed", 2);
}

#[test]
fn a_job_that_fails_and_goes_while_no_operator_runs_is_known_by_its_events() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (gate, _) = migrated(&ns, MIGRATE_THEN_WEB);
    operator.kill();
    ns.installgate(&["wait", "shop", "--timeout=0"]).run().succeeds();

    fail_a_job(&ns);
    assert_contains(&ns.installgate(&["wait", "shop", "--timeout=0"]).run().fails(), &["Job/migrate was created"]);
    operator.restart();
    gate.wait_for_run(2, "Failed");
}

#[test]
fn jobs_that_were_cleaned_up_do_not_fail_the_next_deploy() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (gate, web) = migrated(
        &ns,
        &MIGRATE_THEN_WEB.replace("name: migrate}]", "name: migrate}, {apiVersion: batch/v1, kind: Job, all: true}]"),
    );

    change_spec(&web, 2);
    web.set_ready(true);
    let status = gate.wait_for_run(2, "Passed");
    assert_contains(&link(&status, "migrate")["warnings"].to_string(), &["its Jobs are gone"]);

    // Nothing follows the set, but a deploy has it judged again.
    ns.apply(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: next}, spec: {activeDeadlineSeconds: 1,
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}",
    );
    gate.patch(&json!({"spec": {"sourceRevision": "next"}}));
    gate.wait_for_run(3, "Failed");
    ns.kubectl(&["delete", "job/next"]).run().succeeds();
    gate.stays("Failed", 2);
}

const WEB_THEN_JOBS: &str = "links:
- {name: web, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: web}]}
- {name: migrate, budget: 5s, waitFor: [{apiVersion: batch/v1, kind: Job, all: true}]}";

#[test]
fn a_job_of_a_set_that_fails_and_goes_before_its_link_does_not_pass_for_the_last_ones() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (gate, web) = migrated(&ns, WEB_THEN_JOBS);

    change_spec(&web, 2);
    gate.wait_for_run(2, "Waiting");
    fail_a_job(&ns);
    web.set_ready(true);
    assert_eq!(gate.wait_for_run(2, "Failed")["currentLink"], "migrate");
}

#[test]
fn jobs_that_went_under_an_earlier_release_do_not_fail_the_next_deploy() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let jobs = "all: true}, {objects: [{apiVersion: batch/v1, kind: Job, name: migrate}]}";
    let (gate, web) = migrated(&ns, &WEB_THEN_JOBS.replace("all: true}", jobs));
    operator.kill();
    ns.kubectl(&["delete", "events", "--all"]).run().succeeds();
    let mut links = gate.status()["links"].take();
    links.as_array_mut().unwrap().iter_mut().for_each(|link| drop(link["versions"].take()));
    gate.patch_status(&json!({"links": links, "jobs": null, "memberJobs": null}));

    operator.restart();
    gate.wait_until("it has taken the versions", |it| it["status"]["links"][1]["versions"].is_string());
    change_spec(&web, 2);
    web.set_ready(true);
    gate.wait_for_run(2, "Passed");
}

#[test]
fn a_hook_that_is_deleted_as_soon_as_it_succeeds_passes_its_run() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (gate, _) = migrated(&ns, MIGRATE_THEN_WEB);

    // The second comes while the next run has to wait for its turn.
    for run in [2, 3] {
        let job = create_job(&ns, 3600);
        end_pod(&ns, &job, "Succeeded");
        job.wait_until("it is complete", |it| condition(&it["status"], "Complete")["status"] == "True");
        ns.kubectl(&["delete", "job/migrate"]).run().succeeds();
        gate.wait_for_run(run, "Passed");
    }
}

#[test]
fn a_gate_on_a_gate_is_no_older_than_the_inner_one() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (widget, inner) = (ready_widget(&ns, "a"), ns.gate_on_widget("inner", "a", "budget: 1h"));
    let outer = ns.gate_on("outer", "1h", "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: inner}");
    outer.wait_for_run(1, "Passed");
    change_spec(&widget, 2);
    outer.wait_for_run(2, "Waiting");
    widget.set_ready(true);
    outer.wait_for_run(2, "Passed");

    // Neither may start a run yet. On a slow machine their turn may have come, and then the next change is tried.
    let mut run = 2;
    let withdrawn = wait_for("the pass to be withdrawn ahead of the next run", || {
        run += 1;
        change_spec(&widget, run);
        let status =
            outer.wait_until("the pass is withdrawn", |it| it["status"]["phase"] == "Waiting")["status"].take();
        widget.set_ready(true);
        inner.wait_for_run(run, "Passed");
        outer.wait_for_run(run, "Passed");
        (status["run"] != run).then_some(status)
    });
    assert_contains(text(&withdrawn["recheck"]["trigger"]), &["InstallGate/inner has started a new run"]);

    operator.kill();
    ns.installgate(&["wait", "outer", "--timeout=0"]).run().succeeds();
    change_spec(&widget, run + 1);
    assert_contains(&ns.installgate(&["wait", "outer", "--timeout=0"]).run().fails(), &["Widget/a has a new spec"]);
}

#[test]
fn a_gate_that_may_no_longer_read_its_target_gives_up_its_pass() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let widget = ready_widget(&ns, "a");
    ns.lister("reader", "widgets");
    let gate = ns.gate("shop", "{serviceAccountName: reader, links: [{name: a, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: a}]}]}");
    gate.wait_for_run(1, "Passed");

    ns.object("rbac.authorization.k8s.io/v1", "RoleBinding", "reader").delete();
    let mut changes = 0;
    let refused = gate.wait_until("it is refused", |gate| {
        changes += 1;
        widget.set_ready(changes % 2 == 0);
        gate["status"]["run"] == 2
    });
    assert_contains(text(&refused["status"]["trigger"]), &["cannot be compared", "forbidden"]);
}

#[test]
fn a_source_revision_asks_for_a_comparison_and_not_for_a_run() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (widget, gate) = (ready_widget(&ns, "a"), ns.gate_on_widget("shop", "a", "budget: 1h"));
    let passed = gate.wait_for_run(1, "Passed");
    let events = gate.wait_for_events(&["RunStarted", "LinkPassed", "GatePassed"]).len();
    let commit = |revision: &str| gate.patch(&json!({"spec": {"sourceRevision": revision}}));

    commit("first");
    let again = gate.wait_for_run(1, "Passed");
    assert_eq!((text(&again["sourceRevision"]), &again["links"]), ("first", &passed["links"]));
    holds_for(1, "there is no new Event", || gate.events().len() == events);

    // In Helm's order: the run has begun when the gate is applied.
    change_spec(&widget, 2);
    gate.wait_for_run(2, "Waiting");
    commit("second");
    let status = gate.wait_for_run(2, "Waiting");
    assert_eq!((text(&status["sourceRevision"]), text(&status["history"][0]["sourceRevision"])), ("second", "first"));
    widget.set_ready(true);
    ns.installgate(&["wait", "shop", "--revision", "second"]).run().succeeds();
    wait_until("an Event to name it", || {
        gate.events().iter().any(|it| it.reason == "GatePassed" && it.note.contains("second"))
    });
}
