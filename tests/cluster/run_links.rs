//! On `run`'s command line, a flag that describes targets belongs to the link that it is written in.

use crate::support::*;

fn run(ns: &Namespace, arguments: &str) -> Output {
    ns.installgate(&["run"]).args(arguments.split_whitespace()).run()
}

#[test]
fn a_state_is_asked_only_of_its_own_link() {
    let ns = Namespace::new();
    let replaced = "deploy/old --state Absent --then deploy/new --budget 0s";
    assert_contains(&run(&ns, replaced).exits_with(1).stdout, &["failed at link new", "does not exist"]);
    run(&ns, "deploy/new --then deploy/old --state Absent --budget 0s").exits_with(1);

    let new = ns.deployment("new");
    ns.make_pods_ready("app=new", 1);
    new.wait_until("it is available", |it| it["status"]["availableReplicas"] == 1);
    run(&ns, "deploy/old --state Absent --then deploy/new --state Exists --then deploy/new").succeeds();
}

#[test]
fn sets_follow_each_other() {
    let ns = Namespace::new();
    for (name, app, is_ready) in [("a", "db", true), ("b", "db", false), ("c", "web", true), ("d", "web", false)] {
        let widget = ns.widget(name);
        widget.patch(&json!({"metadata": {"labels": {"app": app}}}));
        widget.set_ready(is_ready);
    }
    let chain = "widgets.example.com -l app=db --min-ready 1 --then widgets.example.com -l app=web --budget 0s";
    assert_contains(&run(&ns, chain).exits_with(1).stdout, &["failed at link widget-2", "Widget/d"]);
    ns.object(WIDGET_API, "Widget", "d").set_ready(true);
    run(&ns, chain).succeeds();
}

#[test]
fn no_flag_reaches_another_link() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    let arguments = "--print-gate -Al app=a pods --min-ready 2 --state Exists --then cm --all --then ks/a --contents \
                     --except Job,Ingress --then --revision 3 --helm-release a --except Pod --then --helm-release b ks/b";
    let gate = yaml(&run(&ns, arguments).succeeds());
    let targets: Vec<_> = items(&gate["spec"]["links"]).iter().map(|link| &link["waitFor"]).collect();
    let expected = format!(
        "
        - [{{apiVersion: v1, kind: Pod, selector: {{matchLabels: {{app: a}}}}, allNamespaces: true, minReady: 2, state: Exists}}]
        - [{{apiVersion: v1, kind: ConfigMap, all: true}}]
        - [{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: a, contents: true, except: [Job, Ingress]}}]
        - [{{helmRelease: {{name: a, revision: 3}}, except: [Pod]}}]
        - [{{helmRelease: {{name: b}}}}, {{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: b}}]"
    );
    assert_eq!(json!(targets), yaml(&expected));
}
