//! `memberBudget`, with played controllers.

use std::{thread, time::Duration};

use crate::support::{
    Gate, HELM_RELEASE, Kind, Namespace, Platform, Run, Value, assert_contains, condition, items, json, link,
    seconds_between, text, timestamp,
};

fn platform_gate(ns: &Namespace, platform: &Platform, budget: &str) -> Gate {
    let spec = json!({"links": [{"name": "all", "memberBudget": budget, "waitFor": [platform.target()]}]});
    ns.try_gate("platform", &spec).unwrap()
}

fn active<'a>(status: &'a Value, object: &str) -> &'a Value {
    items(&status["members"]["active"]).iter().find(|member| member["object"] == object).unwrap_or(&Value::Null)
}

#[test]
fn a_healthy_platform_passes_though_it_takes_several_budgets() {
    let ns = Namespace::new();
    let platform = Platform::create(&ns, 1);
    let _operator = ns.operator().start();
    let gate = platform_gate(&ns, &platform, "15s");
    gate.wait_for_phase("Waiting");
    platform.play(Duration::from_secs(3), None);

    let status = gate.wait_for_phase("Passed");
    assert_eq!(condition(&status, "Ready")["reason"], "Passed");
    let all = link(&status, "all");
    assert!(seconds_between(&all["startedAt"], &all["finishedAt"]) > 45.0);
    let level_of = |step: &Value| {
        let is_named = |name: &str| step["object"] == format!("HelmRelease/{name}");
        platform.releases.iter().find(|release| is_named(&release.name)).unwrap().level
    };
    let path = items(&all["criticalPath"]);
    assert_eq!(path.iter().map(level_of).collect::<Vec<_>>(), (0..16).collect::<Vec<_>>());
    assert!(path.windows(2).all(|pair| timestamp(&pair[0]["finishedAt"]) <= timestamp(&pair[1]["startedAt"])));
    assert!(gate.events().iter().all(|event| event.reason != "CauseFound"), "{:?}", gate.events());
    assert_contains(
        &ns.installgate(&["status", "platform"]).run().succeeds(),
        &["Critical path of link all", "TIMELINE"],
    );
}

#[test]
fn a_stuck_release_of_a_platform_is_named_and_a_restart_changes_no_clock() {
    let ns = Namespace::new();
    let platform = Platform::create(&ns, 1);
    let (stuck, object) = (30, "HelmRelease/part-30");
    let mut operator = ns.operator().start();
    let gate = platform_gate(&ns, &platform, "40s");
    gate.wait_for_phase("Waiting");

    let (began, clock) = thread::scope(|scope| {
        let player = scope.spawn(|| platform.play(Duration::from_secs(1), Some(stuck)));
        let status = gate.wait_for_status("its clock runs", |status| active(status, object)["startedAt"].is_string());
        gate.wait_until_link_has_spent("all", 12);
        operator.restart();
        (player.join().unwrap().unwrap(), active(&status, object).clone())
    });
    assert!(timestamp(&clock["startedAt"]).duration_since(began).as_secs_f64().abs() < 5.0);

    let status = gate.wait_for_phase("Failed");
    let (all, ready) = (link(&status, "all"), condition(&status, "Ready"));
    assert_eq!((&ready["reason"], &all["overdueMember"]["object"]), (&json!("BudgetExceeded"), &json!(object)));
    assert_eq!(
        (&all["overdueMember"]["startedAt"], &all["overdueMember"]["deadline"]),
        (&clock["startedAt"], &clock["deadline"])
    );
    assert!((0.0..5.0).contains(&seconds_between(&clock["deadline"], &status["diagnostics"]["capturedAt"])));
    let place = &platform.releases[stuck].namespace;
    assert_contains(text(&ready["message"]), &[&format!("{object} in {place} exceeded its 40s budget"), "blocks "]);
    assert_eq!(items(&all["criticalPath"]).last().unwrap()["object"], object);
    assert_eq!(status["waitingOn"]["object"], object);
}

