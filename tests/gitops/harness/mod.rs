//! What a story runs in: a namespace of the named cluster, a Git repository, charts, and a recorder.

mod cluster;
mod recorder;
mod repository;
mod server;

use std::{
    env, fs,
    path::{Path, PathBuf},
    thread,
};

use jiff::Timestamp;
use recorder::Recorder;
pub use repository::Repository;
use server::Server;
use tempfile::TempDir;

use crate::support::{BUSYBOX, Cluster, Gate, Namespace, Object, ROOT, Value, condition, items, json, link, text};

pub const APPLICATION: &str = "argoproj.io/v1alpha1";
pub const SOURCE: &str = "source.toolkit.fluxcd.io/v1";

pub struct Story {
    /// Stands for the examples' `shop`, as a namespace and in every name. It does not exist until something creates it.
    pub shop: Namespace,
    pub repository: Repository,
    recorder: Recorder,
    server: Server,
    _folder: TempDir,
}

impl Story {
    /// `needs` has the API groups and versions that the cluster must serve.
    pub fn new(name: &str, needs: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let cluster = cluster::named(folder.path());
        for api_version in needs.iter().chain(&["installgate.io/v1alpha1"]) {
            let served = cluster.api().get(&format!("/apis/{api_version}"));
            assert!(served.is_ok(), "this story needs {api_version}: {served:?}");
        }
        let shop = Namespace::existing(&cluster, &format!("shop-{:08x}", fastrand::u32(..)));
        let published = folder.path().join("served");
        let server = Server::start(&published);
        let repository = Repository::new(&cluster, &published, &server.address);
        let recorder = Recorder::start(name, &shop, &server.address);
        Self { shop, repository, recorder, server, _folder: folder }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.shop.cluster
    }

    pub fn create_namespace(&self) {
        Namespace::named(self.cluster(), &self.shop.name);
    }

    /// A file under `deploy/examples`, made to run here.
    pub fn example(&self, path: impl AsRef<Path>) -> String {
        self.localise(&fs::read_to_string(examples().join(path)).unwrap())
    }

    /// Each file of a folder under `deploy/examples`, by its path within that folder.
    pub fn example_folder(&self, folder: &str) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for entry in fs::read_dir(examples().join(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let (path, name) = (format!("{folder}/{name}"), name.replace("shop", &self.shop.name));
            if entry.path().is_dir() {
                files.extend(self.example_folder(&path).into_iter().map(|(it, text)| (format!("{name}/{it}"), text)));
            } else {
                files.push((name, self.example(path)));
            }
        }
        files
    }

