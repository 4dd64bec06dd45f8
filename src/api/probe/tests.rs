use super::*;
use crate::api::{Spec, Target, validate};

fn target(yaml: &str) -> Target {
    serde_saphyr::from_str(yaml).unwrap()
}

fn problems(yaml: &str) -> Vec<String> {
    let spec: Spec = serde_saphyr::from_str(&format!("links: [{{name: it, waitFor: [{yaml}]}}]")).unwrap();
    let problems = validate(&spec, "shop", "gate");
    problems.iter().map(|it| it.to_string().replace("spec.links[0].waitFor[0]", "")).collect()
}

#[test]
fn a_label_has_no_query_header_or_argument() {
    for (yaml, label) in [
        ("{http: {url: 'HTTPS://example.com:8443/a b?key=secret#secret'}}", "GET https://example.com:8443/a%20b"),
        ("{http: {url: 'http://[fd00::1]?secret', headers: {A: secret}}}", "GET http://[fd00::1]/"),
        (
            "{http: {service: web, port: 80, path: '/up?secret', bodyContains: secret}}",
            "GET /up at Service/web port 80",
        ),
        ("{http: {service: web}, namespace: other}", "GET / at Service/web"),
        ("{tcp: {service: db, port: sql}}", "TCP Service/db port sql"),
        ("{tcp: {address: 'db.example.com:5432'}}", "TCP db.example.com:5432"),
        (
            "{admits: {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: secret}}}",
            "dry run of Secret/a",
        ),
        ("{command: [git, secret]}", "command git"),
        ("{command: [git secret]}", "command git"),
    ] {
        assert_eq!(problems(yaml), [""; 0]);
        assert_eq!(target(yaml).to_string(), label);
        assert!(!target(yaml).expectation().contains("secret"));
    }
}

#[test]
fn a_mistake_names_its_field_and_quotes_nothing() {
    for (yaml, expected) in [
        ("{http: {url: 'https://me:secret@example.com'}}", ".http.url: take the credentials out"),
        ("{http: {url: 'https://secret@example.com'}}", ".http.url: take the credentials out"),
        ("{http: {url: 'example.com/secret'}}", ".http.url: begin the URL"),
        ("{http: {url: 'file:///secret'}}", ".http.url: begin the URL"),
        ("{http: {url: 'http://example.com:99999/'}}", ".http.url: write a URL"),
        ("{http: {url: 'http://example.com:/'}}", ".http.url: write a URL"),
        ("{http: {url: 'http:///secret'}}", ".http.url: write a URL"),
        (r#"{http: {url: "http://example.com/\r\nA: secret"}}"#, ".http.url: remove the control"),
        (r#"{http: {service: web, path: "/\u0085"}}"#, ".http.path: remove the control"),
        ("{http: {service: web, path: healthz}}", ".http.path: write a path"),
        (r#"{http: {service: web, headers: {A: "secret\n"}}}"#, ".http.headers: remove the control"),
        (r#"{http: {service: web, headers: {A: "a\tsecret"}}}"#, ".http.headers: remove the control"),
        (r#"{http: {service: web, headers: {"A\n": secret}}}"#, ".http.headers: write headers' names"),
        ("{http: {service: web, headers: {content-length: '5'}}}", ".http.headers: remove Content-Length"),
        ("{http: {service: web.shop}}", ".http.service: write the Service's name alone"),
        ("{http: {service: web, port: 0}}", ".http.port: "),
        ("{http: {service: web, status: []}}", ".http.status: "),
        ("{http: {service: web, status: [200, 2xx]}}", ".http.status: "),
        ("{http: {service: web, status: 299-200}}", ".http.status: "),
        ("{http: {service: web, bodyContains: ''}}", ".http.bodyContains: "),
        ("{http: {service: web, caBundle: secret}}", ".http.caBundle: write one or more PEM"),
        (
            "{http: {url: 'http://a', caBundle: '-----BEGIN CERTIFICATE----- AAAA -----END CERTIFICATE-----'}}",
            ".http.caBundle: caBundle needs https",
        ),
        (
            "{http: {service: web, insecure: true, caBundle: '-----BEGIN CERTIFICATE----- AAAA -----END CERTIFICATE-----'}}",
            ".http: write caBundle or",
        ),
        ("{http: {}}", ".http: write either"),
        ("{http: {url: 'http://a', path: /a}}", ".http: write either"),
        ("{tcp: {address: 'a:1', service: a}}", ".tcp: write either"),
        ("{tcp: {address: db}}", ".tcp.address: "),
        ("{tcp: {address: 'fd00::1:80'}}", ".tcp.address: "),
        ("{tcp: {address: 'tcp://db:80'}}", ".tcp.address: "),
        ("{tcp: {address: 'a:1'}, namespace: other}", ".namespace: "),
        ("{tcp: {address: 'a:1'}, command: [a]}", ": helmRelease, objects, http"),
        ("{tcp: {address: 'a:1'}, state: Absent}", ": helmRelease, objects, http"),
        ("{tcp: {address: 'a:1'}, except: [Job]}", ".except: "),
        ("{admits: {apiVersion: v1, kind: ConfigMap}}", ".admits.metadata: give the object a name"),
        ("{admits: {kind: ConfigMap}}", ".admits.apiVersion: "),
        ("{command: []}", ".command: write the program"),
    ] {
        let found = problems(yaml);
        assert!(found.len() == 1 && found[0].starts_with(expected), "{yaml}: {found:?}");
        assert!(!format!("{found:?} {}", target(yaml)).contains("secret"), "{yaml}");
    }
}

#[test]
fn status_is_a_code_a_range_or_a_list() {
    for (status, accepted) in [
        ("", vec![200, 204, 299]),
        ("status: 401", vec![401]),
        ("status: '401'", vec![401]),
        ("status: [200, 300-401]", vec![200, 302, 401]),
    ] {
        let http = target(&format!("{{http: {{service: web, {status}}}}}")).http.unwrap();
        let codes = [101, 200, 204, 299, 302, 401, 503];
        assert_eq!(codes.into_iter().filter(|code| http.accepts(*code)).collect::<Vec<_>>(), accepted);
    }
}

#[test]
fn a_service_is_asked_by_its_name_in_the_cluster() {
    let uri = |fields| target(&format!("{{http: {{service: web, {fields}}}}}")).http.unwrap().uri("shop").unwrap();
    assert_eq!(uri("path: '/é?a=b c'"), "http://web.shop.svc/%C3%A9?a=b%20c");
    assert_eq!(uri("path: //other.example.com"), "http://web.shop.svc//other.example.com");
    assert_eq!(uri("scheme: HTTPS"), "https://web.shop.svc/");
    assert_eq!(uri("insecure: true"), "https://web.shop.svc/");
}

#[test]
fn a_bundle_is_the_same_however_it_was_pasted() {
    use base64::Engine;
    let pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let encoded = base64::engine::general_purpose::STANDARD.encode(pem);
    let wrapped = format!("{}\n{}\n", &encoded[..20], &encoded[20..]);
    for bundle in [pem.to_owned(), pem.trim().replace('\n', "\r\n  "), pem.replace('\n', " "), encoded, wrapped] {
        let http = HttpProbe { ca_bundle: Some(bundle), ..HttpProbe::default() };
        assert_eq!(http.trust(), Some(Trust::Authorities(pem.into())));
    }
}
