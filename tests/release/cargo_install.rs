//! `cargo install` gives a working program, from the packaged crate and from Git.

use std::{fs, path::Path, process::Command};

use crate::support::{Build, Namespace, ROOT, Run};

const CRATE: &str = concat!("installgate-", env!("CARGO_PKG_VERSION"));

/// Shares compiled dependencies with the checkout, but leaves the binary under test alone.
fn cargo(scratch: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    command.env("CARGO_TARGET_DIR", scratch.join("target"));
    command
}

fn install_and_run_a_gate(scratch: &Path, source: &[&str]) {
    // A profile of its own keeps this build of the crate from being taken for the checkout's.
    let apart = "--config=profile.dev.package.installgate.incremental=false";
    let mut install = cargo(scratch);
    install.current_dir(scratch).args(["install", "--locked", "--debug", "--root=installed", apart]).args(source);
    install.builds();

    let ns = Namespace::new();
    let gate = "
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: installed}
spec:
  links:
  - name: account
    waitFor: [{apiVersion: v1, kind: ServiceAccount, name: default, cel: metadata.name == 'default'}]";
    let mut run = ns.command(scratch.join("installed/bin/installgate"), &["run", "-f", "-", "-o", "json"]);
    let output = run.current_dir(scratch).run_with_input(gate).exits_with(0);
    assert_eq!(output.json()["status"]["phase"], "Passed");
}

#[test]
fn from_the_packaged_crate() {
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path();
    cargo(scratch).args(["package", "--locked", "--offline", "--allow-dirty", "--no-verify"]).builds();
    // -m dates the files now. With the archive's dates, cargo would reuse the last run's build.
    let archive = format!("target/package/{CRATE}.crate");
    Command::new("tar").current_dir(scratch).args(["-xmzf", &archive]).run().succeeds();
    install_and_run_a_gate(scratch, &["--offline", "--path", CRATE]);
}

#[test]
fn from_a_git_url() {
    // Always the same URL, because cargo keeps a clone and a build for each one.
    let repository = format!("{}/installgate.git", env!("CARGO_TARGET_TMPDIR"));
    let _ = fs::remove_dir_all(&repository);
    let git = |arguments: &[&str]| {
        let settings = ["--git-dir", &repository, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email=test"];
        Command::new("git").env("GIT_CONFIG_GLOBAL", "/dev/null").args(settings).args(arguments).builds();
    };
    git(&["init"]);
    git(&["add", "--all"]);
    git(&["commit", "--message", "The working tree"]);
    install_and_run_a_gate(tempfile::tempdir().unwrap().path(), &["--git", &format!("file://{repository}")]);
}
