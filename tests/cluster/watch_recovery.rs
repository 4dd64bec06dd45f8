//! Watches that end, expire, die in silence or lose their kind.

use jiff::Timestamp;

use crate::support::{
    Fault, Gate, Kind, Namespace, Object, Operator, Proxy, Request, WatchFault, json, link, timestamp, wait_for,
    wait_until,
};

struct Scene {
    widget: Object,
    gate: Gate,
    _operator: Operator,
    proxy: Proxy,
    ns: Namespace,
}

fn is_target_watch(request: &Request) -> bool {
    request.is("watch", "widgets")
}

/// Only a watch that is meant to last asks for bookmarks. One that tries whether watches are allowed does not.
fn is_lasting_watch(request: &Request) -> bool {
    is_target_watch(request) && request.query.contains_key("allowWatchBookmarks")
}

impl Scene {
    /// A gate that is watching its widget.
    fn new(settings: &str) -> Self {
        let ns = Namespace::new();
        let (widget, proxy) = (ns.widget("a"), Proxy::start(&ns.cluster));
        let operator = ns.operator().through(&proxy).start();
        let gate = ns.gate_on_widget("gate", "a", settings);
        gate.wait_for_message("only", "still working");
        wait_until("the widget to be watched", || proxy.open_watches().iter().any(is_target_watch));
        Self { widget, gate, _operator: operator, proxy, ns }
    }

    fn break_watch(&self, fault: WatchFault, resource: &str) {
        wait_until("a watch to break", || self.proxy.break_watches(fault, |it| it.resource == resource) > 0);
    }
}

fn recovers_from(fault: WatchFault) {
    let scene = Scene::new("budget: 1h");
    scene.break_watch(fault, "widgets");
    scene.break_watch(fault, "installgates");

    scene.widget.set_ready(true);
    let created_meanwhile = scene.ns.gate_on_widget("later", "a", "budget: 1h");

    scene.gate.wait_for_phase("Passed");
    created_meanwhile.wait_for_phase("Passed");
}

#[test]
fn from_a_closed_connection() {
    recovers_from(WatchFault::Close);
    recovers_from(WatchFault::Drop);
}

#[test]
fn from_an_expired_resource_version() {
    recovers_from(WatchFault::Expire);
}

#[test]
fn from_a_connection_that_died_in_silence() {
    recovers_from(WatchFault::BlackHole);
}

