//! Client certificates, and the certificates of servers.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use super::{servers::tls_front, *};

const P256: &str = "ecparam -genkey -name prime256v1";

/// Runs a shell script in the kubeconfig's folder, with the cluster's CA for clients in `$CA` and `$CA_KEY`.
fn shell(config: &Kubeconfig, script: &str) -> String {
    let mut shell = config.command("sh");
    shell.current_dir(&config.folder).env("CA", "../client-ca.crt").env("CA_KEY", "../accounts.key");
    shell.args(["-ec", script]).run().succeeds()
}

/// Makes `user.key` and `user.crt` for the user `reader`. `key` is an openssl command that prints a key.
fn issue(config: &Kubeconfig, key: &str, lifetime: SignedDuration) {
    let settings = "[ca]\ndefault_ca = d\n[d]\ndatabase = index\nnew_certs_dir = .\nrand_serial = yes\ndefault_md = sha256\n\
                    policy = p\nx509_extensions = x\n[p]\ncommonName = supplied\n[x]\nextendedKeyUsage = clientAuth\n";
    config.file("ca.conf", settings);
    shell(config, &format!("openssl {key} >user.key; openssl req -new -key user.key -subj /CN=reader -out user.csr"));
    let end = (Timestamp::now() + lifetime).strftime("%Y%m%d%H%M%SZ");
    let sign = "openssl ca -batch -config ca.conf -cert $CA -keyfile $CA_KEY -in user.csr -out user.crt";
    shell(config, &format!(": >index; {sign} -enddate {end}"));
}

fn with_certificate(ns: &Namespace) -> Kubeconfig<'_> {
    let_view(ns, "--user=reader");
    let mut config = Kubeconfig::of(ns);
    config.user = json!({"client-certificate": "user.crt", "client-key": "user.key"});
    config
}

#[test]
fn every_usual_sort_of_client_key_works() {
    let ns = Namespace::new();
    let config = with_certificate(&ns);
    for key in [
        "genrsa -traditional 2048",
        P256,
        "ecparam -genkey -name secp384r1",
        "ecparam -genkey -name secp521r1",
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
        "genpkey -algorithm ED25519",
    ] {
        issue(&config, key, SignedDuration::from_hours(1));
        config.reaches();
    }
}

#[test]
fn an_x509_v1_client_certificate_works() {
    let ns = Namespace::new();
    let config = with_certificate(&ns);
    issue(&config, P256, SignedDuration::from_hours(1));
    // OpenSSL 3.2 and later need to be asked for version 1.
    let signed = "-in user.csr -CA $CA -CAkey $CA_KEY -out user.crt";
    shell(&config, &format!("openssl req -x509v1 {signed} || openssl x509 -req -set_serial 1 {signed}"));
    assert_contains(&shell(&config, "openssl x509 -in user.crt -text"), &["Version: 1"]);
    config.reaches();
}

#[test]
fn a_key_that_cannot_be_used_is_named_with_the_remedy() {
    let ns = Namespace::new();
    let config = with_certificate(&ns);
    issue(&config, "genrsa 1024", SignedDuration::from_hours(1));
    assert_contains(&config.run().exits_with(3).stderr, &["cannot use client-key", "RSA of 2048", "kubectl proxy"]);
    shell(&config, &format!("openssl {P256} >user.key"));
    assert_contains(&config.is_refused(), &["client-key is not the key of client-certificate"]);
    shell(&config, "openssl pkey -in user.key -aes256 -passout pass:word -out locked; mv locked user.key");
    assert_contains(&config.is_refused(), &["if it is encrypted"]);
}

#[test]
fn a_plugins_certificate_that_expires_in_mid_wait_is_renewed() {
    let ns = Namespace::new();
    let mut config = with_certificate(&ns);
    use_plugin(&mut config, "cat credential");
    let provide = |lifetime| {
        issue(&config, P256, lifetime);
        let read = |name| fs::read_to_string(config.folder.join(name)).unwrap();
        set_credential(&config, &json!({"clientCertificateData": read("user.crt"), "clientKeyData": read("user.key")}));
    };
    provide(SignedDuration::from_secs(20));
    let mut run = start_waiting(&config, "5m");
    shell(&config, "mv user.crt first.crt");
    provide(SignedDuration::from_hours(1));
    let is_valid = || shell(&config, "openssl x509 -in first.crt -checkend 0 || true").contains("will not expire");
    wait_until("the first has expired", || !is_valid());
    // OpenSSL and Go may differ on its last second.
    holds_for(2, "it waits", || run.is_running());
    end_the_wait(&ns);
    run.wait().exits_with(0);
    assert_eq!(take_plugin_runs(&config).len(), 2);
}

#[test]
fn a_server_may_be_self_signed_or_have_a_p521_authority() {
    let ns = Namespace::new();
    let (mut config, plain) = (Kubeconfig::of(&ns), Proxy::start(&ns.cluster));
    let request = "openssl req -x509 -nodes -newkey ec -pkeyopt";
    let server = format!(
        "{request} ec_paramgen_curve:P-256 -subj /CN=server -addext subjectAltName=DNS:api -keyout server.key -out server.crt"
    );
    let by_p521 = format!(
        "{request} ec_paramgen_curve:P-521 -subj /CN=ca -keyout ca.key -out ca.crt
         {server} -CA ca.crt -CAkey ca.key -sha512 -addext basicConstraints=CA:FALSE"
    );
    for script in [format!("{server}; cp server.crt ca.crt"), by_p521] {
        shell(&config, &script);
        let front = tls_front(&config.folder.join("server.crt"), &config.folder.join("server.key"), &plain.url());
        let cluster = json!({"server": front, "certificate-authority": "ca.crt", "tls-server-name": "api"});
        config.cluster = cluster.clone();
        config.reaches();

        config.cluster["tls-server-name"] = json!("other");
        assert_contains(&config.is_refused(), &["not valid for name", "tls-server-name"]);
        config.cluster = cluster;
        config.cluster["certificate-authority"] = json!("../client-ca.crt");
        assert_contains(&config.is_refused(), &["invalid peer certificate", "certificate-authority"]);
        config.cluster = json!({"server": front, "insecure-skip-tls-verify": true});
        config.reaches();
    }
}