    /// Gives manifests this story's names and server, and containers that start once their version has a `licence`.
    pub fn localise(&self, manifests: &str) -> String {
        let (shop, address) = (&self.shop.name, &self.server.address);
        let manifests = manifests
            .replace("shop", shop)
            .replace("flux-system", &format!("{shop}-flux"))
            .replace(&format!("https://git.example.com/{shop}.git"), &format!("http://{address}/{}", repository::GIT))
            .replace("https://charts.example.com", &format!("http://{address}/charts"))
            .replace("oci://registry.example.com", &format!("oci://{address}"));
        manifests.lines().map(|line| runnable(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
    }

    /// An image that the story's own registry does not have.
    pub fn missing_image(&self) -> String {
        format!("{}/missing", self.server.address)
    }

    /// Lets the pods of a version start.
    pub fn licence(&self, version: &str) {
        Object::new(self.cluster().api(), "v1", "Namespace", None, &self.shop.name).wait_until("it exists", |_| true);
        self.shop.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: licence-{version}}}}}"));
    }

    /// The version that a workload's spec has, or nothing if there is no such workload.
    pub fn version_of(&self, api_version: &str, kind: &str, name: &str) -> String {
        let workload = self.shop.object(api_version, kind, name).try_get().unwrap_or_default();
        version(&workload["spec"]["template"]).to_owned()
    }

    /// Asserts that there are such pods, and that all of them are ready and of this version.
    #[track_caller]
    pub fn runs(&self, app: &str, wanted: &str) {
        let mut pods = self.shop.list("v1", "Pod", &format!("app={app}"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let seen: Vec<_> =
            pods.iter().map(|it| (version(it), &it["status"]["containerStatuses"][0]["ready"])).collect();
        assert!(!seen.is_empty() && seen.iter().all(|it| *it == (wanted, &json!(true))), "{app} runs {seen:?}");
    }

    /// Waits for a gate on `target` to give a cause that starts so and has these parts, and records what it saw.
    #[track_caller]
    pub fn expect_cause(&self, scene: &str, gate: &Gate, target: &Object, start: &str, parts: &[&str]) {
        let stuck = gate.wait_until(&format!("the cause {start} with {parts:?}"), |gate| {
            let cause = &gate["status"]["cause"];
            let said = format!("{} {}", text(&cause["reason"]), text(&cause["message"]));
            said.starts_with(start) && parts.iter().all(|part| said.contains(part))
        });
        let message = text(&condition(&stuck["status"], "Ready")["message"]);
        let require_unmet = message.contains("require is false") || message.contains("is at revision");
        let expected = json!({"at": Timestamp::now(), "cause": start, "with": parts, "requireUnmet": require_unmet});
        self.recorder.scene(scene, expected, &target.get());
    }
}

impl Drop for Story {
    /// Removes what the story made. A failed one is left to be looked at.
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("left in the cluster: all that is named {}*", self.shop.name);
            return;
        }
        self.recorder.save();
        let api = self.cluster().api();
        let applications = format!("/apis/{APPLICATION}/namespaces/argocd");
        let gates = "/apis/installgate.io/v1alpha1/namespaces/argocd/installgates";
        for collection in [
            &format!("{applications}/applications"),
            gates,
            "/api/v1/namespaces/argocd/serviceaccounts",
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            "/apis/cert-manager.io/v1/clusterissuers",
            "/api/v1/namespaces",
        ] {
            let list = api.get(collection).unwrap_or_default();
            let names = items(&list["items"]).iter().map(|it| text(&it["metadata"]["name"]));
            for name in names.filter(|name| name.starts_with(&self.shop.name)) {
                let _ = api.delete(&format!("{collection}/{name}"));
            }
        }
    }
}

/// Waits until a link waits for a pod of this version, which has no licence. A pass on the way fails the test.
#[track_caller]
pub fn is_held(gate: &Gate, is_the_run: impl Fn(&Value) -> bool, name: &str, version: &str) -> Value {
    gate.wait_until("the run to start", |gate| is_the_run(&gate["status"]));
    gate.wait_for_status(&format!("link {name} to wait for licence-{version}"), |status| {
        let said = [&status["cause"], &status["waitingOn"]].map(|it| text(&it["message"])).concat();
        link(status, name)["phase"] == "Waiting" && said.contains(&format!("Secret licence-{version} does not exist"))
    })
}

/// How often a story breaks a deploy and mends it.
pub fn rounds() -> usize {
    env::var("ROUNDS").map_or(2, |rounds| rounds.parse().expect("ROUNDS"))
}

pub fn busybox() -> String {
    env::var("BUSYBOX_IMAGE").unwrap_or_else(|_| BUSYBOX.to_owned())
}

fn examples() -> PathBuf {
    Path::new(ROOT).join("deploy/examples")
}

fn version(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"]).trim_start_matches("licence-")
}

/// Replaces a container's made-up image. Its tag names the Secret without which the container cannot start.
fn runnable(line: &str) -> Option<String> {
    let (indent, image) = line.split_once("image: ").filter(|(indent, _)| indent.starts_with(' '))?;
    let tag = match image {
        "{{ .Values.image }}" => "{{ splitList \":\" .Values.image | last }}",
        _ => image.strip_prefix("registry.example.com/")?.split_once(':')?.1,
    };
    let busybox = busybox();
    Some(format!(
        "{indent}image: {busybox}\n{indent}command: [sh, -c, 'trap exit TERM; sleep 1d & wait']\n\
         {indent}envFrom:\n{indent}- secretRef:\n{indent}    name: licence-{tag}"
    ))
}
