//! What `make dist` produces, used from a folder outside the checkout.

use std::{
    env::consts,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{
    Answer, Build, Cluster, Namespace, Output, ROOT, Run, Server, Value, assert_contains, documents, items, json, text,
    wait_until, yaml,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CHART: &str = concat!("installgate-", env!("CARGO_PKG_VERSION"), ".tgz");
/// With a port, and a tag that YAML would read as a number.
const IMAGE: &str = "registry.example.com:5000/team/installgate:1.10";
const DOWNLOADS: &str = "https://downloads.example.com/installgate";
const SYSTEM: &str = "installgate-system";

static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
    let _ = fs::remove_dir_all(&folder);
    let settings = [format!("DIST={}", folder.display()), format!("IMAGE={IMAGE}"), format!("DOWNLOADS={DOWNLOADS}")];
    Command::new("make").arg("dist").args(settings).builds();
    folder
});

/// This machine's system and processor, as Go and krew name them.
fn platform() -> (String, String) {
    (consts::OS.replace("macos", "darwin"), consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"))
}

fn archive() -> String {
    let (os, arch) = platform();
    format!("installgate-{VERSION}-{os}-{arch}.tar.gz")
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A copy of the release, as a user would have downloaded it.
struct Download(TempDir);

impl Download {
    fn new() -> Self {
        let download = Self(TempDir::new().unwrap());
        for name in names(&DIST) {
            fs::copy(DIST.join(&name), download.path(&name)).unwrap();
        }
        download
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, command: &mut Command) -> Output {
        command.current_dir(&self.0).run()
    }

    fn unpack(&self) -> PathBuf {
        self.run(Command::new("tar").args(["-xzf", &archive()])).succeeds();
        self.path("installgate")
    }

    fn checksum(&self, name: &str) -> String {
        let digest = Sha256::digest(fs::read(self.path(name)).unwrap());
        digest.iter().fold(String::new(), |text, byte| format!("{text}{byte:02x}"))
    }

    /// Writes all but the archives again.
    fn manifests(&self, image: &str) -> Output {
        let mut command = Command::new(Path::new(ROOT).join("scripts/dist"));
        self.run(command.arg("manifests").env("DIST", self.0.path()).env("IMAGE", image).env("DOWNLOADS", DOWNLOADS))
    }
}

fn image_of(deployment: &Value) -> &str {
    text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"])
}

/// No node runs the Deployment, so the archive's binary stands in for its pods, under the installed account.
fn runs_gates(download: &Download, ns: &Namespace) {
    let deployment = format!("/apis/apps/v1/namespaces/{SYSTEM}/deployments/installgate");
    assert_eq!(image_of(&ns.cluster.api().get(&deployment).unwrap()), IMAGE);
    wait_until("gates to be served", || ns.kubectl(&["get", "installgates"]).run().code == Some(0));
    let binary = download.unpack();
    let _operator = ns.operator().binary(&binary).start();

    for (name, code) in [("default", 0), ("missing", 1)] {
        let target = format!("{{apiVersion: v1, kind: ServiceAccount, name: {name}, cel: has(metadata.uid)}}");
        let budget = if code == 0 { "10m" } else { "1s" };
        let gate = ns.gate(name, &format!("links: [{{name: account, budget: {budget}, waitFor: [{target}]}}]"));
        download.run(&mut ns.command(&binary, &["wait", name])).exits_with(code);

        fs::write(download.path("gate.json"), gate.get().to_string()).unwrap();
        download.run(&mut ns.command(&binary, &["run", "-f", "gate.json"])).exits_with(code);
    }
}

#[test]
fn the_binary_and_install_yaml_run_gates() {
    let download = Download::new();
    let ns = Cluster::bare().namespace();
    download.run(ns.cluster.command("kubectl").args(["apply", "--server-side", "-f", "install.yaml"])).succeeds();
    runs_gates(&download, &ns);
}

#[test]
fn the_binary_and_the_packaged_chart_run_gates() {
    let download = Download::new();
    let ns = Cluster::bare().namespace();
    download.run(&mut ns.helm(&["install", "installgate", CHART, "-n", SYSTEM, "--create-namespace"])).succeeds();
    runs_gates(&download, &ns);
}

/// A static glibc crashes in this module, which many hosts have in their nsswitch.conf.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_binary_resolves_a_name_through_the_hosts_nss_modules() {
    let download = Download::new();
    fs::write(download.path("nsswitch.conf"), "hosts: myhostname\n").unwrap();
    let on_such_a_host = |program: &Path, arguments: &[&str]| {
        let script = r#"mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@""#;
        let mut unshare = Command::new("unshare");
        download
            .run(unshare.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(program).args(arguments))
    };
    if on_such_a_host(Path::new("getent"), &["hosts", "shop.localhost"]).code != Some(0) {
        return crate::support::skip("libnss-myhostname, and the right to create namespaces");
    }
    let server = Server::on_loopback().answering(Answer::Nothing);
    let address = format!("shop.localhost:{}", server.address.port());
    on_such_a_host(&download.unpack(), &["run", "--tcp", &address, "--budget", "30s"]).succeeds();
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_binary_is_dynamic_and_needs_no_glibc_after_2_17() {
    let download = Download::new();
    let headers = download.run(Command::new("readelf").args(["--dynamic", "--version-info"]).arg(download.unpack()));
    let headers = headers.succeeds();
    assert_contains(&headers, &["[libc.so.6]"]);
    assert!(!headers.contains("PATH)"), "it looks for libraries in a folder of the build machine:\n{headers}");
    let minor = |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap();
    let newest = headers.split("GLIBC_2.").skip(1).map(minor).max().unwrap();
    assert!(newest <= 17, "it needs glibc 2.{newest}");
}

#[test]
fn the_checksums_cover_every_file() {
    let download = Download::new();
    let files = ["install.yaml", &archive(), CHART, "installgate.schema.json", "krew.yaml"].map(str::to_owned);
    assert_eq!(names(download.0.path())[1..], files);
    let mut listed: Vec<_> = download.read("SHA256SUMS").lines().map(str::to_owned).collect();
    listed.sort_by_key(|line| line[64..].to_owned());
    assert_eq!(listed, files.map(|name| format!("{}  {name}", download.checksum(&name))));
}

#[test]
fn the_krew_manifest_installs_the_archive_as_a_plugin() {
    let download = Download::new();
    let plugin = yaml(&download.read("krew.yaml"));
    assert_eq!(plugin["metadata"]["name"], "installgate");
    assert_eq!(plugin["spec"]["version"], format!("v{VERSION}"));
    let [entry] = items(&plugin["spec"]["platforms"]) else { panic!("expected one platform: {plugin}") };
    let (os, arch) = platform();
    assert_eq!(entry["selector"], json!({"matchLabels": {"os": os, "arch": arch}}));
    assert_eq!(entry["uri"], format!("{DOWNLOADS}/{}", archive()));
    assert_eq!(entry["sha256"], download.checksum(&archive()));

    // As krew does: unpack, and link to `bin` under the plugin's name from a folder on PATH.
    download.unpack();
    assert_contains(&download.read("LICENSE"), &["Apache License"]);
    fs::create_dir(download.path("bin")).unwrap();
    symlink(download.path(text(&entry["bin"])), download.path("bin/kubectl-installgate")).unwrap();
    let ns = Namespace::new();
    let kubectl = |arguments: &[&str]| {
        let script = r#"PATH=$PWD/bin:$PATH exec kubectl installgate "$@""#;
        download.run(ns.command("sh", &["-c", script, "sh"]).args(arguments)).succeeds()
    };
    assert_contains(&kubectl(&["--version"]), &[VERSION]);
    assert_contains(&kubectl(&["--help"]), &["Usage: kubectl installgate"]);
    let gate = "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {name: plugin}, spec: {links: [
        {name: account, waitFor: [{apiVersion: v1, kind: ServiceAccount, name: default, cel: has(metadata.uid)}]}]}}";
    fs::write(download.path("gate.yaml"), gate).unwrap();
    kubectl(&["run", "-f", "gate.yaml"]);
}

