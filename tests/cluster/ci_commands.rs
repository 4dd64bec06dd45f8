//! Nothing that a command prints is a command to a CI runner.

use std::fs;

use crate::support::*;

const FOREIGN: &str = "::error::a ##[warning]b ##vso[task.complete]c";

/// By the rules of GitHub's runner and Azure's agent.
#[track_caller]
fn assert_harmless(printed: &str) {
    for line in console::strip_ansi_codes(printed).split(['\n', '\r']) {
        let is_command = line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[");
        assert!(!is_command, "a runner would obey {line:?} in:\n{printed}");
    }
}

/// Also asserts that the foreign text was shown at all.
#[track_caller]
fn shows_it_harmlessly(output: &Output) {
    let printed = format!("{}\n{}", output.stdout, output.stderr);
    assert_contains(&printed, &["[warning]b"]);
    assert_harmless(&printed);
}

fn stuck_widget(message: &str) -> Namespace {
    let ns = Namespace::new();
    ns.widget("db").set_condition("Ready", "False", "Working", message);
    ns
}

#[test]
fn an_objects_message_is_escaped_by_every_command_and_json_keeps_it() {
    let ns = stuck_widget(FOREIGN);
    let operator = ns.operator().args(&["--log-format=json"]).start();
    let stored = ns.gate_on_widget("app", "db", "budget: 1s").wait_for_phase("Failed");
    let widget = ns.object(WIDGET_API, "Widget", "db").get().to_string();
    for (arguments, message) in [
        ("run widgets.example.com/db --budget 0s", "/status/links/0/message"),
        ("wait app", "/status/links/0/message"),
        ("status app", "/status/links/0/message"),
        ("status", "/items/0/status/links/0/message"),
        ("health -f -", "/message"),
    ] {
        let print = |format| {
            let mut command = ns.installgate(&arguments.split(' ').collect::<Vec<_>>());
            let output = command.args(["-o", format]).env("RUST_LOG", "installgate=debug").run_with_input(&widget);
            shows_it_harmlessly(&output);
            output
        };
        print("text");
        assert_contains(text(print("json").json().pointer(message).unwrap()), &[FOREIGN]);
    }
    assert_contains(text(&stored["links"][0]["message"]), &[FOREIGN]);

    wait_until("the failure to be logged", || operator.log().contains("[warning]b"));
    let log = operator.log();
    assert_harmless(&log);
    let line = log.lines().find(|line| line.contains("[warning]b")).unwrap();
    assert_contains(&serde_json::from_str::<Value>(line).unwrap().to_string(), &[FOREIGN]);
}

#[test]
fn reports_can_be_printed() {
    let (ns, folder) = (stuck_widget(FOREIGN), tempfile::tempdir().unwrap());
    let mut run = ns.installgate(&["run", "widgets.example.com/db", "--budget=0s", "--junit=a", "--summary=b"]);
    run.current_dir(&folder).run().exits_with(1);
    let [junit, summary] = ["a", "b"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    assert_contains(&junit, &["#&#35;[warning]b"]);
    assert_contains(&summary, &["[warning]b"]);
    assert_harmless(&(junit + &summary));
}

#[test]
fn a_wrapped_line_does_not_start_with_a_command() {
    if !has_program("script") {
        return;
    }
    let ns = stuck_widget(&"::error::again ".repeat(20));
    let line = format!("stty cols 60 rows 24; exec '{BINARY}' run widgets.example.com/db --budget 1s");
    let mut terminal = ns.command("script", &["--quiet", "--return", "--command", &line, "/dev/null"]);
    let screen = terminal.env("TERM", "xterm").env("NO_COLOR", "1").run().exits_with(1).stdout;
    assert_harmless(&screen);
    assert_contains(&screen, &["\n  \\x3a:error::again"]);
}

#[test]
fn a_printed_gate_keeps_its_values() {
    let ns = Namespace::new();
    let cel = format!("metadata.name != '''\n{FOREIGN}\n'''");
    let spec =
        json!({"links": [{"name": "a", "waitFor": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "cel": cel}]}]});
    let printed = ns.installgate(&["run", "--print-gate", "-f", "-"]).run_with_input(gate_file(&spec.to_string()));
    shows_it_harmlessly(&printed);
    let created = ns.kubectl(&["create", "--dry-run=server", "-f", "-", "-o", "json"]).run_with_input(printed.stdout);
    assert_eq!(created.exits_with(0).json()["spec"], spec);
}

#[test]
fn errors_that_quote_the_input_are_escaped() {
    let (ns, lines) = (Namespace::new(), format!("a\n{FOREIGN}"));
    shows_it_harmlessly(&ns.installgate(&["run", "cm/a", "--state", &lines]).run().exits_with(2));
    shows_it_harmlessly(&ns.installgate(&["status", "--context", &lines]).run().exits_with(2));
    let gate = gate_file(&json!({FOREIGN: 1}).to_string());
    for command in ["lint", "rbac", "run"] {
        shows_it_harmlessly(&ns.installgate(&[command, "-f", "-"]).run_with_input(&gate).exits_with(2));
    }
}
