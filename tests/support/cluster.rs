//! A real cluster, run by `scripts/cluster`.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock, Once},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::json;

use super::{Api, Namespace, ROOT, Run, block_on, documents, text, yaml};

/// Set by `scripts/cluster` for the command that it runs.
const FOLDER_VARIABLE: &str = "INSTALLGATE_TEST_CLUSTER";

#[derive(Clone)]
pub struct Cluster(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    config: kube::Config,
    api: Api,
    flux_crds: Once,
    script: Option<Mutex<Script>>,
}

/// `scripts/cluster --serve`, which removes the cluster when its input closes, and so even if the test is killed.
struct Script(Child);

impl Script {
    fn answer(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "scripts/cluster failed, and has said why above");
        line.trim_end().to_owned()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // Closes its input first.
        let _ = self.0.wait();
    }
}

impl Cluster {
    /// The cluster that this run's tests share: the one that `scripts/cluster` runs us in, else a new one.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| match env::var_os(FOLDER_VARIABLE) {
            Some(folder) => Cluster::connect(folder.into(), None),
            None => Cluster::private(),
        });
        SHARED.clone()
    }

    /// The shared cluster, for tests whose pods must run.
    pub fn with_node() -> Self {
        let has_node = env::var_os(FOLDER_VARIABLE).is_some_and(|path| Path::new(&path).join("kubelet.log").exists());
        assert!(has_node, "this test needs real pods: run `cargo test-pods` as root");
        Self::shared()
    }

    /// A control plane for one test alone. It costs seconds of CPU: prefer a namespace in the shared one.
    pub fn private() -> Self {
        Self::start(&[])
    }

    /// A private control plane on which nothing is installed.
    pub fn bare() -> Self {
        Self::start(&["--bare"])
    }

    /// A cluster that runs already. The folder has its `kubeconfig`, and the `environment` of its clients.
    pub fn existing(folder: &Path) -> Self {
        Self::connect(folder.into(), None)
    }

    fn start(options: &[&str]) -> Self {
        let mut command = Command::new(Path::new(ROOT).join("scripts/cluster"));
        command.arg("--serve").args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = Script(command.spawn().expect("cannot run scripts/cluster"));
        Self::connect(script.answer().into(), Some(script))
    }

    fn connect(folder: PathBuf, script: Option<Script>) -> Self {
        let kubeconfig = Kubeconfig::read_from(folder.join("kubeconfig")).unwrap();
        let mut config =
            block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())).unwrap();
        config.proxy_url = None;
        let api = Api::new(config.clone());
        Self(Arc::new(Inner { folder, config, api, flux_crds: Once::new(), script: script.map(Mutex::new) }))
    }

    /// Kills the API server of a private cluster.
    pub fn stop_apiserver(&self) {
        self.ask("stop-apiserver");
    }

    /// Brings it back on the same port, and returns once it is ready.
    pub fn start_apiserver(&self) {
        self.ask("start-apiserver");
    }

    pub fn back_up_etcd(&self) {
        self.ask("back-up-etcd");
    }

    /// Takes a private cluster back to its backup, and returns once it is ready.
    pub fn restore_etcd(&self) {
        self.ask("restore-etcd");
    }

    fn ask(&self, request: &str) {
        let mut script = self.0.script.as_ref().expect("only a private cluster can be disturbed").lock();
        writeln!(script.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        script.answer();
    }

    /// Holds the servers' logs, and is removed with the cluster.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The administrator's connection.
    pub fn api(&self) -> &Api {
        &self.0.api
    }

    /// A connection that carries the given token, or no credentials.
    pub fn api_with_token(&self, token: Option<&str>) -> Api {
        let mut config = self.0.config.clone();
        config.auth_info.token = token.map(Into::into);
        Api::new(config)
    }

    pub fn namespace(&self) -> Namespace {
        Namespace::create(self)
    }

    #[track_caller]
    pub fn token(&self, namespace: &str, service_account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token");
        let reply = self.api().post(&path, &json!({"spec": {"expirationSeconds": 86_400}})).unwrap();
        text(&reply["status"]["token"]).to_owned()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    /// A kubeconfig with this default namespace, and optionally another token or server than the administrator's.
    pub fn kubeconfig_for(&self, namespace: &str, token: Option<&str>, server: Option<&str>) -> PathBuf {
        let mut config = yaml(&fs::read_to_string(self.kubeconfig()).unwrap());
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        if let Some(token) = token {
            config["users"][0]["user"]["token"] = token.into();
        }
        if let Some(server) = server {
            config["clusters"][0]["cluster"]["server"] = server.into();
        }
        let (mut file, path) = tempfile::NamedTempFile::new_in(self.folder()).unwrap().keep().unwrap();
        write!(file, "{config}").unwrap();
        path
    }

    /// A program run from the checkout as the administrator, with none of the caller's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let environment = fs::read_to_string(self.folder().join("environment")).unwrap();
        let mut command = Command::new(program);
        command.current_dir(ROOT).env_clear().envs(environment.lines().filter_map(|line| line.split_once('=')));
        command
    }

    /// Installs Flux's real CRDs, and none of its controllers.
    pub fn install_flux_crds(&self) {
        self.0.flux_crds.call_once(|| {
            let components = "--components=source-controller,kustomize-controller,helm-controller";
            let manifests = self.command("flux").args(["install", "--export", components]).run().succeeds();
            let crds = documents(&manifests).into_iter().filter(|it| it["kind"] == "CustomResourceDefinition");
            crds.for_each(|crd| drop(self.install_crd(&crd)));
        });
    }

    /// Adds an OCI or Docker image archive to the node.
    pub fn import_image(&self, archive: &Path) {
        self.command("ctr").args(["images", "import"]).arg(archive).run().succeeds();
    }
}
