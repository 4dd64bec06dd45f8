//! What people expect of a tool that is like kubectl.

use std::{path::Path, time::Instant};

use crate::support::{BINARY, Chart, Cluster, Namespace, Run, assert_contains, json, wait_for, wait_until, yaml};

/// A command gives up its one lookup after 2 s, so on a busy cluster it is run again.
#[test]
fn a_near_miss_is_suggested_while_the_wait_goes_on() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    ns.deployment("storefront");
    other.deployment(&other.name);
    Chart::new("").upgrade(&ns, &[]).run().succeeds();
    ns.gate_on("storage", "5m", "{apiVersion: v1, kind: ConfigMap, name: a}");
    for (line, advice) in [
        (
            "run cm/later --then deploy/storefrnot".to_owned(),
            "Deployment/storefrnot does not exist: did you mean storefront?".to_owned(),
        ),
        (format!("wait deploy/{}", other.name), format!("did you mean the one in namespace {}?", other.name)),
        (format!("run pods --all -n {}x", ns.name), format!("does not exist: did you mean {}?", ns.name)),
        ("run --helm-release shpo".into(), "Helm release shpo does not exist: did you mean shop?".into()),
        ("wait storgae --appear-within 5m".into(), "did you mean storage?".into()),
    ] {
        let start = || (ns.installgate(&line.split(' ').collect::<Vec<_>>()).start(), Instant::now());
        let (mut waiting, mut started) = start();
        wait_until(&format!("{line} to print {advice:?}"), || {
            let has_advice = (waiting.stdout() + &waiting.stderr()).contains(&advice);
            assert!(waiting.is_running(), "{line}");
            if !has_advice && started.elapsed().as_secs() >= 10 {
                (waiting, started) = start();
            }
            has_advice
        });
    }
    for (line, code, advice) in [
        ("run deploy/storefrnot --budget 0s", 1, "did you mean storefront?"),
        ("why deploy/storefrnot", 1, "did you mean storefront?"),
        ("status storgae", 2, "did you mean storage?"),
        ("run deploymnet/a", 2, "did you mean deployment?"),
        ("status deploy/web", 2, "`installgate why deploy/web`"),
    ] {
        wait_until(&format!("{line} to print {advice:?}"), || {
            let output = ns.installgate(&line.split(' ').collect::<Vec<_>>()).run().exits_with(code);
            (output.stdout + &output.stderr).contains(advice)
        });
    }
}

#[test]
fn a_timing_or_a_namespace_that_is_given_twice_is_for_its_own_link() {
    let ns = Namespace::new();
    let print = |line: &str| {
        let words: Vec<_> = ["run", "--print-gate", "-o", "yaml"].into_iter().chain(line.split(' ')).collect();
        yaml(&ns.installgate(&words).run().succeeds())
    };
    let gate = print(
        "deploy/db --budget 15m -n data --then job/migrate --budget 2m --fail-after 1s --then deploy/old --for=delete -n old --log-lines 5",
    );
    let expected = "
        diagnostics: {logLines: 5}
        links:
        - {name: db, budget: 15m, failAfter: 1s, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: db, namespace: data}]}
        - {name: migrate, budget: 2m, failAfter: 1s, waitFor: [{apiVersion: batch/v1, kind: Job, name: migrate}]}
        - {name: old, failAfter: 1s, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: old, namespace: old, state: Absent}]}";
    assert_eq!((&gate["spec"], &gate["metadata"]["namespace"]), (&yaml(expected), &json!(ns.name)));
    let gate = print("deploy/db --then job/migrate --budget 2m -n data");
    assert_eq!((&gate["spec"]["budget"], &gate["metadata"]["namespace"]), (&json!("2m"), &json!("data")));

    let twice = ns.installgate(&["run", "deploy/db", "--budget", "1m", "--budget", "2m"]).run().exits_with(2);
    assert_contains(&twice.stderr, &["--budget is given twice in one link"]);
    let secret =
        ns.installgate(&["run", "secret/a", "--for=jsonpath={.data.key}=x", "--print-gate"]).run().exits_with(0);
    assert_contains(&secret.stderr, &["warning: a Secret's values"]);
}

