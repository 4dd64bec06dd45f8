//! Shell completion. The script calls this program for each word, so that it can offer what the cluster has.

use std::time::Duration;

use clap::{Arg, CommandFactory, FromArgMatches};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell, env::Shells};

use super::{Connection, DefaultNamespace, Error, command::Cli, names};
use crate::cluster::gate_collection;

const VARIABLE: &str = "INSTALLGATE_COMPLETE";
/// Someone is waiting at the keyboard.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    if let Some(shell) = Shells::builtins().completer(&shell.to_string()) {
        let _ = shell.write_registration(VARIABLE, "installgate", "installgate", "installgate", &mut script);
    }
    String::from_utf8_lossy(&script).into_owned()
}

/// Prints the candidates and exits, if the script has asked for them.
pub fn answer_if_asked() {
    let grammar = || {
        Cli::command().mut_args(|it| with_candidates(it, "")).mut_subcommands(|command| {
            let name = command.get_name().to_owned();
            command.mut_args(|it| with_candidates(it, &name))
        })
    };
    CompleteEnv::with_factory(grammar).var(VARIABLE).complete();
}

fn with_candidates(argument: Arg, command: &str) -> Arg {
    let candidates: fn() -> Vec<String> = match (argument.get_id().as_str(), command) {
        ("namespaces", _) => || in_cluster(|_| kube::core::Request::new("/api/v1/namespaces")),
        ("context", _) => || written_connection().context_names(),
        ("state", _) => || ["Ready", "Exists", "Absent", "Serving", "Succeeded"].map(String::from).into(),
        ("goals", _) => || ["create", "delete", "condition=", "jsonpath="].map(String::from).into(),
        ("name", "status" | "retry") | ("names", "wait" | "why") => {
            || in_cluster(|namespace| gate_collection(Some(namespace)))
        }
        _ => return argument,
    };
    argument.add(ArgValueCandidates::new(move || candidates().into_iter().map(CompletionCandidate::new).collect()))
}

/// The flags that have been typed so far. Bash makes a word of an equals sign.
fn written_connection() -> Connection {
    let words =
        std::env::args_os().skip_while(|word| word != "--").skip(1).filter(|word| word != "=" && !word.is_empty());
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(words);
    matches.and_then(|matches| Connection::from_arg_matches(&matches)).unwrap_or_default()
}

fn in_cluster(kind: fn(&str) -> kube::core::Request) -> Vec<String> {
    let connection = written_connection();
    let list = async {
        let api = connection.open(connection.config(DefaultNamespace::OfPod)?, None).await?;
        let listed = names::list(&api, &kind(api.default_namespace()), "", "").await.unwrap_or_default();
        Ok::<_, Error>(listed.into_iter().filter_map(|it| it.name).collect())
    };
    super::block_on(async { tokio::time::timeout(PATIENCE, list).await.unwrap_or(Ok(Vec::new())) }).unwrap_or_default()
}
