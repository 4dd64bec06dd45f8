//! Runs a credential plugin: a kubeconfig's `exec`. kube's runner starts a plugin three times, and with no timeout.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use jiff::Timestamp;
use kube::config::ExecInteractiveMode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, process::Command};

use crate::concurrency::KillGroupOnDrop;

/// With a terminal, someone may be logging in.
const ATTENDED_TIMEOUT: Duration = Duration::from_mins(5);
const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: u64 = 1024 * 1024;

#[derive(Clone)]
pub struct ExecPlugin {
    pub command: PathBuf,
    /// Why kuberc forbids it. A command that needs no credentials works all the same.
    pub refusal: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub api_version: String,
    pub interactive_mode: ExecInteractiveMode,
    pub install_hint: String,
    /// What the plugin is told of the cluster, under `provideClusterInfo`.
    pub cluster: Option<Value>,
}

/// The `status` of the ExecCredential that a plugin prints.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ExecCredential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

impl ExecPlugin {
    pub async fn run(&self) -> Result<ExecCredential, String> {
        if let Some(why) = &self.refusal {
            return Err(self.error(&format!("may not run: {why}")));
        }
        let is_attended = io::stdin().is_terminal() || io::stderr().is_terminal();
        let limit = if is_attended { ATTENDED_TIMEOUT } else { UNATTENDED_TIMEOUT };
        let output = tokio::time::timeout(limit, self.output(is_attended)).await;
        let output = output.map_err(|_| self.timed_out(limit))?;
        output.and_then(|output| parse(&output)).map_err(|why| self.error(&why))
    }

    pub fn timed_out(&self, limit: Duration) -> String {
        self.error(&format!("did not end within {}s", limit.as_secs()))
    }

    fn error(&self, why: &str) -> String {
        format!("the credential plugin {} {why}", self.command.display())
    }

    async fn output(&self, is_attended: bool) -> Result<Vec<u8>, String> {
        let interactive = self.interactive_mode != ExecInteractiveMode::Never && io::stdin().is_terminal();
        if self.interactive_mode == ExecInteractiveMode::Always && !interactive {
            return Err("has interactiveMode: Always, and standard input is not a terminal".into());
        }
        let mut info =
            json!({"kind": "ExecCredential", "apiVersion": self.api_version, "spec": {"interactive": interactive}});
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        let mut command = Command::new(&self.command);
        command.args(&self.args).envs(self.env.iter().cloned()).env("KUBERNETES_EXEC_INFO", info.to_string());
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
        // In a group of its own, it can be ended with its children. But only our group may use the terminal.
        if !is_attended {
            command.process_group(0);
        }
        let mut child = command.kill_on_drop(true).spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.install_hint.is_empty() => "was not found: install it".to_owned(),
            io::ErrorKind::NotFound => format!("was not found: {}", self.install_hint),
            _ => format!("cannot be started: {error}"),
        })?;
        let group = (!is_attended).then(|| KillGroupOnDrop::led_by(&child));

        let (mut output, unreadable) = (Vec::new(), |error: io::Error| format!("cannot be read: {error}"));
        if let Some(stdout) = child.stdout.take() {
            stdout.take(OUTPUT_BYTES + 1).read_to_end(&mut output).await.map_err(unreadable)?;
        }
        if output.len() as u64 > OUTPUT_BYTES {
            return Err("printed more than 1 MiB".into());
        }
        let status = child.wait().await.map_err(unreadable)?;
        // A plugin that has ended may leave an agent running on purpose.
        group.into_iter().for_each(KillGroupOnDrop::spare);
        if status.success() { Ok(output) } else { Err(format!("failed with {status}")) }
    }
}

/// Errors never quote the output, which holds secrets.
fn parse(output: &[u8]) -> Result<ExecCredential, String> {
    let printed = serde_json::from_slice::<Value>(output).ok().or_else(|| serde_saphyr::from_slice(output).ok());
    let status = printed.as_ref().and_then(|printed| printed.get("status"));
    let status = status.ok_or("printed no ExecCredential with a status")?;
    let mut credential: ExecCredential = serde_path_to_error::deserialize(status)
        .map_err(|error| format!("printed an ExecCredential whose status is malformed at {}", error.path()))?;
    for field in [&mut credential.token, &mut credential.client_certificate_data, &mut credential.client_key_data] {
        field.take_if(|text| text.is_empty());
    }
    match (&credential.token, &credential.client_certificate_data, &credential.client_key_data) {
        (None, None, None) => Err("printed neither a token nor a client certificate".into()),
        (_, Some(_), None) | (_, None, Some(_)) => Err("printed only one of a client certificate and its key".into()),
        _ => Ok(credential),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_output_is_named_and_not_quoted() {
        for (output, message) in [
            ("hunter2", "no ExecCredential"),
            ("", "no ExecCredential"),
            (r#"{"status": {"token": ""}}"#, "neither"),
            (r#"{"status": {"clientKeyData": "hunter2"}}"#, "only one"),
            (r#"{"status": {"token": "a", "expirationTimestamp": "hunter2"}}"#, "at expirationTimestamp"),
        ] {
            let error = parse(output.as_bytes()).err().unwrap();
            assert!(error.contains(message) && !error.contains("hunter2"), "{error}");
        }
        assert_eq!(parse(b"status:\n  token: a\n").unwrap().token.as_deref(), Some("a"));
    }
}
