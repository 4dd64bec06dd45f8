//! Tokens, credential plugins and impersonation.

use std::{fs, path::Path};

use jiff::{SignedDuration, Timestamp};

use super::*;

/// A token that may read the namespace until `revoke` is called.
struct Token<'a> {
    text: String,
    secret: Object,
    ns: &'a Namespace,
}

impl<'a> Token<'a> {
    fn new(ns: &'a Namespace, name: &str) -> Self {
        let_view(ns, &format!("--serviceaccount={}:default", ns.name));
        let secret = ns.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}"));
        let bound = ["create", "token", "default", "--bound-object-kind=Secret", "--bound-object-name", name];
        Self { text: ns.kubectl(&bound).run().succeeds().trim().to_owned(), secret, ns }
    }

    fn revoke(&self) {
        self.secret.delete();
        let api = self.ns.cluster.api_with_token(Some(&self.text));
        wait_until("the token is refused", || api.get("/version").is_err_and(|error| error.code == 401));
    }
}

#[test]
fn a_token_file_is_trimmed_and_wins_over_a_token() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let good = text(&config.user["token"]).to_owned();
    config.file("good", format!("{good}\r\n"));
    for user in [
        json!({"tokenFile": "good"}),
        json!({"tokenFile": "good", "token": "stale"}),
        json!({"tokenFile": "gone", "token": good}),
    ] {
        config.user = user;
        config.reaches();
    }
}

#[test]
fn the_token_flag_replaces_a_token_or_a_plugin() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let flag = format!("--token={}", text(&config.user["token"]));
    config.user["token"] = json!("stale");
    config.reaches_with(|command| command.arg(&flag));
    use_plugin(&mut config, "exit 1");
    config.reaches_with(|command| command.arg(&flag));
    assert_eq!(take_plugin_runs(&config), [Value::Null; 0]);
}

#[test]
fn a_user_and_groups_can_be_impersonated() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let_view(&ns, "--user=reader");
    let_view(&ns, "--group=readers");
    config.reaches_with(|command| command.args(["--as", "reader", "--as-uid", "7"]));
    config.reaches_with(|command| command.args(["--as=other", "--as-group=readers", "--as-group=others"]));
    let status = |config: &Kubeconfig, flag: &str| config.command(BINARY).args(["status", "a", flag]).run();
    assert_contains(&status(&config, "--as=other").exits_with(3).stderr, &[r#"User "other" cannot get"#]);
    assert_contains(&status(&config, "--as-group=readers").exits_with(2).stderr, &["add --as"]);

    (config.user["as"], config.user["as-groups"]) = (json!("other"), json!(["readers"]));
    config.reaches();
    assert_contains(&status(&config, "--as-group=others").exits_with(3).stderr, &[r#"User "other" cannot get"#]);
}

#[test]
fn a_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    // Within the minute in which kube would renew it for every request.
    let expiry = format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(59));
    set_credential(&config, &json!({"token": config.user["token"], "expirationTimestamp": expiry}));
    use_plugin(&mut config, r#"test "$REGION" = north && cat credential"#);
    config.user["exec"]["env"] = json!([{"name": "REGION", "value": "north"}]);
    config.user["exec"]["provideClusterInfo"] = json!(true);
    config.cluster["extensions"] =
        json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]);
    config.reaches();
    let [by_kubectl, by_us] = take_plugin_runs(&config).try_into().unwrap();
    assert_eq!((&by_us, &by_us["spec"]["interactive"]), (&by_kubectl, &json!(false)));

    let mut on_terminal = config.command("script");
    on_terminal.args(["-qec", r#""$PROGRAM" status a"#, "/dev/null"]).env("PROGRAM", BINARY).run().exits_with(2);
    assert_eq!(take_plugin_runs(&config)[0]["spec"]["interactive"], true);
}

#[test]
fn a_plugin_that_fails_is_named_with_its_own_words() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    use_plugin(&mut config, "echo log in first >&2; exit 7");
    assert_contains(&config.is_refused(), &["log in first", "credential plugin sh failed", "7"]);
    config.user["exec"]["interactiveMode"] = json!("Always");
    assert_contains(&config.is_refused(), &["standard input is not a terminal"]);
    config.user["exec"] = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "no-such-plugin", "installHint": "ask for it",
    });
    assert_contains(&config.is_refused(), &["no-such-plugin was not found: ask for it"]);
}

