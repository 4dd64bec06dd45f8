//! Users' expressions: those that do not parse, and those that run away.

use std::{fs, path::PathBuf};

use crate::support::{
    Gate, Namespace, Operator, Value, assert_contains, condition, json, link, text, timestamp, wait_until,
};

const LOOP: &str = "while true do end";

fn gate_with(ns: &Namespace, name: &str, mut target: Value) -> Gate {
    (target["apiVersion"], target["kind"]) = ("v1".into(), "ConfigMap".into());
    ns.try_gate(name, &json!({"links": [{"name": "only", "waitFor": [target]}]})).unwrap()
}

fn config_map(ns: &Namespace, name: &str) {
    ns.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{set: it}}}}}}"));
}

/// The processor time of the operator's workers that have ended, in seconds. Unlike the time on a clock, it does not
/// depend on how busy the machine is.
fn seconds_spent_in_workers(operator: &Operator) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", operator.id())).unwrap();
    let children = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(13).take(2);
    children.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>() / 100
}

/// Their folders in /proc.
fn workers(operator: &Operator) -> Vec<PathBuf> {
    let parent = format!("\nPPid:\t{}\n", operator.id());
    let is_worker = |it: &PathBuf| fs::read_to_string(it.join("status")).is_ok_and(|status| status.contains(&parent));
    fs::read_dir("/proc").unwrap().filter_map(|entry| Some(entry.ok()?.path())).filter(is_worker).collect()
}

#[test]
fn what_does_not_parse_makes_the_gate_invalid_with_its_path() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let nested = format!("{}true{}", "(".repeat(2000), ")".repeat(2000));
    for (name, target, field) in [
        ("cel", json!({"name": "it", "cel": "spec.ready =="}), "cel"),
        ("where", json!({"all": true, "where": "a b"}), "where"),
        ("capture", json!({"name": "it", "capture": {"fine": "kind", "broken": "'open"}}), "capture.broken"),
        ("lua", json!({"name": "it", "lua": "if then"}), "lua"),
        ("nested", json!({"name": "it", "require": nested}), "require"),
        ("chained", json!({"name": "it", "failWhen": format!("1{} == 0", "+1".repeat(2000))}), "failWhen"),
        ("lists", json!({"name": "it", "cel": "[".repeat(4000)}), "cel"),
    ] {
        let status = gate_with(&ns, name, target).wait_for_phase("Invalid");
        let path = format!("spec.links[0].waitFor[0].{field}: does not parse");
        assert_contains(text(&condition(&status, "Stalled")["message"]), &[&path]);
    }
    assert!(operator.is_running());
}

#[test]
fn a_runaway_is_an_error_on_its_own_gate_while_others_pass() {
    let ns = Namespace::new();
    config_map(&ns, "it");
    let _operator = ns.operator().start();
    let explosive = (0..6).fold("true".to_owned(), |inner, depth| format!("lists.range(50).all(x{depth}, {inner})"));
    let swelling = format!("['x']{}.size() > 0", ".map(s, s + s + s + s)".repeat(20));
    let runaways = [
        ("lua", LOOP, "time limit"),
        ("lua", "while true do pcall(function() while true do end end) end", "time limit"),
        ("lua", "string.match(string.rep('a', 99), string.rep('a*', 30) .. 'b')", "time limit"),
        ("lua", "local all = {} while true do all[#all + 1] = string.rep('x', 2^20) end", "memory limit"),
        ("cel", &explosive, "time limit"),
        ("require", &swelling, "memory limit"),
    ];
    let mut gates = Vec::new();
    for (index, (field, source, limit)) in runaways.into_iter().enumerate() {
        let gate = gate_with(&ns, &format!("runaway-{index}"), json!({"name": "it", field: source}));
        gates.push((gate, format!("error in {field}: it ran past the {limit}")));
    }
    let honest = json!({"name": "it", "cel": "metadata.name == 'it'", "lua": "return {status = 'Healthy'}"});
    gate_with(&ns, "honest", honest).wait_for_phase("Passed");
    for (gate, error) in gates {
        assert_eq!(gate.wait_for_message("only", &error)["phase"], "Waiting");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_runaway_is_run_once_for_a_whole_set_and_again_only_on_new_input() {
    let ns = Namespace::new();
    (0..300).for_each(|index| config_map(&ns, &format!("member-{index:03}")));
    let operator = ns.operator().start();
    let script =
        format!("if obj.metadata.name == 'member-000' and not obj.data then {LOOP} end return {{status = 'Healthy'}}");
    let selector = json!({"matchLabels": {"set": "it"}});
    let every = gate_with(&ns, "every", json!({"selector": selector, "lua": LOOP}));
    let one = gate_with(&ns, "one", json!({"selector": selector, "lua": script}));
    one.wait_for_message("only", "time limit");
    every.wait_for_message("only", "time limit");

    // Long enough for both sets to be read again, twice.
    let status = every.wait_until_link_has_spent("only", 14);
    assert_contains(text(&link(&status, "only")["message"]), &["time limit"]);
    assert!((1..=4).contains(&seconds_spent_in_workers(&operator)), "{}", seconds_spent_in_workers(&operator));

    ns.object("v1", "ConfigMap", "member-000").patch(&json!({"data": {"mended": "yes"}}));
    one.wait_for_phase("Passed");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn workers_start_only_for_expressions_have_no_environment_and_end_when_idle() {
    let ns = Namespace::new();
    config_map(&ns, "it");
    let operator = ns.operator().start();
    gate_with(&ns, "plain", json!({"name": "it"})).wait_for_phase("Passed");
    assert_eq!(workers(&operator).len(), 0);

    gate_with(&ns, "cel", json!({"name": "it", "cel": "true"})).wait_for_phase("Passed");
    let environments: Vec<_> = workers(&operator).iter().map(|it| fs::read(it.join("environ")).unwrap()).collect();
    assert!(!environments.is_empty() && environments.iter().all(Vec::is_empty), "{environments:?}");
    wait_until("the workers to end", || workers(&operator).is_empty());
}

#[test]
fn a_script_that_reads_the_clock_is_run_again_with_no_change_to_its_object() {
    let ns = Namespace::new();
    config_map(&ns, "it");
    let _operator = ns.operator().start();
    let due = jiff::Timestamp::now().as_second() + 4;
    let script = format!("return {{status = os.time() >= {due} and 'Healthy' or 'Progressing'}}");
    let status = gate_with(&ns, "clock", json!({"name": "it", "lua": script})).wait_for_phase("Passed");
    assert!(timestamp(&link(&status, "only")["finishedAt"]).as_second() >= due);
}
