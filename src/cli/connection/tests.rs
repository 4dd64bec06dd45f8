use std::fs;

use super::{environment::InCluster, *};

const KUBECONFIG: &str = "
current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'SERVER'}}]
users: [{name: u, user: {token: t}}]";

/// Loads a kubeconfig inside a pod in the namespace `home`.
fn load(content: &str, default_namespace: DefaultNamespace) -> (Result<ClientConfig, String>, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    let pod = InCluster {
        server: "https://pod".into(),
        namespace: Some("home".into()),
        token_file: "token".into(),
        certificate_authority: "ca.crt".into(),
    };
    let variables = [("KUBECONFIG".to_owned(), file.path().display().to_string())].into();
    let (environment, mut warnings) = (Environment { variables, pod: Some(pod) }, Vec::new());
    let config = Connection::default().load(&environment, default_namespace, &mut |it| warnings.push(it.to_owned()));
    (config, warnings)
}

#[test]
fn a_token_goes_in_the_clear_only_to_this_machine() {
    for (server, url, has_token) in [
        ("HTTPS://api:6443/prefix", "https://api:6443/prefix", true),
        ("http://127.0.0.1:8001", "http://127.0.0.1:8001/", true),
        ("http://api", "http://api/", false),
        ("localhost:8001", "http://localhost:8001/", false),
    ] {
        let config = load(&KUBECONFIG.replace("SERVER", server), DefaultNamespace::OfPod).0.unwrap();
        let is_sent = matches!(config.user.authorization, Authorization::Token(_));
        assert_eq!((config.server.to_string().as_str(), is_sent), (url, has_token));
    }
    for server in ["", "ftp://api", "https://api:port", "https://api:99999", "/path", "a b"] {
        assert!(load(&KUBECONFIG.replace("SERVER", server), DefaultNamespace::OfPod).0.is_err(), "{server}");
    }
}

#[test]
fn the_pods_namespace_is_the_operators_only_in_the_pods_own_cluster() {
    let elsewhere = KUBECONFIG.replace("SERVER", "https://api");
    assert_eq!(load(&elsewhere, DefaultNamespace::OfPod).0.unwrap().namespace, "home");
    assert_eq!(load(&elsewhere, DefaultNamespace::OfCluster).0.unwrap().namespace, "default");
    assert_eq!(load("", DefaultNamespace::OfCluster).0.unwrap().namespace, "home");
}

#[test]
fn a_name_that_leads_nowhere_is_reported() {
    let valid = KUBECONFIG.replace("SERVER", "https://api");
    let (config, _) = load(&valid.replace("cluster: c,", "cluster: typo,"), DefaultNamespace::OfPod);
    assert!(config.err().unwrap().contains(r#"the cluster "typo""#));
    let (_, warnings) = load(&valid.replace("user: u}", "user: typo}"), DefaultNamespace::OfPod);
    assert!(warnings[0].contains(r#"the user "typo""#));
    let (config, warnings) = load(&valid.replace("current-context: x", ""), DefaultNamespace::OfPod);
    assert_eq!(config.unwrap().server, "https://pod/");
    assert!(warnings[0].contains("selects no cluster"));
}

#[test]
fn empty_and_missing_fields_are_not_set() {
    let content = "
current-context: x
contexts:
- {name: x, context: {cluster: c, user: u, namespace: ''}}
- {name: as-kubectl-writes-it, context: {cluster: '', user: '', namespace: shop}}
- {name: bare, context: {namespace: shop}}
clusters: [{name: c, cluster: {server: 'https://api', certificate-authority: '', proxy-url: ''}}]
users:
- name: u
  user:
    token: ''
    tokenFile: ''
    exec: {command: login, args: [''], env: [{name: A, value: ''}], interactiveMode: '', provideClusterInfo: null}";
    let config = load(content, DefaultNamespace::OfCluster).0.unwrap();
    assert!(config.namespace == "default" && config.certificate_authority.is_none() && config.proxy.is_none());
    let Authorization::Exec(plugin) = config.user.authorization else { panic!("the plugin is not used") };
    assert_eq!((plugin.args, plugin.env), (vec![String::new()], vec![("A".to_owned(), String::new())]));
}