#[test]
fn a_plugin_that_hangs_is_ended_with_its_children() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    use_plugin(&mut config, "{ sleep 600 & echo $! >draft && mv draft child; wait; }");
    let take_child = || {
        let id = wait_for("the plugin's child", || fs::read_to_string(config.folder.join("child")).ok());
        fs::remove_file(config.folder.join("child")).unwrap();
        Path::new("/proc").join(id.trim()).join("cmdline")
    };
    let has_ended = |child: &Path| fs::read(child).unwrap_or_default().is_empty();

    let timed_out = config.command(BINARY).args(["wait", "a", "--timeout", "3s"]).run().exits_with(3);
    assert_contains(&timed_out.stderr, &["credential plugin sh did not end within 5s"]);
    let child = take_child();
    wait_until("the child has ended", || has_ended(&child));

    let mut interrupted = config.command(BINARY).args(["status", "a"]).start();
    let child = take_child();
    interrupted.signal(Signal::TERM);
    interrupted.wait().exits_with(143);
    wait_until("the child has ended", || has_ended(&child));

    assert_contains(&config.run().exits_with(3).stderr, &["credential plugin sh did not end within 30s"]);
}

#[test]
fn a_token_that_is_refused_in_mid_wait_is_renewed() {
    let ns = Namespace::new();
    let (first, second) = (Token::new(&ns, "first"), Token::new(&ns, "second"));
    let (mut by_plugin, mut by_file) = (Kubeconfig::of(&ns), Kubeconfig::of(&ns));
    use_plugin(&mut by_plugin, "cat credential");
    by_file.user = json!({"tokenFile": "token"});
    let provide = |token: &Token| {
        set_credential(&by_plugin, &json!({"token": token.text}));
        by_file.file("token", &token.text);
    };
    provide(&first);
    let runs = [start_waiting(&by_plugin, "5m"), start_waiting(&by_file, "5m")];
    provide(&second);
    first.revoke();
    end_the_wait(&ns);
    for mut run in runs {
        run.wait().exits_with(0);
    }
    assert_eq!(take_plugin_runs(&by_plugin).len(), 2);
}

#[test]
fn credentials_that_run_out_in_mid_wait_give_no_verdict() {
    let ns = Namespace::new();
    let token = Token::new(&ns, "only");
    let (mut fixed, mut by_plugin) = (Kubeconfig::of(&ns), Kubeconfig::of(&ns));
    fixed.user = json!({"token": token.text});
    use_plugin(&mut by_plugin, "cat credential");
    set_credential(&by_plugin, &json!({"token": token.text}));
    // The server remembers a good token for 10 s.
    let (mut refused, mut not_renewed) = (start_waiting(&fixed, "30s"), start_waiting(&by_plugin, "30s"));
    ns.gate("a", LOOK_AT_ACCOUNT);
    let mut wait = fixed.command(BINARY).args(["wait", "a", "--timeout", "55s"]).start();
    wait_until("it has seen the gate", || wait.stdout().contains("no operator has seen"));
    fs::remove_file(by_plugin.folder.join("credential")).unwrap();
    token.revoke();
    assert_contains(&refused.wait().exits_with(3).stderr, &["Unauthorized"]);
    assert_contains(&wait.wait().exits_with(3).stderr, &["Unauthorized"]);
    assert_contains(&not_renewed.wait().exits_with(3).stderr, &["credential plugin sh failed"]);
}
