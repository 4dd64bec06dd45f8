use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::api::Target;

fn policy(networks: &[&str]) -> ProbePolicy {
    ProbePolicy { namespaces: vec!["shop".into()], networks: networks.iter().map(|it| it.parse().unwrap()).collect() }
}

fn refusal(policy: &ProbePolicy, namespace: &str, target: &str) -> String {
    let target: Target = serde_saphyr::from_str(target).unwrap();
    policy.permits_target(&target, namespace).err().unwrap_or_default()
}

#[test]
fn by_default_nothing_is_allowed() {
    for target in ["{tcp: {service: db}}", "{http: {url: 'http://192.0.2.1'}}", "{tcp: {address: 'example.com:1'}}"] {
        assert!(
            refusal(&ProbePolicy::default(), "shop", target).contains("add shop to the operator's --probe-namespaces")
        );
        assert!(refusal(&policy(&["0.0.0.0/0"]), "other", target).contains("--probe-namespaces"));
        assert_eq!(refusal(&policy(&["192.0.2.0/24"]), "shop", target), "");
    }
}

#[test]
fn a_listed_namespace_gets_only_its_own_services() {
    let refusal = |target| refusal(&policy(&[]), "shop", target);
    assert_eq!(refusal("{tcp: {service: db}, namespace: shop}"), "");
    assert!(refusal("{tcp: {service: db}, namespace: other}").contains("own namespace"));
    assert!(refusal("{http: {url: 'http://example.com'}}").contains("--probe-networks"));
    assert!(refusal("{tcp: {address: '192.0.2.1:80'}}").contains("--probe-networks"));
    assert!(refusal("{command: [id]}").contains("in a Job"));
    assert!(refusal("{admits: {kind: Pod}}").contains("in a Job"));
}

#[test]
fn no_network_opens_a_local_address_in_any_spelling() {
    let open = policy(&["0.0.0.0/0", "::/0", "127.0.0.0/8", "169.254.0.0/16", "fe80::/10"]);
    let v4 = ["127.0.0.1", "127.255.0.9", "169.254.169.254", "0.0.0.0", "0.1.2.3", "224.0.0.1", "255.255.255.255"];
    let prefixes = ["", "::ffff:", "::", "::ffff:0:", "64:ff9b::", "64:ff9b:1::"];
    let spellings = v4.iter().flat_map(|address| prefixes.map(|prefix| format!("{prefix}{address}")));
    let v6 = ["::1", "::", "fe80::1", "febf::1", "ff02::1", "2002:7f00:1::", "2002:a9fe:a9fe::1"].map(str::to_owned);
    for address in spellings.chain(v6) {
        assert!(open.permits_address(address.parse().unwrap()).unwrap_err().contains("never"), "{address}");
    }
    for address in ["192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2001:db8::1", "169.253.0.1", "128.0.0.1"] {
        assert_eq!(open.permits_address(address.parse().unwrap()), Ok(()), "{address}");
    }
}

#[test]
fn an_address_must_be_in_a_network_of_the_family_that_is_dialled() {
    let permits = |networks, address: &str| policy(networks).permits_address(address.parse().unwrap()).is_ok();
    assert!(permits(&["10.0.0.0/24"], "10.0.0.255") && permits(&["10.0.0.0/24"], "::ffff:10.0.0.1"));
    assert!(!permits(&["10.0.0.0/24"], "10.0.1.0") && !permits(&["::/0"], "::ffff:10.0.0.1"));
    assert!(!permits(&["0.0.0.0/0"], "2001:db8::1"));
}

fn route(spec: Value, port: &Value) -> Result<Route, String> {
    let mut service = json!({});
    service["spec"] = spec;
    service["spec"].as_object_mut().unwrap().entry("selector").or_insert(json!({"app": "web"}));
    let port: Option<crate::api::ServicePort> = serde_json::from_value(port.clone()).unwrap();
    Route::of(&service, port.as_ref()).map_err(|outcome| outcome.message)
}