/// The workflow gathers archives from several machines before it writes the rest.
#[test]
fn the_manifests_take_in_other_machines_archives() {
    let download = Download::new();
    for platform in ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"] {
        fs::write(download.path(&format!("installgate-{VERSION}-{platform}.tar.gz")), platform).unwrap();
    }
    download.manifests(IMAGE).succeeds();
    let plugin = yaml(&download.read("krew.yaml"));
    assert_eq!(items(&plugin["spec"]["platforms"]).len(), 4);
    for entry in items(&plugin["spec"]["platforms"]) {
        let labels = &entry["selector"]["matchLabels"];
        let name = format!("installgate-{VERSION}-{}-{}.tar.gz", text(&labels["os"]), text(&labels["arch"]));
        assert_eq!(entry["uri"], format!("{DOWNLOADS}/{name}"));
        assert_eq!(entry["sha256"], download.checksum(&name));
        assert_contains(&download.read("SHA256SUMS"), &[&format!("{}  {name}\n", download.checksum(&name))]);
    }
}

#[test]
fn an_image_is_named_by_tag_or_digest() {
    let download = Download::new();
    let by_digest = format!("example.com/installgate@sha256:{}", "1".repeat(64));
    for image in [by_digest.clone(), by_digest.replace('@', ":2@")] {
        download.manifests(&image).succeeds();
        let charted = download.run(Cluster::shared().command("helm").args(["template", CHART])).succeeds();
        for stream in [charted, download.read("install.yaml")] {
            let deployment = documents(&stream).into_iter().find(|object| object["kind"] == "Deployment").unwrap();
            assert_eq!(image_of(&deployment), by_digest);
        }
    }
    for image in ["registry.example.com:5000/installgate", "installgate:", "a b:1", "installgate@sha256:1"] {
        assert_contains(&download.manifests(image).exits_with(2).stderr, &[image, "with a tag or a digest"]);
    }
}