#[test]
fn run_gives_named_releases_their_turns_and_obeys_an_annotation() {
    let ns = Namespace::new();
    ns.chart_source();
    let first = ns.installing_release("first", "");
    first.patch(&json!({"metadata": {"annotations": {"installgate.io/budget": "10m"}}}));
    let second = ns.blocked_release("second", "first");
    second.patch(&json!({"metadata": {"annotations": {"installgate.io/budget": "5"}}}));

    let mut run = ns.installgate(&["run", "hr/second", "hr/first", "--member-budget", "1s", "-o", "json"]).start();
    // The search that finds this comes after three such budgets.
    run.wait_for_output("blocks 1");
    first.set_ready(true);
    let output = run.wait().exits_with(1);
    let failed = &output.json()["status"]["links"][0];
    assert_contains(
        text(&failed["message"]),
        &["HelmRelease/second exceeded its 1s budget", "\"5\" is not a duration"],
    );
    let path: Vec<_> = items(&failed["criticalPath"]).iter().map(|step| text(&step["object"])).collect();
    assert_eq!(path, ["HelmRelease/first", "HelmRelease/second"]);
    assert_contains(&output.stderr, &["and 1s for each member", "Critical path of link second"]);
}

#[test]
fn a_circle_is_the_cause() {
    let ns = Namespace::new();
    for (name, dependency) in [("a", "b"), ("b", "c"), ("c", "a"), ("behind", "c")] {
        ns.blocked_release(name, dependency);
    }
    let output = ns.installgate(&["run", "hr", "--all", "--member-budget", "1s", "-o", "json"]).run().exits_with(1);
    let status = &output.json()["status"];
    let expected = "HelmRelease/a: waits for itself, through HelmRelease b, HelmRelease c: their dependencies form a circle; blocks 3";
    assert_eq!((&status["cause"]["message"], &status["otherCauses"]), (&json!(expected), &Value::Null));
}

#[test]
fn the_members_of_an_application_wait_for_its_earlier_waves() {
    let ns = Namespace::new();
    Kind::new("argoproj.io/v1alpha1", "Application").install(&ns.cluster);
    let [database, _web] = ["database", "web"].map(|name| ns.widget(name));
    database.patch(&json!({"metadata": {"annotations": {"installgate.io/budget": "10m"}}}));
    let resource = |name, wave| json!({"group": "example.com", "version": "v1", "kind": "Widget", "namespace": ns.name, "name": name, "status": "Synced", "syncWave": wave});
    ns.apply("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {}}").patch_status(&json!({
        "sync": {"status": "Synced"}, "health": {"status": "Progressing"}, "resources": [resource("web", 2), resource("database", -1)],
    }));
    let _operator = ns.operator().start();
    let target = "{apiVersion: argoproj.io/v1alpha1, kind: Application, name: shop, contents: true}";
    let gate = ns.gate("shop", &format!("links: [{{name: all, memberBudget: 1s, waitFor: [{target}]}}]"));

    gate.wait_for_status("a member's clock to run", |status| active(status, "Widget/database").is_object());
    let status = gate.wait_until_link_has_spent("all", 4);
    assert_eq!(
        (&status["phase"], items(&status["members"]["active"]).len(), &status["members"]["waiting"]),
        (&json!("Waiting"), 1, &json!(2))
    );
    assert!(active(&status, "Widget/database").is_object());
    database.set_ready(true);
    assert_eq!(link(&gate.wait_for_phase("Failed"), "all")["overdueMember"]["object"], "Widget/web");
}

#[test]
fn what_has_no_objects_to_show_still_runs_out() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    let _operator = ns.operator().start();
    let targets = [
        (format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, all: true}}"), "HelmRelease[all]"),
        ("{apiVersion: apps/v1, kind: Deployment, name: web}".into(), "Deployment/web"),
        (format!("{{apiVersion: {}, kind: Thing, name: a}}", ns.own_api()), "Thing/a"),
        ("{helmRelease: {name: shop}}".into(), "Helm release shop"),
    ];
    for (number, (target, object)) in targets.iter().enumerate() {
        let gate = ns
            .gate(&format!("gate-{number}"), &format!("links: [{{name: it, memberBudget: 1s, waitFor: [{target}]}}]"));
        let status = gate.wait_for_phase("Failed");
        assert_eq!(
            (&link(&status, "it")["overdueMember"]["object"], &status["cause"]["object"]),
            (&json!(object), &json!(object))
        );
    }
}
