//! A release is looked for where the real Helm finds it, whatever `HELM_*` variables are set.

use std::process::Command;

use super::*;

/// Installs `shop`, whose one member is named after the namespace, so that the place that was judged shows.
fn install(ns: &Namespace, is_ready: bool) {
    let widget = ns.widget(&ns.name);
    widget.delete();
    let member = format!("{{apiVersion: {WIDGET_API}, kind: Widget, metadata: {{name: {}}}, spec: {{}}}}", ns.name);
    Chart::new(&member).upgrade(ns, &[]).run().succeeds();
    widget.set_ready(is_ready);
}

/// The default namespace, where `shop` is healthy, and another, where it is not.
fn home_and_prod() -> (Namespace, Namespace) {
    let (home, prod) = (Namespace::new(), Namespace::new());
    install(&home, true);
    install(&prod, false);
    (home, prod)
}

/// Adds the context `prod` to `home`'s kubeconfig.
fn with_prod_context(home: &Namespace, prod: &Namespace, server: Option<&str>) -> std::path::PathBuf {
    let config = Kubeconfig::of(home);
    let (mut file, mut cluster) = (config.json(), config.cluster.clone());
    if let Some(server) = server {
        cluster["server"] = server.into();
    }
    let context = json!({"name": "prod", "context": {"cluster": "prod", "user": "u", "namespace": prod.name}});
    file["contexts"].as_array_mut().unwrap().push(context);
    file["clusters"].as_array_mut().unwrap().push(json!({"name": "prod", "cluster": cluster}));
    config.file("both", file.to_string())
}

fn run(ns: &Namespace, arguments: &str) -> Command {
    let mut command = ns.installgate(&["run"]);
    command.args(arguments.split_whitespace());
    command
}

#[test]
fn the_namespace_and_the_context_are_helms_and_flags_win() {
    let (home, prod) = home_and_prod();
    let kubeconfig = with_prod_context(&home, &prod, None);
    let (namespace, context) = (("HELM_NAMESPACE", prod.name.as_str()), ("HELM_KUBECONTEXT", "prod"));
    let gate = gate_file("links: [{name: a, budget: 0s, waitFor: [{helmRelease: {name: shop}}]}]");
    for (variables, flag, expected) in [
        (vec![namespace], String::new(), &prod),
        (vec![context], String::new(), &prod),
        (vec![("HELM_NAMESPACE", ""), ("HELM_KUBECONTEXT", "")], String::new(), &home),
        (vec![context, ("HELM_NAMESPACE", &home.name)], String::new(), &home),
        (vec![namespace, context], format!("-n {}", home.name), &home),
        (vec![context], "--context x".into(), &home),
        (vec![namespace], "--context x".into(), &prod),
    ] {
        let with =
            |mut command: Command| command.env("KUBECONFIG", &kubeconfig).envs(variables.clone()).run_with_input(&gate);
        let mut status = home.helm(&["status", "shop", "-o", "json"]);
        status.args(flag.replace("--context", "--kube-context").split_whitespace());
        assert_eq!(with(status).json()["namespace"], expected.name);

        for form in ["--helm-release shop --budget 0s", "-f -"] {
            let output = with(run(&home, &format!("{form} {flag}"))).exits_with(i32::from(expected.name == prod.name));
            assert_contains(&output.stdout, &[&format!("gate {}/", expected.name)]);
            let printed = with(run(&home, &format!("{form} {flag} --print-gate"))).succeeds();
            assert_eq!(yaml(&printed)["metadata"]["namespace"], expected.name);
        }
    }
    for (variable, value) in [("HELM_NAMESPACE", "a/b"), ("HELM_KUBECONTEXT", "typo")] {
        for form in ["--helm-release shop", "--helm-release shop --print-gate"] {
            assert_contains(&run(&home, form).env(variable, value).run().exits_with(2).stderr, &[variable]);
        }
        run(&home, "sa/default").env(variable, value).run().succeeds();
    }
}

