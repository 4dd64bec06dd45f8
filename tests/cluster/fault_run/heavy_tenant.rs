//! A namespace whose gates keep the operator busy, and are not checked.

use std::{thread::sleep, time::Duration};

use crate::support::{Cluster, Namespace, Object, json};

pub struct HeavyTenant {
    changing: [Object; 2],
    _ns: Namespace,
}

impl HeavyTenant {
    /// Scripts that loop, gates on one large object, and a gate that reads the namespace eight times over.
    pub fn new(cluster: &Cluster) -> Self {
        let ns = cluster.namespace();
        let config_map = |name: &str, bytes: usize| {
            let data = json!({"value": "x".repeat(bytes)});
            ns.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}))
                .unwrap()
        };
        (0..30).for_each(|number| drop(config_map(&format!("member-{number}"), 30_000)));
        let changing = [config_map("small", 1), config_map("large", 500_000)];
        let target = |fields: &str| format!("{{apiVersion: v1, kind: ConfigMap, {fields}}}");
        for number in 0..3 {
            ns.gate_on(
                &format!("looping-{number}"),
                "1h",
                &target(&format!("name: small, lua: 'while true do end -- {number}'")),
            );
        }
        for number in 0..30 {
            ns.gate_on(&format!("plain-{number}"), "1h", &target("name: large, condition: Never"));
        }
        let sets =
            (0..8).map(|number| target(&format!("all: true, minCount: 99, where: \"metadata.name != '{number}'\"")));
        ns.gate_on("sets", "1h", &sets.collect::<Vec<_>>().join(", "));
        Self { changing, _ns: ns }
    }

    /// Changes its objects every 15 s, if the API server is there.
    pub fn churn(&self, cluster: &Cluster, is_over: impl Fn() -> bool) {
        for second in (0..).take_while(|_| !is_over()) {
            for object in self.changing.iter().filter(|_| second % 15 == 0) {
                let _ = cluster.api().merge_patch(&object.path, &json!({"data": {"second": format!("{second}")}}));
            }
            sleep(Duration::from_secs(1));
        }
    }
}
