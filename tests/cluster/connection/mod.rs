//! The commands connect wherever kubectl does. Each case runs the real kubectl beside them.

mod certificates;
mod credentials;
mod files;
mod helm;
mod proxies;
mod servers;

use crate::support::*;

/// Lets a user read in the namespace, and nowhere else.
fn let_view(ns: &Namespace, subject: &str) {
    let name = format!("view-{:08x}", fastrand::u32(..));
    ns.kubectl(&["create", "rolebinding", &name, "--clusterrole=view", subject]).run().succeeds();
}

/// Starts `run` on a gate that waits for the ConfigMap `late`.
fn start_waiting(config: &Kubeconfig, budget: &str) -> Process {
    let spec =
        format!("links: [{{name: a, budget: {budget}, waitFor: [{{apiVersion: v1, kind: ConfigMap, name: late}}]}}]");
    let run = config.command(BINARY).args(["run", "-f", "-"]).start_with_input(gate_file(&spec).as_bytes());
    wait_until("it waits", || run.stdout().contains("does not exist"));
    run
}

fn end_the_wait(ns: &Namespace) {
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}");
}

/// Makes the user a credential plugin: a shell script, run in the kubeconfig's folder, that counts its runs.
fn use_plugin(config: &mut Kubeconfig, script: &str) {
    let script = format!("cd \"$0\" && echo \"$KUBERNETES_EXEC_INFO\" | grep . >>runs && {script}");
    let (api_version, args) = ("client.authentication.k8s.io/v1", json!(["-c", script, config.folder]));
    config.user =
        json!({"exec": {"apiVersion": api_version, "command": "sh", "args": args, "interactiveMode": "IfAvailable"}});
}

/// Writes what `cat credential` prints as a plugin.
fn set_credential(config: &Kubeconfig, status: &Value) {
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    config.file("credential", credential.to_string());
}

/// What the plugin was told in each run since the last call.
fn take_plugin_runs(config: &Kubeconfig) -> Vec<Value> {
    let runs = std::fs::read_to_string(config.folder.join("runs")).unwrap_or_default();
    config.file("runs", "");
    runs.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `kubectl proxy`, which adds the administrator's credentials, and its `HOST:PORT`.
fn kubectl_proxy(ns: &Namespace) -> (Process, String) {
    let process = ns.kubectl(&["proxy", "--port=0", "--address=127.0.0.1"]).start();
    let serving = || Some(process.stdout().strip_suffix('\n')?.rsplit(' ').next()?.to_owned());
    let address = wait_for("kubectl proxy to serve", serving);
    (process, address)
}
