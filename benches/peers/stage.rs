//! A cluster of one scenario's own, and the objects that scenarios are made of.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use crate::{
    feed::Feed,
    support::{Cluster, Kind, Namespace, OperatorBuilder, Run, Value, WIDGET_API, json, yaml},
};

pub const GATE_API: &str = "installgate.io/v1alpha1";
/// Enough requests at once to keep the API server busy.
const CLIENTS: usize = 4;

/// Gates run as ordinary tenants, which see what the view role may.
const VIEW_WIDGETS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: view-widgets, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch]}]
";

pub struct Stage {
    pub binary: PathBuf,
    pub ns: Namespace,
}

impl Stage {
    pub fn new(binary: &Path) -> Self {
        let ns = Cluster::private().namespace();
        // The server runs the CRD's rules on every write, so each binary is measured with its own.
        ns.cluster.install_crd(&yaml(&ns.command(binary, &["crd"]).run().succeeds()));
        Kind::new(WIDGET_API, "Widget").install(&ns.cluster);
        ns.apply(VIEW_WIDGETS);
        let view = ns.object("rbac.authorization.k8s.io/v1", "ClusterRole", "view");
        view.wait_until("it covers widgets", |role| role["rules"].to_string().contains("widgets"));
        Self { binary: binary.to_owned(), ns }
    }

    /// The operator as `deploy` runs it.
    pub fn operator(&self) -> OperatorBuilder {
        OperatorBuilder::new(&self.ns.cluster).binary(&self.binary).args(&["--leader-elect"])
    }
}

pub fn create(ns: &Namespace, manifest: &Value) {
    let (api, field) = (ns.cluster.api(), |name: &str| manifest[name].as_str().unwrap());
    api.post(&api.collection(field("apiVersion"), field("kind"), Some(&ns.name)), manifest).unwrap();
}

pub fn gate(name: &str, budget: &str, targets: impl IntoIterator<Item = Value>) -> Value {
    let link = |(index, target)| json!({"name": format!("link-{index}"), "waitFor": [target]});
    let links: Value = targets.into_iter().enumerate().map(link).collect();
    json!({"apiVersion": GATE_API, "kind": "InstallGate", "metadata": {"name": name}, "spec": {"budget": budget, "links": links}})
}

/// A gate whose one link has all these targets.
pub fn wide_gate(name: &str, targets: impl IntoIterator<Item = Value>) -> Value {
    let mut gate = gate(name, "1h", [Value::Null]);
    gate["spec"]["links"][0]["waitFor"] = targets.into_iter().collect();
    gate
}

/// A Widget with about this many bytes of small maps in its spec, which decode to far more.
pub fn bulky_widget(name: &str, bytes: usize) -> Value {
    let entries: Value = (0..bytes / 30).map(|number| json!({"key": format!("{number:06}"), "value": "a"})).collect();
    json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}, "spec": {"entries": entries}})
}

pub fn gates(ns: &Namespace) -> Feed {
    Feed::open(ns, GATE_API, "InstallGate", None)
}

pub fn widget_target(name: &str) -> Value {
    json!({"apiVersion": WIDGET_API, "kind": "Widget", "name": name})
}

/// Creates a Widget that has no status yet.
pub fn create_widget(ns: &Namespace, name: &str) {
    create(ns, &json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}, "spec": {}}));
}

/// Sets a Widget's Ready condition, in exactly one request.
pub fn set_ready(ns: &Namespace, name: &str, ready: bool) {
    let (status, reason) = if ready { ("True", "Succeeded") } else { ("False", "Progressing") };
    let condition = json!({"type": "Ready", "status": status, "reason": reason, "message": "set by the benchmark"});
    let path = format!("/apis/{WIDGET_API}/namespaces/{}/widgets/{name}/status", ns.name);
    ns.cluster.api().merge_patch(&path, &json!({"status": {"conditions": [condition]}})).unwrap();
}

pub fn widget(ns: &Namespace, name: &str, ready: bool) {
    create_widget(ns, name);
    set_ready(ns, name, ready);
}

pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count);
    thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| std::iter::from_fn(take).for_each(&work));
        }
    });
}

pub fn delete_gates(ns: &Namespace) {
    ns.cluster.api().delete(&format!("/apis/{GATE_API}/namespaces/{}/installgates", ns.name)).unwrap();
}
