//! No gate sees a Secret's values, however trusted it is.

use crate::support::{Namespace, Run, assert_contains, json, wait_until};

const VALUE: &str = "correct-horse-battery";
const ENCODED: &str = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";

#[test]
fn values_reach_no_expression_status_event_log_or_metric() {
    let ns = Namespace::new();
    // kubectl copies what it applies into an annotation.
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": VALUE}});
    ns.kubectl(&["apply", "--filename=-"]).run_with_input(secret.to_string()).succeeds();
    let secret = ns.object("v1", "Secret", "s");
    assert_contains(&secret.get().to_string(), &[VALUE, ENCODED]);
    let operator = ns.operator().env("RUST_LOG", "trace").start();
    let gate = |name: &str, budget: &str, check: &str| {
        let target = format!("{{apiVersion: v1, kind: Secret, {check}}}");
        ns.gate(name, &format!("{{budget: {budget}, links: [{{name: only, waitFor: [{target}]}}]}}"))
    };
    let seen = "'<' + data.key + metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] + '>'";
    let script = "error('<' .. obj.data.key .. (obj.data.later or '?') .. '>')";

    let captures = gate("capture", "1h", &format!("name: s, capture: {{seen: \"{seen}\"}}"));
    let watches = gate("lua", "1h", &format!("name: s, lua: \"{script}\""));
    let guesses = gate("cel", "1s", "name: s, cel: size(data.key) > 0");
    let filters = gate("where", "1s", "all: true, where: \"data.key != ''\"");

    assert_eq!(captures.wait_for_phase("Passed")["captured"]["seen"], "<>");
    watches.wait_for_message("only", "<?>");
    wait_until("the Secret to be watched", || operator.metric("installgate_open_watches", &[]) > 0.0);
    secret.patch(&json!({"data": {"later": ENCODED}}));
    watches.wait_for_message("only", "<>");
    for gate in [guesses, filters] {
        gate.wait_for_evidence();
        gate.wait_for_event("LinkFailed");
    }

    let (gates, events) = (ns.list("installgate.io/v1alpha1", "InstallGate", ""), ns.list("v1", "Event", ""));
    assert_contains(&operator.log(), &["TRACE", "LinkFailed"]);
    for told in [json!(gates).to_string(), json!(events).to_string(), operator.log(), operator.metrics()] {
        assert!(!told.contains(VALUE) && !told.contains(ENCODED), "{told}");
    }
}