#[test]
fn a_printed_gate_works_or_says_what_it_lacks() {
    let ns = Namespace::new();
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}");
    let print = |line: &str| {
        wait_for("a busy cluster to answer in time", || {
            let output =
                ns.installgate(&["run", "--print-gate", "--name", "it"]).args(line.split(' ')).run().exits_with(0);
            (!output.stderr.contains("did not answer in time")).then_some(output)
        })
    };
    for line in ["--helm-release shop", "nodes --all", "cm/settings -n kube-system --then cm/a -n default"] {
        assert_contains(&print(line).stderr, &["under the operator it cannot pass", "installgate rbac"]);
    }
    let printed = print("cm/settings --for=jsonpath={.data.mode}=fast");
    assert!(!printed.stderr.contains("cannot pass"), "{}", printed.stderr);
    ns.kubectl(&["apply", "-f", "-"]).run_with_input(printed.stdout).succeeds();
    let _operator = ns.operator().trusting(&[]).start();
    ns.kubectl(&["label", "igate/it", &ns.shard()]).run().succeeds();
    ns.installgate(&["wait", "it"]).run().succeeds();
}

#[test]
fn kubectl_and_status_show_where_a_gate_stands() {
    let ns = Namespace::new();
    let gate = ns.gate_on("shop", "1s", "{apiVersion: v1, kind: ConfigMap, name: settings}");
    let get = || ns.kubectl(&["get", "igate", "-o", "wide"]).run().succeeds();
    assert_contains(&get(), &["no operator has seen the gate yet"]);
    let _operator = ns.operator().start();
    gate.wait_for_evidence();
    gate.cause("NotFound");
    for list in [get(), ns.installgate(&["status", "-o", "wide"]).run().succeeds()] {
        assert_contains(&list, &["CAUSE", "RUN", "TRIGGER", "NotFound"]);
    }
    assert_contains(&ns.installgate(&["status", "shop", "-v"]).run().succeeds(), &["Evidence for link it"]);
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    gate.wait_for_phase("Passed");
    let status = ns.installgate(&["status", "shop"]).run().succeeds();
    assert!(status.lines().last().unwrap().contains("/shop passed"), "{status}");
    assert_eq!(yaml(&ns.installgate(&["status", "shop", "-o", "yaml"]).run().succeeds())["status"]["phase"], "Passed");
}

#[test]
fn lint_notices_that_no_operator_runs() {
    let ns = Cluster::private().namespace();
    let gate = "apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {name: a}\n\
                spec: {links: [{name: a, waitFor: [{apiVersion: v1, kind: ConfigMap, name: a}]}]}";
    let is_noticed = || {
        ns.installgate(&["lint", "--cluster", "-f", "-"])
            .run_with_input(gate)
            .exits_with(0)
            .stderr
            .contains("no operator is running")
    };
    assert!(is_noticed());
    let operators = Namespace::existing(&ns.cluster, "installgate-system");
    let deployment = operators.object("apps/v1", "Deployment", "installgate");
    deployment.patch(&json!({"spec": {"replicas": 1}}));
    operators.make_pods_ready("", 1);
    deployment.wait_until("it is available", |it| it["status"]["availableReplicas"] == 1);
    assert!(!is_noticed());
}

#[test]
fn bash_completes_commands_flags_states_contexts_namespaces_and_gates() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    ns.gate_on("storage", "5m", "{apiVersion: v1, kind: ConfigMap, name: a}");
    other.gate_on("stock", "5m", "{apiVersion: v1, kind: ConfigMap, name: a}");
    let script = r#"PATH=$FOLDER:$PATH; source <(installgate completion bash)
        COMP_WORDS=(installgate "$@"); COMP_CWORD=$#; COMP_TYPE=9
        $(complete -p installgate | grep -o '_clap[a-z_]*') installgate "${!#}"; echo "${COMPREPLY[*]}""#;
    let context = ns.kubectl(&["config", "current-context"]).run().succeeds();
    for (line, expected) in [
        ("ret".to_owned(), "retry"),
        ("s".into(), "status"),
        ("wait --revi".into(), "--revision"),
        ("run --kubec".into(), "--kubeconfig"),
        ("run svc/a --state Se".into(), "Serving"),
        ("run --context ".into(), context.trim()),
        (format!("why -n {}", &ns.name[..ns.name.len() - 1]), &ns.name),
        ("wait sto".into(), "storage"),
        (format!("status -n {} sto", other.name), "stock"),
    ] {
        let mut bash = ns.command("bash", &["-c", script, "bash"]);
        bash.args(line.split(' ')).env("FOLDER", Path::new(BINARY).parent().unwrap());
        // Nothing is offered if the cluster takes over 2 s to answer.
        let offered = wait_for(&line, || Some(bash.run().succeeds()).filter(|it| !it.trim().is_empty()));
        assert_eq!(offered.trim(), expected, "{line}");
    }
}
