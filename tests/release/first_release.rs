//! Hook Jobs pin old images, so 0.1.0's `wait` must read what every later operator stores.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::*;

const COMMIT: &str = "4f75284";

/// `None` in a copy of the source that has no history.
fn build() -> Option<PathBuf> {
    let git = |arguments: &[&str]| Command::new("git").current_dir(ROOT).args(arguments).run();
    if git(&["rev-parse", "--is-shallow-repository"]).stdout.trim() != "false" {
        return None;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("first-release");
    fs::create_dir_all(&folder).unwrap();
    git(&["archive", COMMIT, "--output", folder.join("source.tar").to_str().unwrap()]).succeeds();
    Command::new("tar").current_dir(&folder).args(["-xf", "source.tar"]).run().succeeds();
    let mut cargo = Command::new(env!("CARGO"));
    // Shares compiled dependencies with the checkout.
    cargo.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.env("CARGO_TARGET_DIR", folder.join("target")).current_dir(&folder).args(["build", "--locked"]).builds();
    Some(folder.join("target/debug/installgate"))
}

#[test]
fn its_wait_gives_the_verdict_of_every_stored_gate() {
    let Some(binary) = build() else {
        return writeln!(io::stderr(), "SKIPPED: building 0.1.0 needs the repository's whole history").unwrap();
    };
    let ns = Namespace::named(&Cluster::shared(), stored::NAMESPACE);
    assert_eq!(ns.command(&binary, &["--version"]).run().succeeds(), "installgate 0.1.0\n");
    for recording in stored::recordings() {
        for gate in stored::restore(&ns, &recording) {
            let (status, output) = (gate.status(), ns.command(&binary, &["wait", &gate.name, "--timeout=0"]).run());
            let output = output.exits_with(i32::from(status["phase"] != "Passed"));
            let current = items(&status["links"]).iter().find(|link| link["name"] == status["currentLink"]);
            let words = match (text(&status["phase"]), current) {
                ("Passed", _) => vec!["passed in".into()],
                ("Failed", Some(link)) => {
                    vec![format!("failed at link {} ({})", text(&link["name"]), text(&link["reason"]))]
                }
                ("Waiting", Some(link)) => vec![format!("waiting at link {}", text(&link["name"]))],
                _ => vec!["is invalid".into(), text(&condition(&status, "Ready")["message"]).to_owned()],
            };
            let told = output.stdout + &output.stderr;
            assert_contains(&told, &words.iter().map(String::as_str).collect::<Vec<_>>());
            assert_contains(&told, &[text(&status["cause"]["message"])]);
            gate.delete();
        }
    }
}
