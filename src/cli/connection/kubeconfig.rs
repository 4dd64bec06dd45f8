//! Reads and merges kubeconfig files as kubectl does. As in Go, an empty string is the same as no value.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use kube::config::AuthProviderConfig;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::{cli::input, cluster::transport::InteractiveMode};

/// Several files, merged: the first to give a name or a current context wins.
#[derive(Default)]
pub struct Kubeconfig {
    pub current_context: String,
    pub contexts: BTreeMap<String, ContextEntry>,
    pub clusters: BTreeMap<String, ClusterEntry>,
    pub users: BTreeMap<String, UserEntry>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
struct KubeconfigFile {
    kind: String,
    current_context: String,
    contexts: Vec<Named<ContextEntry>>,
    clusters: Vec<Named<ClusterEntry>>,
    users: Vec<Named<UserEntry>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Named<T: Default> {
    pub name: String,
    #[serde(alias = "context", alias = "cluster", alias = "user", alias = "extension")]
    pub value: T,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ContextEntry {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct ClusterEntry {
    pub server: String,
    pub proxy_url: String,
    pub certificate_authority: PathBuf,
    pub certificate_authority_data: String,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: String,
    pub disable_compression: bool,
    pub extensions: Vec<Named<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct UserEntry {
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: PathBuf,
    pub client_certificate: PathBuf,
    pub client_certificate_data: String,
    pub client_key: PathBuf,
    pub client_key_data: String,
    pub username: String,
    pub password: String,
    pub exec: Option<Exec>,
    pub auth_provider: Option<AuthProviderConfig>,
    #[serde(rename = "as")]
    pub impersonate: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: HashMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<Named<String>>,
    pub interactive_mode: InteractiveMode,
    pub install_hint: String,
    pub provide_cluster_info: bool,
}

impl Kubeconfig {
    /// Adds the file at `path`, and says whether it exists.
    pub fn merge_file(&mut self, path: &Path) -> Result<bool, String> {
        match read(path) {
            Ok(bytes) => self.merge(path, bytes).map(|()| true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        }
    }

    pub fn merge(&mut self, path: &Path, bytes: Vec<u8>) -> Result<(), String> {
        let name = path.display().to_string();
        let mut value = input::first_object(name.clone(), bytes).map_err(|error| error.to_string())?;
        drop_nulls(&mut value);
        // Only the path is given, since serde's own text would quote a secret.
        let mut file: KubeconfigFile = serde_path_to_error::deserialize(value).map_err(|error| {
            format!("{name}: {} has the wrong type or value; a number or a boolean may need quotes", error.path())
        })?;
        if !matches!(file.kind.as_str(), "" | "Config") {
            return Err(format!("{name} is a {}, not a kubeconfig", file.kind));
        }
        file.resolve_paths(std::path::absolute(path).unwrap_or_default().parent().unwrap_or(Path::new("")));
        if self.current_context.is_empty() {
            self.current_context = file.current_context;
        }
        add(&mut self.contexts, file.contexts)
            .and_then(|()| add(&mut self.clusters, file.clusters))
            .and_then(|()| add(&mut self.users, file.users))
            .map_err(|repeated| format!("{name} has two entries named {repeated:?} in one list: remove one"))
    }
}

impl KubeconfigFile {
    /// A relative path starts at the kubeconfig that holds it.
    fn resolve_paths(&mut self, folder: &Path) {
        let mut paths: Vec<_> = self.clusters.iter_mut().map(|it| &mut it.value.certificate_authority).collect();
        for Named { value: user, .. } in &mut self.users {
            paths.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
            // A bare name is looked up in PATH.
            let command = user.exec.as_mut().map(|exec| &mut exec.command);
            paths.extend(command.filter(|command| command.to_string_lossy().contains('/')));
        }
        for path in paths.into_iter().filter(|path| !path.as_os_str().is_empty()) {
            *path = folder.join(&path);
        }
    }
}

/// A file is read anew each time. A pipe, as in `--kubeconfig <(...)`, can be read only once, so its content is kept.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    static PIPES: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());
    if let Some(bytes) = PIPES.lock().get(path) {
        return Ok(bytes.clone());
    }
    let (metadata, bytes) = (path.metadata()?, std::fs::read(path)?);
    if !metadata.is_file() {
        PIPES.lock().insert(path.to_owned(), bytes.clone());
    }
    Ok(bytes)
}

/// Fails with a name that `entries` has twice.
fn add<T: Default>(merged: &mut BTreeMap<String, T>, entries: Vec<Named<T>>) -> Result<(), String> {
    let mut seen = HashSet::new();
    for Named { name, value } in entries {
        if !seen.insert(name.clone()) {
            return Err(name);
        }
        merged.entry(name).or_insert(value);
    }
    Ok(())
}

/// kubectl writes `clusters: null` and `env: null`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
