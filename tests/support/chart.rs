//! Charts that a test writes, and the two Helms that install them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use tempfile::TempDir;

use super::{Namespace, ROOT};

static HELM_3: LazyLock<PathBuf> = LazyLock::new(|| {
    let found = Command::new(Path::new(ROOT).join("scripts/tools")).arg("helm3").output().unwrap();
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    let path = String::from_utf8(found.stdout).unwrap();
    path.trim().split(':').map(|folder| Path::new(folder).join("helm3")).find(|helm| helm.exists()).unwrap()
});

pub struct Chart {
    folder: TempDir,
    helm: PathBuf,
}

impl Chart {
    /// For Helm 4, with one file of templates.
    pub fn new(templates: &str) -> Self {
        let chart = Self { folder: TempDir::new().unwrap(), helm: "helm".into() };
        chart.with("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}").with("templates/all.yaml", templates)
    }

    pub fn with(self, file: &str, text: &str) -> Self {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        self
    }

    pub fn for_helm_3(self) -> Self {
        Self { helm: HELM_3.clone(), ..self }
    }

    pub fn path(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    /// `installgate run OWN -- helm ARGUMENTS`, with `CHART` for this chart.
    pub fn beside(&self, ns: &Namespace, own: &str, arguments: &str) -> Command {
        let mut command = ns.installgate(&["run"]);
        let arguments = arguments.split_whitespace().map(|word| if word == "CHART" { self.path() } else { word });
        command.args(own.split_whitespace()).arg("--").arg(&self.helm).args(arguments);
        command
    }

    pub fn helm(&self, ns: &Namespace, arguments: &[&str]) -> Command {
        ns.command(&self.helm, arguments)
    }

    /// `helm upgrade --install shop`.
    pub fn upgrade(&self, ns: &Namespace, flags: &[&str]) -> Command {
        let mut command = self.helm(ns, &["upgrade", "--install", "shop"]);
        command.arg(self.folder.path()).args(flags);
        command
    }
}
