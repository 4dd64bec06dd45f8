//! Applies the `credentialPluginPolicy` of kubectl's preferences file, kuberc.
//!
//! The file is read only if a plugin would run. One that does not load forbids the plugin.

use std::{
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{environment::Environment, kubeconfig};
use crate::cli::input;

const ALPHA: &str = "kubectl.config.k8s.io/v1alpha1";
const BETA: &str = "kubectl.config.k8s.io/v1beta1";

enum Policy {
    AllowAll,
    DenyAll,
    Allowlist(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preference {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<AllowlistEntry>>,
}

#[derive(Deserialize)]
struct AllowlistEntry {
    command: Option<String>,
    /// The older spelling of `command`.
    name: Option<String>,
}

/// The program to run for a plugin's `command`, or why it may not run. `flag` is `--kuberc`.
pub fn permit(
    command: &Path,
    flag: Option<&Path>,
    environment: &Environment,
    warn: &mut impl FnMut(&str),
) -> Result<PathBuf, String> {
    let variable = environment.get("KUBERC");
    let is_disabled = environment.get("KUBECTL_KUBERC").is_some_and(|it| it.eq_ignore_ascii_case("false"));
    if is_disabled || variable == Some("off") {
        let conflict = "--kuberc cannot be used with KUBERC=off or KUBECTL_KUBERC=false";
        return if flag.is_some() { Err(conflict.into()) } else { Ok(command.into()) };
    }
    let default = Path::new(environment.get("HOME").unwrap_or_default()).join(".kube/kuberc");
    let named = flag.or(variable.map(Path::new));
    let path = named.unwrap_or(&default);
    let file = path.display().to_string();
    let policy = match kubeconfig::read(path) {
        Ok(bytes) => parse(&file, bytes, warn),
        Err(error) if named.is_none() && [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
            Ok(Policy::AllowAll)
        }
        Err(error) => Err(error.to_string()),
    };
    match policy.map_err(|why| format!("cannot load credentialPluginPolicy from {file}: {why}"))? {
        Policy::AllowAll => Ok(command.into()),
        Policy::DenyAll => Err(format!("{file} has credentialPluginPolicy: DenyAll")),
        Policy::Allowlist(allowed) => {
            let refusal = |why: String| format!("{file} has credentialPluginPolicy: Allowlist, and {why}");
            // The path that was checked is the one that runs, even if the kubeconfig gives the plugin another PATH.
            let program = find(command, environment).ok_or_else(|| refusal("the plugin is not in PATH".into()))?;
            let is_allowed = allowed.iter().any(|it| find(Path::new(it), environment).as_ref() == Some(&program));
            let unlisted = refusal(format!("{} is not in its credentialPluginAllowlist", program.display()));
            is_allowed.then_some(program).ok_or(unlisted)
        }
    }
}

/// The first document of a known version counts.
fn parse(file: &str, bytes: Vec<u8>, warn: &mut impl FnMut(&str)) -> Result<Policy, String> {
    let documents = input::documents_in(file.into(), bytes).map_err(|error| error.to_string())?;
    if documents.is_empty() {
        return Ok(Policy::AllowAll);
    }
    let is_known = |it: &&Value| it["kind"] == "Preference" && (it["apiVersion"] == BETA || it["apiVersion"] == ALPHA);
    let document = documents.iter().map(|it| &it.value).find(is_known);
    let document = document.ok_or_else(|| format!("it has no Preference of {BETA}"))?;
    let has_policy = document["apiVersion"] == BETA;
    for field in document.as_object().into_iter().flat_map(|fields| fields.keys()) {
        let is_read = has_policy && ["credentialPluginPolicy", "credentialPluginAllowlist"].contains(&field.as_str());
        if !is_read && !["apiVersion", "kind", "aliases", "defaults", "overrides"].contains(&field.as_str()) {
            warn(&format!("{file}: {field} is ignored, since {} has no such field", document["apiVersion"]));
        }
    }
    if !has_policy {
        return Ok(Policy::AllowAll);
    }
    let preference: Preference =
        serde_path_to_error::deserialize(document).map_err(|error| format!("{} has the wrong type", error.path()))?;
    match (preference.credential_plugin_policy.as_deref().unwrap_or_default(), preference.credential_plugin_allowlist) {
        ("" | "AllowAll", None) => Ok(Policy::AllowAll),
        ("DenyAll", None) => Ok(Policy::DenyAll),
        ("Allowlist", Some(entries)) if !entries.is_empty() => {
            entries.into_iter().map(AllowlistEntry::command).collect::<Result<_, _>>().map(Policy::Allowlist)
        }
        ("Allowlist", _) => Err("Allowlist needs a credentialPluginAllowlist that is not empty".into()),
        ("" | "AllowAll" | "DenyAll", Some(_)) => Err("credentialPluginAllowlist needs the policy Allowlist".into()),
        (other, _) => Err(format!("{other:?} is not AllowAll, DenyAll or Allowlist")),
    }
}

impl AllowlistEntry {
    fn command(self) -> Result<String, String> {
        let mut given = [self.command, self.name].into_iter().flatten().filter(|it| !it.is_empty());
        let command = given.next().ok_or("an entry of credentialPluginAllowlist has no command")?;
        if given.any(|name| name != command) {
            return Err(format!("the entry for {command} has a different name: remove the name"));
        }
        if clean(Path::new(&command)).as_os_str() != command.as_str() {
            return Err(format!("write the entry {command} without ./, ../ or extra slashes"));
        }
        Ok(command)
    }
}

/// A bare name is looked up in PATH, where a match in a relative folder counts as none. Links are not followed.
fn find(command: &Path, environment: &Environment) -> Option<PathBuf> {
    if command.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(clean(command));
    }
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let mut candidates = environment.get("PATH")?.split(':').map(|folder| clean(&Path::new(folder).join(command)));
    candidates.find(is_program).filter(|path| path.is_absolute())
}

/// Go's `filepath.Clean`.
fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match (part, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = cleaned.pop(),
            _ => cleaned.push(part),
        }
    }
    cleaned
}