#[test]
fn other_targets_stay_where_kubectl_finds_them() {
    let (home, prod) = home_and_prod();
    let mixed = format!("widgets.example.com/{} --then --helm-release shop --budget 0s", home.name);
    let output = run(&home, &mixed).env("HELM_NAMESPACE", &prod.name).run().exits_with(1);
    assert_contains(&output.stdout, &["failed at link shop", &format!("Widget/{}", prod.name)]);
    assert_contains(&output.stderr, &["HELM_NAMESPACE is for Helm releases only"]);
    let printed = run(&home, &mixed).arg("--print-gate").env("HELM_NAMESPACE", &prod.name).run().succeeds();
    let gate = yaml(&printed);
    assert_eq!(gate["metadata"]["namespace"], home.name);
    assert_eq!(gate["spec"]["links"][1]["waitFor"][0]["namespace"], prod.name);
    assert_eq!(run(&home, &mixed).env("HELM_NAMESPACE", &home.name).run().exits_with(0).stderr, "");

    let proxy = Proxy::start(&home.cluster);
    let kubeconfig = with_prod_context(&home, &prod, Some(&proxy.url()));
    for (variable, value) in [("HELM_KUBECONTEXT", "prod"), ("HELM_KUBEAPISERVER", &proxy.url())] {
        let with = |arguments| run(&home, arguments).env("KUBECONFIG", &kubeconfig).env(variable, value).run();
        assert_contains(&with(&mixed).exits_with(2).stderr, &[variable, &proxy.url(), "kubectl uses"]);
        assert_contains(&with("--helm-release shop --print-gate").exits_with(0).stderr, &["kubectl would apply"]);
    }
    assert_eq!(proxy.requests().len(), 0);
}

#[test]
fn a_namespace_in_the_file_wins() {
    let (home, prod) = home_and_prod();
    let gate = |namespace: &str| {
        yaml(&gate_file(&format!(
            "links: [{{name: a, budget: 0s, waitFor: [{{helmRelease: {{name: shop}}, {namespace}}}]}}]"
        )))
    };
    let run = |gate: &Value| run(&home, "-f -").env("HELM_NAMESPACE", &prod.name).run_with_input(gate.to_string());
    run(&gate(&format!("namespace: {}", home.name))).succeeds();
    let mut of_home = gate("");
    of_home["metadata"]["namespace"] = json!(home.name);
    assert_contains(&run(&of_home).exits_with(0).stderr, &["HELM_NAMESPACE", "but the gate names"]);
}

#[test]
fn the_server_and_the_identity_are_helms() {
    let ns = Namespace::new();
    install(&ns, true);
    ns.lister("reader", "secrets, widgets");
    let config = Kubeconfig::of(&ns);
    let (server, token) = (text(&config.cluster["server"]), text(&config.user["token"]));
    let (authority, stranger) =
        (text(&config.cluster["certificate-authority"]), config.file("ca", Authority::new().pem()));
    let reader = format!("system:serviceaccount:{}:reader", ns.name);
    let nobody = ns.cluster.token(&ns.name, "default");

    let alone = [("KUBECONFIG", "/no/such"), ("HELM_NAMESPACE", &ns.name), ("HELM_KUBEAPISERVER", server)];
    let alone_with = |more| [&alone[..], &[("HELM_KUBETOKEN", token), more]].concat();
    for (variables, code) in [
        (alone_with(("HELM_KUBECAFILE", authority)), 0),
        (alone_with(("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "True")), 0),
        (alone_with(("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "yes")), 3),
        (vec![("HELM_KUBECAFILE", stranger.to_str().unwrap())], 3),
        (vec![("HELM_KUBETLS_SERVER_NAME", "stranger.example.com")], 3),
        (vec![("HELM_KUBETOKEN", &nobody)], 1),
        (vec![("HELM_KUBEASUSER", &reader)], 0),
        (vec![("HELM_KUBEASUSER", "nobody")], 1),
        (vec![("HELM_KUBEASUSER", "nobody"), ("HELM_KUBEASGROUPS", "a,system:masters, ")], 0),
    ] {
        let helm = ns.helm(&["history", "shop"]).envs(variables.clone()).run();
        assert_eq!(helm.code == Some(0), code == 0, "{variables:?}: {}", helm.stderr);
        run(&ns, "--helm-release shop --budget 0s").envs(variables).run().exits_with(code);
    }
    run(&ns, "--helm-release shop --token").arg(token).env("HELM_KUBETOKEN", &nobody).run().succeeds();
    run(&ns, "--helm-release shop --as").arg(&reader).env("HELM_KUBEASUSER", "nobody").run().succeeds();
}
