//! Reads kubeconfig files into kube's `Kubeconfig`.
//!
//! kube's own reader is not used: its errors quote the file, secrets included, and it takes an empty string for a
//! value.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use kube::config::Kubeconfig;
use parking_lot::Mutex;
use serde_json::Value;

use crate::cli::input;

/// The files, merged: the first to give a name or a current context wins. `None` if none of them exists.
pub fn load(paths: &[PathBuf]) -> Result<Option<Kubeconfig>, String> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let file = match read(path) {
            Ok(bytes) => parse(path, &bytes)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
        };
        merged = Some(merged.unwrap_or_default().merge(file).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    Ok(merged)
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Kubeconfig, String> {
    let name = path.display().to_string();
    let mut value = input::first_object(name.clone(), bytes).map_err(|error| error.to_string())?;
    drop_unset(&mut value);
    // Only the path is given, since serde's own text would quote a secret.
    let mut file: Kubeconfig = serde_path_to_error::deserialize(value).map_err(|error| {
        format!("{name}: {} has the wrong type or lacks a name; a number or a boolean may need quotes", error.path())
    })?;
    if let Some(kind) = file.kind.as_ref().filter(|kind| *kind != "Config") {
        return Err(format!("{name} is a {kind}, not a kubeconfig"));
    }
    let repeated = first_repeated(file.contexts.iter().map(|it| &it.name))
        .or(first_repeated(file.clusters.iter().map(|it| &it.name)))
        .or(first_repeated(file.auth_infos.iter().map(|it| &it.name)));
    if let Some(repeated) = repeated {
        return Err(format!("{name} has two entries named {repeated:?} in one list: remove one"));
    }
    resolve_paths(&mut file, std::path::absolute(path).unwrap_or_default().parent().unwrap_or(Path::new("")));
    Ok(file)
}

fn first_repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name))
}

/// A relative path starts at the kubeconfig that it is written in.
fn resolve_paths(file: &mut Kubeconfig, folder: &Path) {
    let clusters = file.clusters.iter_mut().filter_map(|it| it.cluster.as_mut());
    let mut paths: Vec<_> = clusters.map(|cluster| cluster.certificate_authority.as_mut()).collect();
    for user in file.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut()) {
        paths.extend([user.token_file.as_mut(), user.client_certificate.as_mut(), user.client_key.as_mut()]);
        // A bare name is looked up in PATH.
        paths.push(user.exec.as_mut().and_then(|exec| exec.command.as_mut()).filter(|command| command.contains('/')));
    }
    for path in paths.into_iter().flatten() {
        *path = folder.join(&path).to_string_lossy().into_owned();
    }
}

/// A file is read anew each time. A pipe, as in `--kubeconfig <(...)`, can be read only once, so its content is kept.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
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

/// To kubectl, null and an empty string both mean "not set". kube's types need such a field left out.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, field| key == "name" || key == "extension" || !(field.is_null() || field == ""));
            // What an extension or an auth provider's config says is for a plugin to read.
            let own_fields = fields.iter_mut().filter(|(key, _)| *key != "extension" && *key != "config");
            own_fields.for_each(|(_, field)| drop_unset(field));
            // kube requires a context's cluster, and kubectl does not.
            if let Some(Value::Object(context)) = fields.get_mut("context") {
                context.entry("cluster").or_insert("".into());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}
