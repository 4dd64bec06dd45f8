//! A generated platform of Flux HelmReleases, whose controller the tests play.

use std::{
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{HELM_RELEASE, Namespace, Value, json};

/// The size of one real platform.
pub const RELEASES: usize = 113;
const EDGES: usize = 678;
const LEVELS: usize = 16;
const NAMESPACES: usize = 52;

pub struct Release {
    pub name: String,
    pub namespace: String,
    pub level: usize,
    pub depends_on: BTreeSet<usize>,
    /// It is created only once its dependencies are ready.
    is_late: bool,
}

/// Its releases are labelled `platform=NAMESPACE`, and are in namespaces of their own.
pub struct Platform<'a> {
    ns: &'a Namespace,
    pub releases: Vec<Release>,
}

impl<'a> Platform<'a> {
    /// With `scale` times the releases and the edges, on the same levels.
    pub fn create(ns: &'a Namespace, scale: usize) -> Self {
        ns.cluster.install_flux_crds();
        for number in 0..NAMESPACES {
            ns.cluster
                .api()
                .post("/api/v1/namespaces", &json!({"metadata": {"name": format!("{}-{number}", ns.name)}}))
                .unwrap();
        }
        let count = RELEASES * scale;
        let release = |index: usize| Release {
            name: format!("part-{index}"),
            namespace: format!("{}-{}", ns.name, index * 7 % NAMESPACES),
            level: index * LEVELS / count,
            depends_on: BTreeSet::new(),
            is_late: index % 5 == 4 && index * LEVELS >= count,
        };
        let mut releases: Vec<_> = (0..count).map(release).collect();
        let first_of = |level: usize| (level * count).div_ceil(LEVELS);
        let (mut edges, mut random) = (0, 1_usize);
        for index in (first_of(1)..count).cycle() {
            random = random * 48_271 % 0x7fff_ffff;
            let Release { level, depends_on, .. } = &mut releases[index];
            // The first is on the level before, and the others on any earlier one.
            let from = if depends_on.is_empty() { first_of(*level - 1) } else { 0 };
            edges += usize::from(depends_on.insert(from + random % (first_of(*level) - from)));
            if edges == EDGES * scale {
                break;
            }
        }
        let platform = Self { ns, releases };
        for release in platform.releases.iter().filter(|release| !release.is_late) {
            platform.add(release);
            if !release.depends_on.is_empty() {
                platform.set_ready(release, "False", "DependencyNotReady", "a dependency is not ready");
            }
        }
        platform
    }

    /// A target for all of them, which knows how many there will be.
    pub fn target(&self) -> Value {
        let selector = json!({"matchLabels": {"platform": self.ns.name}});
        let count = self.releases.len();
        json!({"apiVersion": HELM_RELEASE, "kind": "HelmRelease", "allNamespaces": true, "selector": selector, "minCount": count})
    }

    /// Installs each release in `each`, as soon as its dependencies are ready, until only `stuck` and its dependants are
    /// left. Gives when the dependencies of `stuck` were ready.
    pub fn play(&self, each: Duration, stuck: Option<usize>) -> Option<Timestamp> {
        let (mut starts, mut is_ready) = (vec![None::<Instant>; self.releases.len()], vec![false; self.releases.len()]);
        let mut stuck_since = None;
        loop {
            let mut is_busy = false;
            for (index, release) in self.releases.iter().enumerate() {
                match starts[index] {
                    None if release.depends_on.iter().all(|dependency| is_ready[*dependency]) => {
                        if release.is_late {
                            self.add(release);
                        }
                        stuck_since = stuck_since.or((stuck == Some(index)).then(Timestamp::now));
                        self.set_ready(release, "Unknown", "Progressing", "Running 'install' action");
                        (starts[index], is_busy) = (Some(Instant::now()), true);
                    }
                    Some(began) if !is_ready[index] && stuck != Some(index) => {
                        if began.elapsed() >= each {
                            self.set_ready(release, "True", "InstallSucceeded", "Helm install succeeded");
                            is_ready[index] = true;
                        }
                        is_busy = true;
                    }
                    _ => {}
                }
            }
            if !is_busy {
                return stuck_since;
            }
            sleep(Duration::from_millis(20));
        }
    }

    fn path(release: &Release) -> String {
        format!("/apis/{HELM_RELEASE}/namespaces/{}/helmreleases", release.namespace)
    }

    fn add(&self, release: &Release) {
        let reference =
            |index: &usize| json!({"name": self.releases[*index].name, "namespace": self.releases[*index].namespace});
        let spec = json!({
            "interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "charts"},
            "dependsOn": release.depends_on.iter().map(reference).collect::<Value>(),
        });
        let metadata = json!({"name": release.name, "labels": {"platform": self.ns.name}});
        let manifest = json!({"apiVersion": HELM_RELEASE, "kind": "HelmRelease", "metadata": metadata, "spec": spec});
        let api = self.ns.cluster.api();
        api.post(&Self::path(release), &manifest).unwrap();
        let source = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "OCIRepository", "metadata": {"name": "charts"},
            "spec": {"interval": "1m", "url": "oci://local.test/charts"},
        });
        let sources = format!("/apis/source.toolkit.fluxcd.io/v1/namespaces/{}/ocirepositories", release.namespace);
        if api.post(&sources, &source).is_ok() {
            super::Object::new(api, "source.toolkit.fluxcd.io/v1", "OCIRepository", Some(&release.namespace), "charts")
                .set_ready(true);
        }
    }

    /// As helm-controller writes it, which moves the status's generation only once an install has ended.
    fn set_ready(&self, release: &Release, status: &str, reason: &str, message: &str) {
        let condition = json!({
            "type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": 1,
            "lastTransitionTime": format!("{:.0}", Timestamp::now()),
        });
        let status = json!({"observedGeneration": if status == "True" { 1 } else { -1 }, "conditions": [condition]});
        let path = format!("{}/{}/status", Self::path(release), release.name);
        self.ns.cluster.api().merge_patch(&path, &json!({"status": status})).unwrap();
    }
}
