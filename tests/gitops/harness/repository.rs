//! The commits and charts that a story publishes.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{Cluster, Run, json};

/// The Git repository's folder, and its path on the server.
pub const GIT: &str = "repository.git";
pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Repository {
    cluster: Cluster,
    served: PathBuf,
    address: String,
}

impl Repository {
    pub(super) fn new(cluster: &Cluster, served: &Path, address: &str) -> Self {
        fs::create_dir_all(served.join(GIT)).unwrap();
        let repository = Self { cluster: cluster.clone(), served: served.into(), address: address.into() };
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.served.join(GIT).join(path), text);
    }

    pub fn write_folder(&self, folder: &str, files: &[(String, String)]) {
        for (path, text) in files {
            self.write(&format!("{folder}/{path}"), text);
        }
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.served.join(GIT).join(path)).unwrap();
        assert!(text.contains(from), "{path} has no {from:?}");
        self.write(path, &text.replace(from, to));
    }

    /// Returns the commit's hash.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message=Deploy"]);
        self.git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    /// Commits the files of an earlier commit again.
    pub fn revert_to(&self, commit: &str) -> String {
        self.restore(commit);
        self.commit()
    }

    pub fn restore(&self, commit: &str) {
        self.git(&["restore", "--source", commit, "."]);
    }

    /// Adds a chart to the Helm repository, and to the registry as `charts/NAME:VERSION`.
    pub fn publish(&self, name: &str, version: &str, files: &[(String, String)]) {
        let (source, charts) = (TempDir::new().unwrap(), self.served.join("charts"));
        for (path, text) in files {
            write(&source.path().join(path), text);
        }
        let metadata = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
        write(&source.path().join("Chart.yaml"), &metadata);
        let helm = || self.cluster.command("helm");
        helm().arg("package").arg(source.path()).arg("--destination").arg(&charts).run().succeeds();
        let url = format!("--url=http://{}/charts", self.address);
        helm().args(["repo", "index", &url]).arg(&charts).run().succeeds();

        let registry = self.served.join("v2/charts").join(name);
        let blob = |media_type: &str, content: &[u8]| {
            write(&registry.join("blobs").join(digest(content)), content);
            json!({"mediaType": media_type, "digest": digest(content), "size": content.len()})
        };
        let archive = fs::read(charts.join(format!("{name}-{version}.tgz"))).unwrap();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": blob("application/vnd.cncf.helm.config.v1+json", metadata.as_bytes()),
            "layers": [blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &archive)],
        })
        .to_string();
        for reference in [digest(manifest.as_bytes()), version.to_owned()] {
            write(&registry.join("manifests").join(reference), &manifest);
        }
    }

    pub fn withdraw_index(&self) {
        fs::remove_file(self.served.join("charts/index.yaml")).unwrap();
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.cluster.command("git").current_dir(self.served.join(GIT)).args(arguments).run().succeeds()
    }
}

pub fn digest(content: &[u8]) -> String {
    Sha256::digest(content).iter().fold("sha256:".to_owned(), |mut digest, byte| {
        write!(digest, "{byte:02x}").unwrap();
        digest
    })
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
}