#[test]
fn from_a_crd_that_is_removed_and_created_again() {
    let ns = Namespace::new();
    let api = ns.own_api();
    let pool = format!("{{apiVersion: {api}, kind: Pool, metadata: {{name: main}}}}");
    let crd = Kind::new(&api, "Pool").install(&ns.cluster);
    ns.apply(&pool).set_ready(false);
    let _operator = ns.operator().start();
    let gate =
        ns.gate("gate", &format!("links: [{{name: only, waitFor: [{{apiVersion: {api}, kind: Pool, name: main}}]}}]"));
    gate.wait_for_message("only", "still working");

    crd.delete();
    gate.wait_for_message("only", "is not served");
    Kind::new(&api, "Pool").install(&ns.cluster);
    let pool = ns.apply(&pool);
    pool.set_ready(false);
    gate.wait_for_message("only", "still working");

    pool.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn a_kind_that_cannot_be_watched_is_polled() {
    let scene = Scene::new("budget: 1h");
    let _refusal = scene.proxy.inject(Fault::Refuse(405), is_target_watch);
    let lists = || scene.proxy.count(|request| request.is("list", "widgets"));
    let before = lists();
    scene.break_watch(WatchFault::Close, "widgets");
    wait_until("a few polls", || lists() > before + 2);

    scene.widget.set_ready(true);
    scene.gate.wait_for_phase("Passed");
}

#[test]
fn a_target_whose_watches_are_all_dropped_is_listed_instead() {
    let scene = Scene::new("budget: 1h");
    let _outage = scene.proxy.inject(Fault::Drop, is_target_watch);
    scene.break_watch(WatchFault::Drop, "widgets");

    scene.widget.set_ready(true);
    scene.gate.wait_for_phase("Passed");
}

#[test]
fn polling_ends_when_the_watch_is_allowed_after_all() {
    let scene = Scene::new("budget: 1h");
    let refusal = scene.proxy.inject(Fault::Refuse(403), is_target_watch);
    let lists = || scene.proxy.count(|request| request.is("list", "widgets"));
    let before = lists();
    scene.break_watch(WatchFault::Close, "widgets");
    wait_until("a few polls", || lists() > before + 2);

    drop(refusal);

    wait_until("the widget to be watched again", || scene.proxy.open_watches().iter().any(is_lasting_watch));
}

#[test]
fn a_watch_that_a_starting_server_refuses_is_not_given_up() {
    let scene = Scene::new("budget: 1h");
    // Until it has read its roles, an API server answers 403.
    let mut is_first = true;
    let _refusal =
        scene.proxy.inject(Fault::Refuse(403), move |it| is_target_watch(it) && std::mem::take(&mut is_first));
    let watches = scene.proxy.count(is_target_watch);

    scene.break_watch(WatchFault::Drop, "widgets");

    let next = wait_for("another watch after the refused one", || {
        scene.proxy.requests().into_iter().filter(is_target_watch).nth(watches + 1)
    });
    assert!(is_lasting_watch(&next), "it went back to polling");
}

/// Opens a window, and breaks it for a moment where no watch sees that. The window is endless until then, so that a
/// slow machine cannot finish it first.
fn a_window_starts_again(field: &str, phase: &str, message: &str, open: impl Fn(&Object)) {
    const SECONDS: i64 = 6;
    let scene = Scene::new(&format!("budget: 2h, {field}: 1h"));
    open(&scene.widget);
    scene.gate.wait_for_message("only", message);
    scene.gate.stays("Waiting", 3);

    scene.break_watch(WatchFault::BlackHole, "widgets");
    scene.widget.patch_status(&json!({"conditions": []}));
    let reopened = Timestamp::now();
    open(&scene.widget);
    scene.ns.gate_on_widget("gate", "a", &format!("budget: 2h, {field}: {SECONDS}s"));

    let finished = timestamp(&link(&scene.gate.wait_for_phase(phase), "only")["finishedAt"]);
    assert!(finished.duration_since(reopened).as_secs() >= SECONDS, "{phase} at {finished}, broken at {reopened}");
}

#[test]
fn a_stability_window_that_is_broken_behind_a_dead_watch_starts_again() {
    a_window_starts_again("stableFor", "Passed", "1h", |widget| widget.set_ready(true));
}

#[test]
fn a_failure_that_is_broken_behind_a_dead_watch_starts_again() {
    a_window_starts_again("failAfter", "Failed", "gave up", |it| {
        it.set_condition("Stalled", "True", "Broken", "gave up");
    });
}

#[test]
fn a_stability_window_that_a_lost_watch_opens_late_may_end_past_the_deadline() {
    let scene = Scene::new("budget: 30s, stableFor: 16s, onFailure: Stop");
    // Lists too, or polls would open the window in time.
    let outage = scene.proxy.inject(Fault::Drop, |request| request.resource == "widgets");
    scene.break_watch(WatchFault::Drop, "widgets");
    scene.widget.set_ready(true);

    scene.gate.wait_until_link_has_spent("only", 15);
    drop(outage);

    let status = scene.gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting");
    assert_eq!(status["phase"], "Passed");
    let only = link(&status, "only");
    assert!(timestamp(&only["finishedAt"]) > timestamp(&only["deadline"]), "{only}");
    assert_eq!(only["windowExtended"], true);
}

#[test]
fn an_absent_object_that_comes_and_goes_behind_a_dead_watch_restarts_the_window() {
    const SECONDS: i64 = 6;
    let ns = Namespace::new();
    ns.widget("another");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate_for = |window: &str| {
        let target = "{apiVersion: example.com/v1, kind: Widget, name: a, state: Absent}";
        ns.gate("gate", &format!("links: [{{name: only, budget: 2h, stableFor: {window}, waitFor: [{target}]}}]"))
    };
    gate_for("1h").wait_until_link_has_spent("only", SECONDS);

    wait_until("a watch to break", || proxy.break_watches(WatchFault::BlackHole, is_target_watch) > 0);
    let widget = ns.widget("a");
    let last_present = Timestamp::now();
    widget.delete();

    let finished = timestamp(&link(&gate_for(&format!("{SECONDS}s")).wait_for_phase("Passed"), "only")["finishedAt"]);
    assert!(
        finished.duration_since(last_present).as_secs() >= SECONDS,
        "passed at {finished}, present at {last_present}"
    );
}
