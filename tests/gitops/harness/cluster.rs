//! The cluster that the caller named. There is no default, since the stories create and delete things in it.

use std::{env, fs, path::Path, process::Command};

use crate::support::{Cluster, ROOT, Run};

pub fn named(folder: &Path) -> Cluster {
    let context = env::var("INSTALLGATE_GITOPS_CONTEXT").unwrap_or_default();
    assert!(!context.is_empty(), "name a disposable cluster: make test-gitops CONTEXT=NAME");
    let tools = Command::new(Path::new(ROOT).join("scripts/tools")).args(["kubectl", "helm"]).output().unwrap();
    assert!(tools.status.success(), "{}", String::from_utf8_lossy(&tools.stderr));
    let path = format!("{}:{}", String::from_utf8_lossy(&tools.stdout).trim(), env::var("PATH").unwrap());

    // The copy has no other context, so no client can stray.
    let view = ["config", "view", "--minify", "--flatten", "--context", &context];
    let kubeconfig = Command::new("kubectl").env("PATH", &path).args(view).run().succeeds();
    fs::write(folder.join("kubeconfig"), kubeconfig).unwrap();
    let home = folder.display();
    fs::write(folder.join("environment"), format!("PATH={path}\nHOME={home}\nKUBECONFIG={home}/kubeconfig\n")).unwrap();
    Cluster::existing(folder)
}
