//! kuberc's `credentialPluginPolicy`. Each plugin leaves a mark and fails, so nothing is ever dialled.

use std::{fs, os::unix::fs::PermissionsExt};

use tempfile::TempDir;

use crate::{installgate, support::*};

const BETA: &str = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n";
const DENY: &str = "credentialPluginPolicy: DenyAll";

/// A home with the plugins `bin/login` and `other/login`. Only the first is in `PATH`.
struct Home(TempDir);

impl Home {
    fn new(command: &str, kuberc: &str) -> Self {
        let home = Self(TempDir::new().unwrap());
        for folder in ["bin", "other"] {
            let plugin = format!("{folder}/login");
            home.write(&plugin, &format!("#!/bin/sh\necho {folder} > ~/ran\nexit 1\n"));
            fs::set_permissions(home.0.path().join(plugin), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": command,
            "env": [{"name": "PATH", "value": "~/other"}]});
        let config = json!({"current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:0"}}],
            "users": [{"name": "u", "user": {"exec": exec}}]});
        home.write(".kube/config", &config.to_string());
        home.write(".kube/kuberc", kuberc);
        home
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', self.0.path().to_str().unwrap())
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.expand(content)).unwrap();
    }

    /// The folder of the plugin that ran, or else the error. A setting is a flag or a variable.
    fn run(&self, settings: &[&str]) -> Result<String, String> {
        let mut command = installgate(&["status", "shop"]);
        command.env("HOME", self.0.path()).env("PATH", self.expand("~/bin"));
        for setting in settings.iter().map(|it| self.expand(it)) {
            let (name, value) = setting.split_once('=').unwrap();
            if name.starts_with('-') {
                command.arg(&setting)
            } else {
                command.env(name, value)
            };
        }
        let (output, mark) = (command.run().exits_with(3), self.0.path().join("ran"));
        let ran = fs::read_to_string(&mark).map_err(|_| output.stderr)?;
        fs::remove_file(mark).unwrap();
        Ok(ran.trim().to_owned())
    }
}

fn allow(entry: &str) -> String {
    format!("{BETA}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{command: else}}, {{{entry}}}]")
}

#[test]
fn the_allowlist_compares_paths_and_the_checked_path_is_what_runs() {
    for (command, entry, ran) in [
        ("login", "command: login", Some("bin")),
        ("login", "name: login", Some("bin")),
        ("login", "command: '~/bin/login'", Some("bin")),
        ("../bin/login", "command: login", Some("bin")),
        ("~/other/login", "command: '~/other/login'", Some("other")),
        ("~/other/login", "command: login", None),
        ("~/bin/../other/login", "command: '~/bin/login'", None),
        ("login", "command: '~/other/login'", None),
        ("login", "command: '~/bin/*'", None),
    ] {
        let result = Home::new(command, &allow(entry)).run(&[]);
        assert_eq!(result.as_deref().ok(), ran, "{command} {entry}: {result:?}");
        result.err().inspect(|error| assert_contains(error, &[".kube/kuberc", "credentialPluginPolicy: Allowlist"]));
    }
    assert!(Home::new("login", &allow("command: login")).run(&["PATH=~"]).unwrap_err().contains("not in PATH"));
}

#[test]
fn the_flag_wins_over_the_variable_and_that_over_the_default_file() {
    let home = Home::new("~/bin/login", &format!("{BETA}{DENY}"));
    home.write("open", BETA);
    assert_contains(&home.run(&[]).unwrap_err(), &["bin/login may not run", ".kube/kuberc", DENY]);
    for (settings, runs) in [
        (&["KUBERC=~/open"][..], true),
        (&["KUBERC=off"], true),
        (&["KUBECTL_KUBERC=False"], true),
        (&["KUBECTL_KUBERC=true", "KUBERC="], false),
        (&["--kuberc=~/open", "KUBERC=~/.kube/kuberc"], true),
        (&["--kuberc=~/open", "KUBERC=off"], false),
        (&["KUBERC=~/missing"], false),
    ] {
        assert_eq!(home.run(settings).is_ok(), runs, "{settings:?}");
    }
    fs::remove_file(home.0.path().join(".kube/kuberc")).unwrap();
    assert!(home.run(&[]).is_ok());
}

#[test]
fn the_first_document_of_a_known_version_counts() {
    let [alpha, later] = ["v1alpha1", "v9"].map(|version| BETA.replace("v1beta1", version));
    for (kuberc, runs) in [
        (String::new(), true),
        (format!("{alpha}{DENY}"), true),
        (format!("{later}---\n{BETA}{DENY}"), false),
        (format!("{BETA}---\n{BETA}{DENY}"), true),
    ] {
        assert_eq!(Home::new("~/bin/login", &kuberc).run(&[]).is_ok(), runs, "{kuberc}");
    }
}

#[test]
fn a_file_that_does_not_load_forbids_the_plugin() {
    for kuberc in [
        "{".to_owned(),
        DENY.to_owned(),
        format!("{BETA}credentialPluginPolicy: allowall"),
        format!("{BETA}credentialPluginPolicy: [AllowAll]"),
        format!("{BETA}credentialPluginPolicy: Allowlist"),
        format!("{BETA}credentialPluginAllowlist: [{{command: login}}]"),
        allow(""),
        allow("command: login, name: other"),
        allow("command: '~/bin//login'"),
    ] {
        let error = Home::new("~/bin/login", &kuberc).run(&[]).unwrap_err();
        assert_contains(&error, &["cannot load credentialPluginPolicy from", ".kube/kuberc"]);
    }
}
