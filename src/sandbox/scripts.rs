//! A directory of Argo CD health scripts: `GROUP/KIND/health.lua`, or `KIND/health.lua` for the core group.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::SandboxError;

const FILE: &str = "health.lua";
const WILDCARD: char = '_';

#[derive(Default)]
pub struct Scripts {
    /// By `GROUP/KIND` or `KIND`.
    sources: BTreeMap<String, String>,
}

impl Scripts {
    pub fn read(root: &Path) -> Result<Self, SandboxError> {
        let mut scripts = Self::default();
        for (group, folder) in folders(root)? {
            for (kind, folder) in folders(&folder)? {
                scripts.add(format!("{group}/{kind}"), &folder)?;
            }
            scripts.add(group, &folder)?;
        }
        if scripts.sources.is_empty() {
            tracing::warn!(directory = %root.display(), "the health directory has no GROUP/KIND/{FILE}");
        }
        Ok(scripts)
    }

    /// The script of that exact name, else the first in sorted order whose wildcards match.
    pub fn find(&self, group: &str, kind: &str) -> Option<&str> {
        if self.sources.is_empty() {
            return None;
        }
        let name = if group.is_empty() { kind.to_owned() } else { format!("{group}/{kind}") };
        let matching = || self.sources.iter().find(|(pattern, _)| matches(pattern, &name)).map(|(_, source)| source);
        self.sources.get(&name).or_else(matching).map(String::as_str)
    }

    fn add(&mut self, name: String, folder: &Path) -> Result<(), SandboxError> {
        let path = folder.join(FILE);
        match fs::read_to_string(&path) {
            Ok(source) => drop(self.sources.insert(name, source)),
            // A link to nothing is a script that was meant to be there.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {}
            Err(error) => return Err(unreadable(&path, &error)),
        }
        Ok(())
    }
}

/// A mounted ConfigMap keeps its files in hidden folders, and links to them.
fn folders(parent: &Path) -> Result<Vec<(String, PathBuf)>, SandboxError> {
    let entries = fs::read_dir(parent).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| unreadable(parent, &error))?.into_iter();
    let named = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    Ok(named.filter(|(name, path)| !name.starts_with('.') && path.is_dir()).collect())
}

fn unreadable(path: &Path, error: &io::Error) -> SandboxError {
    SandboxError::HealthDir(format!("{}: {error}", path.display()))
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.contains('/') == name.contains('/') && crate::health::glob(pattern, WILDCARD, name)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Each script's source is its own name.
    fn write(root: &Path, names: &[&str]) {
        for name in names {
            fs::create_dir_all(root.join(name)).unwrap();
            fs::write(root.join(name).join(FILE), name).unwrap();
        }
    }

    #[test]
    fn an_exact_name_wins_and_then_the_first_match() {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), &["_.cloud.test/_", "_.cloud.test/Db_", "s3.cloud.test/Bucket", "_/Widget", "Pod"]);
        let scripts = Scripts::read(root.path()).unwrap();
        for (group, kind, expected) in [
            ("s3.cloud.test", "Bucket", Some("s3.cloud.test/Bucket")),
            ("rds.aws.cloud.test", "DbCluster", Some("_.cloud.test/Db_")),
            ("s3.cloud.test", "Policy", Some("_.cloud.test/_")),
            ("cloud.test", "Policy", None),
            ("s3.cloud.test.org", "Policy", None),
            ("any.test", "Widget", Some("_/Widget")),
            ("", "Pod", Some("Pod")),
            ("metrics.test", "Pod", None),
        ] {
            assert_eq!(scripts.find(group, kind), expected, "{group}/{kind}");
        }
    }

    #[test]
    fn a_mounted_config_map_is_read_through_its_links() {
        let root = tempfile::tempdir().unwrap();
        write(&root.path().join("..2030_01_01"), &["example.test/Widget"]);
        symlink("..2030_01_01", root.path().join("..data")).unwrap();
        symlink("..data/example.test", root.path().join("example.test")).unwrap();
        assert_eq!(
            Scripts::read(root.path()).unwrap().sources.into_keys().collect::<Vec<_>>(),
            ["example.test/Widget"]
        );
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        let root = tempfile::tempdir().unwrap();
        let error = |path: &Path| Scripts::read(path).err().unwrap().to_string();
        assert!(error(&root.path().join("missing")).contains("missing: No such file"));
        fs::create_dir_all(root.path().join("a.test/B")).unwrap();
        symlink("gone", root.path().join("a.test/B").join(FILE)).unwrap();
        assert!(error(root.path()).contains("a.test/B/health.lua: No such file"));
    }
}