fn pod() -> Value {
    json!({
        "metadata": {"name": "web-0"},
        "spec": {"containers": [{"ports": [
            {"name": "web", "containerPort": 8080},
            {"name": "dns", "containerPort": 53, "protocol": "UDP"},
        ]}]},
        "status": {"phase": "Running", "podIP": "10.0.0.5", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

#[test]
fn a_port_of_the_service_leads_to_a_port_of_the_pod() {
    let ports = json!({"ports": [
        {"name": "a", "port": 80, "targetPort": "web"},
        {"name": "b", "port": 81, "targetPort": 8080},
        {"name": "c", "port": 82, "targetPort": 53},
        {"name": "d", "port": 83, "targetPort": "dns"},
        {"name": "e", "port": 84, "protocol": "UDP"},
    ]});
    let reached = |port| route(ports.clone(), &port).unwrap().backend(&pod()).map(|it| (it.port, it.is_declared));
    for port in [json!(80), json!("a"), json!("80"), json!(81)] {
        assert_eq!(reached(port), Some((8080, true)));
    }
    assert_eq!((reached(json!(82)), reached(json!(83))), (Some((53, false)), None));
    for port in [json!(84), json!(8080), Value::Null] {
        assert!(route(ports.clone(), &port).unwrap_err().ends_with("80, 81, 82, 83"));
    }
}

#[test]
fn only_a_selector_leads_to_pods() {
    let ports = json!([{"port": 80}]);
    assert!(route(json!({"ports": ports, "type": "ExternalName"}), &Value::Null).unwrap_err().contains("ExternalName"));
    assert!(route(json!({"ports": ports, "selector": null}), &Value::Null).unwrap_err().contains("no selector"));
}

#[test]
fn the_operator_asks_only_a_declared_port_of_a_ready_pod_with_an_address_of_its_own() {
    let route = route(json!({"ports": [{"port": 80, "targetPort": 8080}]}), &Value::Null).unwrap();
    let with = |part: &str, field: &str, value: Value| {
        let mut pod = pod();
        pod[part][field] = value;
        route.backend(&pod).map(|backend| permits_pod(&backend).err().unwrap_or_default())
    };
    assert_eq!(with("spec", "hostNetwork", json!(false)).unwrap(), "");
    assert!(with("spec", "hostNetwork", json!(true)).unwrap().contains("host's network"));
    assert!(with("spec", "containers", json!([{}])).unwrap().contains("containerPort: 8080"));
    assert!(with("status", "podIP", json!("169.254.169.254")).unwrap().contains("link-local"));
    assert_eq!(with("status", "conditions", json!([{"type": "Ready", "status": "False"}])), None);
    assert_eq!(with("status", "phase", json!("Succeeded")), None);
    assert_eq!(with("metadata", "deletionTimestamp", json!("2030-01-01T00:00:00Z")), None);
}

#[test]
fn tries_slow_down_except_where_a_window_is_at_stake() {
    let at = |seconds| Timestamp::from_second(seconds).unwrap();
    let plain = Schedule { started: at(0), deadline: at(600), stable_for: SignedDuration::ZERO };
    let stable = Schedule { stable_for: SignedDuration::from_secs(60), ..plain };
    let pauses =
        |schedule: Schedule, why| [0, 20, 40, 500, 535, 900].map(|it| schedule.pause(at(it), why).unwrap().as_millis());
    assert_eq!(pauses(plain, Why::Unhealthy), [1000, 1000, 2000, 4500, 4500, 4500]);
    assert_eq!(pauses(plain, Why::Ready), pauses(plain, Why::Unhealthy));
    assert_eq!(pauses(stable, Why::Unhealthy), [1000, 1000, 2000, 4500, 1000, 4500]);
    assert_eq!(pauses(stable, Why::Ready), [1000; 6]);
    assert_eq!([540, 541].map(|it| stable.has_time_for_window(at(it))), [true, false]);

    let precondition = Schedule { deadline: at(0), ..plain };
    let tries_again = |why| precondition.pause(at(0), why).is_some();
    assert_eq!([Why::Ready, Why::Unhealthy, Why::Unreachable].map(tries_again), [false, false, true]);
}

#[test]
fn only_to_get_further_than_before_is_progress() {
    let mut furthest = TryStage::default();
    let tries = [TryStage::Found, TryStage::Answered, TryStage::Found, TryStage::Answered, TryStage::Succeeded];
    let states = tries.map(|stage| Outcome::reached(stage, "").into_state(&mut furthest));
    assert_eq!(states.each_ref().map(|state| state.progress.advances), [1, 3, 3, 3, 5]);
    assert_eq!(states.map(|state| state.is_ready()), [false, false, false, false, true]);
}

#[test]
fn a_webhook_cannot_speak_for_the_api_server() {
    let holds = |code, message: &str| is_already_there(code, message, "issuers.example.com", "probe");
    let own = "issuers.example.com \"probe\" already exists";
    assert!(holds(409, own) && holds(409, &format!("object is being deleted: {own}")));
    assert!(!holds(409, &format!("admission webhook \"a.example.com\" denied the request: {own}")));
    assert!(!holds(409, "issuers.example.com \"other\" already exists") && !holds(400, own));
}
