//! Under `RECORD=1`, writes what the controllers reported to `tests/gitops/recorded`, which the unit tests replay.

use std::{collections::HashSet, env, fs, path::Path, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use kube::core::WatchEvent;
use parking_lot::Mutex;
use regex::Regex;
use tokio::task::JoinHandle;

use crate::support::{Api, BINARY, Cluster, Namespace, ROOT, Run, Value, block_on, items, json, text};

/// Every status of these is kept.
const FOLLOWED: [(&str, &str, &str); 9] = [
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations"),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases"),
    ("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories"),
    ("source.toolkit.fluxcd.io/v1", "HelmChart", "helmcharts"),
    ("source.toolkit.fluxcd.io/v1", "OCIRepository", "ocirepositories"),
    ("argoproj.io/v1alpha1", "Application", "applications"),
    ("argoproj.io/v1alpha1", "Rollout", "rollouts"),
    ("cert-manager.io/v1", "Certificate", "certificates"),
    ("cert-manager.io/v1", "Issuer", "issuers"),
];
/// A scene has these too.
const BENEATH: [(&str, &str, &str); 9] = [
    ("source.toolkit.fluxcd.io/v1", "HelmRepository", "helmrepositories"),
    ("cert-manager.io/v1", "CertificateRequest", "certificaterequests"),
    ("installgate.io/v1alpha1", "InstallGate", "installgates"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("v1", "Pod", "pods"),
    ("v1", "ConfigMap", "configmaps"),
    ("v1", "Event", "events"),
];
/// Fields that decide nothing in these stories, at any depth.
const UNREAD: [&str; 27] = [
    "configDigest",
    "containerID",
    "deployStartedAt",
    "digest",
    "firstDeployed",
    "firstReconciled",
    "hostIP",
    "hostIPs",
    "imageID",
    "kubectl.kubernetes.io/last-applied-configuration",
    "finalizers",
    "initiatedBy",
    "lastAttemptedConfigDigest",
    "lastDeployed",
    "lastReconciled",
    "lastReconciledDuration",
    "lastUpdateTime",
    "managedFields",
    "podIP",
    "podIPs",
    "request",
    "resourceVersion",
    "securityContext",
    "summary",
    "tolerations",
    "totalReconciliations",
    "url",
];

pub struct Recorder {
    story: String,
    cluster: Cluster,
    shop: String,
    address: String,
    statuses: Arc<Mutex<Vec<Value>>>,
    scenes: Mutex<Vec<(String, Vec<Value>)>>,
    /// None unless it records.
    watches: Vec<JoinHandle<()>>,
}

impl Recorder {
    pub fn start(story: &str, shop: &Namespace, address: &str) -> Self {
        let statuses = Arc::default();
        let followed = FOLLOWED.iter().filter(|_| env::var_os("RECORD").is_some());
        let watches = followed.map(|it| watch(shop.cluster.api(), &path(it), &shop.name, Arc::clone(&statuses)));
        Self {
            watches: watches.collect(),
            story: story.into(),
            cluster: shop.cluster.clone(),
            shop: shop.name.clone(),
            address: address.into(),
            statuses,
            scenes: Mutex::default(),
        }
    }

    /// The expected cause, the target, and then all else that there is now.
    pub fn scene(&self, name: &str, expected: Value, target: &Value) {
        if self.watches.is_empty() {
            return;
        }
        let mut lines = vec![expected, target.clone()];
        for resource in FOLLOWED.iter().chain(&BENEATH) {
            let list = self.cluster.api().get(&path(resource)).unwrap_or_default();
            let is_wanted = |it: &&Value| {
                let is_noise = it["type"] == "Normal" || it["metadata"]["name"] == "kube-root-ca.crt";
                belongs_to(it, &self.shop) && it["metadata"]["uid"] != target["metadata"]["uid"] && !is_noise
            };
            for mut object in items(&list["items"]).iter().filter(is_wanted).cloned() {
                (object["apiVersion"], object["kind"]) = (resource.0.into(), resource.1.into());
                lines.push(object);
            }
        }
        self.scenes.lock().push((name.into(), lines));
    }

    /// Each status gets today's verdict, so read the difference before you commit it.
    pub fn save(&self) {
        if self.watches.is_empty() {
            return;
        }
        let mut statuses: Vec<_> = self.statuses.lock().iter().cloned().map(trimmed).collect();
        statuses.sort_by_key(|it| (it["kind"].to_string(), it["metadata"]["name"].to_string()));
        let steps = statuses.into_iter().map(|object| {
            let health =
                self.cluster.command(BINARY).args(["health", "-o=json", "-f=-"]).run_with_input(object.to_string());
            let health = health.json();
            json!([health["verdict"], health["message"], object])
        });
        // Most upgrades and reconciles repeat the steps of the first, with other numbers.
        let (numbers, mut seen) = (Regex::new(r"\b[0-9a-f]*\d[0-9a-f]*\b|\d|[nµm]s\b").unwrap(), HashSet::new());
        let steps = steps.filter(|step| seen.insert(numbers.replace_all(&step.to_string(), "").into_owned()));
        self.write(&format!("statuses/{}", self.story), steps);
        for (name, lines) in self.scenes.lock().drain(..) {
            self.write(&format!("causes/{name}"), lines.into_iter().map(trimmed));
        }
    }

    fn write(&self, name: &str, lines: impl Iterator<Item = Value>) {
        let lines: String = lines.map(|line| line.to_string() + "\n").collect();
        let lines = lines.replace(&self.shop, "shop").replace(&self.address, "example.com");
        let lines = lines.replace(&env::temp_dir().display().to_string(), "");
        let file = Path::new(ROOT).join(format!("tests/gitops/recorded/{name}.jsonl"));
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, lines)).unwrap();
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.watches.iter().for_each(JoinHandle::abort);
    }
}

fn path((api_version, _, plural): &(&str, &str, &str)) -> String {
    format!("/{}/{api_version}/{plural}", if api_version.contains('/') { "apis" } else { "api" })
}

fn belongs_to(object: &Value, shop: &str) -> bool {
    ["namespace", "name"].iter().any(|field| text(&object["metadata"][field]).starts_with(shop))
}

/// Ends at once if the kind is not served.
fn watch(api: &Api, path: &str, shop: &str, statuses: Arc<Mutex<Vec<Value>>>) -> JoinHandle<()> {
    let request = http::Request::get(format!("{path}?watch=true")).body(Vec::new()).unwrap();
    let (client, shop) = (api.client(), shop.to_owned());
    let record = async move {
        let Ok(events) = client.request_events::<Value>(request).await else { return };
        let mut events = events.boxed();
        while let Ok(Some(WatchEvent::Added(it) | WatchEvent::Modified(it) | WatchEvent::Deleted(it))) =
            events.try_next().await
        {
            statuses.lock().extend(belongs_to(&it, &shop).then_some(it));
        }
    };
    block_on(async { Some(tokio::spawn(record)) }).unwrap()
}

fn trimmed(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(trimmed).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(name, _)| !UNREAD.contains(&name.as_str()));
            let mut kept: Value = kept.map(|(name, field)| (name, trimmed(field))).collect();
            if let Some(Value::Array(history)) = kept.get_mut("history") {
                history.truncate(1);
            }
            kept
        }
        _ => value,
    }
}
