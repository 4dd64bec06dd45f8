//! Many gates that wait, a hundred to a namespace.
//!
//! Each has three links: a ConfigMap that exists, the link that waits, and one that is still pending. Of the links
//! that wait, 40 in a hundred want a Widget that is not ready, 30 a Widget that does not exist, 10 a set of Widgets by
//! a label of their own, 10 a Deployment whose pod cannot pull its image, 5 a Widget that fails their CEL expression,
//! and 5 a kind that is not served, in one of 30 API groups.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    haystack::config_map,
    stage::{self, GATE_API},
    support::{Cluster, Kind, Namespace, Operator, Value, WIDGET_API, json, text, wait_for, wait_within},
};

pub const GATES_PER_NAMESPACE: usize = 100;
pub const LONGEST_WAIT: Duration = Duration::from_mins(30);
/// Longer than the operator's pause between two writes of a gate's message.
const QUIET: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Deployment,
    Expression,
    Missing,
    NotReady,
    Selector,
    Unserved,
}

fn awaited(index: usize) -> Awaited {
    match index {
        0..10 => Awaited::Deployment,
        10..15 => Awaited::Expression,
        15..45 => Awaited::Missing,
        45..55 => Awaited::Selector,
        55..60 => Awaited::Unserved,
        _ => Awaited::NotReady,
    }
}

#[derive(Default)]
pub struct Fleet {
    pub namespaces: Vec<Namespace>,
}

impl Fleet {
    pub fn gates(&self) -> usize {
        self.namespaces.len() * GATES_PER_NAMESPACE
    }

    pub fn grow_to(&mut self, cluster: &Cluster, gates: usize) {
        while self.gates() < gates {
            let ns = cluster.namespace();
            stage::create(&ns, &config_map("settings", ""));
            stuck_deployment(&ns);
            stage::in_parallel(GATES_PER_NAMESPACE, |index| add_gate(&ns, index));
            self.namespaces.push(ns);
        }
    }

    /// Returns once every gate waits, every cause that there is to find is reported, and nothing is being written.
    pub fn settle(&self, operator: &Operator) {
        for ns in &self.namespaces {
            wait_within(LONGEST_WAIT, "the gates to settle", || {
                if is_settled(ns) {
                    return Some(());
                }
                sleep(Duration::from_secs(2));
                None
            });
        }
        wait_until_steady(|| {
            status_writes(operator) + operator.metric("installgate_api_requests_total", &["\"create\""])
        });
    }

    pub fn wait_until_watched(&self, operator: &Operator) {
        let served = (0..GATES_PER_NAMESPACE).filter(|index| awaited(*index) != Awaited::Unserved).count();
        let is_watched =
            || operator.metric("installgate_watched_targets", &[]) >= (served * self.namespaces.len()) as f64;
        wait_within(LONGEST_WAIT, "every gate's target to be watched", || is_watched().then_some(()));
    }

    /// The seconds from when a kind is served until a gate that has waited for it says something else.
    pub fn serve_a_kind(&self) -> f64 {
        let (ns, api_version) = (&self.namespaces[0], "late.example.com/v1");
        stage::create(
            ns,
            &stage::gate("late", "1h", [json!({"apiVersion": api_version, "kind": "Widget", "name": "a"})]),
        );
        let gate = ns.gate_named("late");
        gate.wait_until_link_has_spent("link-0", 5);
        Kind::new(api_version, "Widget").install(&ns.cluster);
        let began = Instant::now();
        gate.wait_for_status("the kind to be noticed", |status| {
            !text(&status["links"][0]["message"]).contains("not served")
        });
        let seconds = began.elapsed().as_secs_f64();
        gate.delete();
        seconds
    }

    /// Makes the target of the gate that is listed last ready, and waits until that gate has moved on.
    pub fn release_last_gate(&self) {
        let (ns, name) = (self.namespaces.iter().max_by_key(|ns| &ns.name).unwrap(), name(GATES_PER_NAMESPACE - 1));
        stage::set_ready(ns, &name, true);
        ns.gate_named(&name).wait_for_link("link-1", "Passed");
    }
}

pub fn is_settled(ns: &Namespace) -> bool {
    ns.list(GATE_API, "InstallGate", "").iter().all(has_settled)
}

pub fn status_writes(operator: &Operator) -> f64 {
    operator.metric("installgate_status_writes_total", &[])
}

fn wait_until_steady(count: impl Fn() -> f64) {
    let (mut last, mut since) = (count(), Instant::now());
    wait_within(LONGEST_WAIT, "the writes to end", || {
        let now = count();
        if now > last {
            (last, since) = (now, Instant::now());
        }
        (since.elapsed() >= QUIET).then_some(())
    });
}

fn name(index: usize) -> String {
    format!("app-{index:02}")
}

fn has_settled(gate: &Value) -> bool {
    let (index, status) = (text(&gate["metadata"]["name"]).trim_start_matches("app-").parse(), &gate["status"]);
    let has_cause = |index| {
        matches!(awaited(index), Awaited::Missing | Awaited::Deployment | Awaited::Selector | Awaited::Unserved)
    };
    index.ok().is_none_or(|index| status["progress"] == "1/3" && (!has_cause(index) || status["cause"].is_object()))
}

fn add_gate(ns: &Namespace, index: usize) {
    let name = name(index);
    let mut target = stage::widget_target(&name);
    match awaited(index) {
        Awaited::Deployment => target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}),
        Awaited::Missing => {}
        Awaited::Selector => {
            target = json!({"apiVersion": WIDGET_API, "kind": "Widget", "selector": {"matchLabels": {"app": name}}});
        }
        Awaited::Unserved => target["apiVersion"] = format!("group-{}.example.com/v1", fastrand::u8(..30)).into(),
        kind @ (Awaited::NotReady | Awaited::Expression) => {
            stage::widget(ns, &name, false);
            if kind == Awaited::Expression {
                target["cel"] = "status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')".into();
            }
        }
    }
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"});
    stage::create(ns, &stage::gate(&name, "12h", [settings, target, stage::widget_target(&format!("{name}-smoke"))]));
}

fn stuck_deployment(ns: &Namespace) {
    // Otherwise the Deployment would give up in the middle of a long run, which is news for its gates.
    ns.deployment("web").patch(&json!({"spec": {"progressDeadlineSeconds": 86_400}}));
    let pod = wait_for("the Deployment's pod", || ns.list("v1", "Pod", "app=web").pop());
    let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}});
    let container =
        json!({"name": "main", "image": "web", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&json!({"containerStatuses": [container]}));
}
