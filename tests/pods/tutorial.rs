//! The tutorial's file and commands do what it says.

use crate::support::*;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

#[test]
fn its_gate_fails_for_the_secret_and_passes_once_that_exists() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().trusting(&[]).start();
    let file =
        TUTORIAL.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().replace("busybox:1.37", BUSYBOX);
    assert_contains(TUTORIAL, &[&ns.installgate(&["lint", "-f", "-"]).run_with_input(&file).succeeds()]);
    ns.apply(&file);

    let failure = ns.installgate(&["wait", "shop"]).run().exits_with(1).stdout;
    for told in [TUTORIAL, &failure] {
        let verdict = "failed at link web (BudgetExceeded): Deployment/web: 0 of 1 replicas available";
        assert_contains(told, &[verdict, "Cause (MissingSecret): Pod/web-", "Secret web-login does not exist"]);
    }
    ns.kubectl(&["create", "secret", "generic", "web-login", "--from-literal=password=example"]).run().succeeds();
    assert_eq!(link(&ns.gate_named("shop").wait_for_phase("Passed"), "web")["overran"], true);
}
