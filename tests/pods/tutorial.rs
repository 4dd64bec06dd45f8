//! The files and commands of docs/get-started.md do what it says.

use std::fs;

use crate::support::*;

struct Reader {
    page: String,
    ns: Namespace,
}

impl Reader {
    /// The page's YAML block of this number, with an image that the node has.
    fn file(&self, number: usize) -> String {
        self.page.split("```yaml\n").nth(number).unwrap().split("```").next().unwrap().replace("busybox:1.37", BUSYBOX)
    }

    /// Runs a command of the page in the test's namespace. Both its output and the page must have the `shown` text.
    #[track_caller]
    fn follows(&self, line: &str, code: i32, shown: &[&str]) {
        assert_contains(&self.page, &[&format!("$ {line}\n")]);
        assert_contains(&self.page, shown);
        let line = line.replace(" -n shop", "");
        let words: Vec<_> = line.split(' ').collect();
        let program = if words[0] == "installgate" { BINARY } else { words[0] };
        assert_contains(&self.ns.command(program, &words[1..]).run().exits_with(code).stdout, shown);
    }
}

#[test]
fn the_missing_secret_and_the_second_deploy_are_both_caught() {
    let page = fs::read_to_string(format!("{ROOT}/docs/get-started.md")).unwrap();
    let reader = Reader { page, ns: Cluster::with_node().namespace() };
    let ns = &reader.ns;
    ns.apply(&reader.file(1));

    let secret = "Secret web-login does not exist";
    let failed = "failed at link web (BudgetExceeded): Deployment/web: 0 of 1 replicas available";
    let run = "installgate run -n shop deploy/database --budget 5m --then deploy/web --budget 30s";
    reader.follows(run, 1, &[failed, "Cause (MissingSecret): Pod/web-", secret]);
    // The page asks first, but a missing Secret is a cause only once it has lasted.
    reader.follows("installgate why -n shop", 1, &["MissingSecret", secret, "What to do: "]);
    reader.follows("kubectl create secret generic web-login -n shop --from-literal=password=example", 0, &[]);
    reader.follows("installgate run -n shop deploy/web", 0, &["Gate ", " passed in "]);

    let _operator = ns.operator().trusting(&[]).start();
    let gate = reader.file(2);
    assert_contains(&reader.page, &[&ns.installgate(&["lint", "-f", "-"]).run_with_input(&gate).succeeds()]);
    ns.apply(&gate);
    let wait = "installgate wait shop -n shop";
    reader.follows(wait, 0, &["/shop passed in "]);

    reader.follows("kubectl set resources deploy/web -n shop --requests=cpu=1000", 0, &[]);
    reader.follows("kubectl wait deploy/web -n shop --for=condition=Available", 0, &["condition met"]);
    reader.follows(wait, 1, &["failed at link web (BudgetExceeded)", "Cause (Unschedulable): Pod/web-"]);
    reader.follows("kubectl rollout undo deploy/web -n shop", 0, &[]);
    reader.follows(wait, 0, &["/shop passed in "]);
}
