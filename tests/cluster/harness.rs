//! The test support itself: a fault that is not really injected would let other tests pass for nothing.

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};

use crate::support::{Cluster, Fault, Namespace, Proxy, WatchFault, block_on, wait_until};

fn config_maps_through(proxy: &Proxy, ns: &Namespace) -> Api<ConfigMap> {
    let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url()));
    let kubeconfig = kube::config::Kubeconfig::read_from(kubeconfig).unwrap();
    block_on(async {
        let options = kube::config::KubeConfigOptions::default();
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
        (config.default_retry, config.proxy_url) = (false, None);
        Api::default_namespaced(config.try_into().unwrap())
    })
}

#[test]
fn the_proxy_faults_requests_while_a_rule_stands() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let api = config_maps_through(&proxy, &ns);
    let list = || block_on(api.list(&ListParams::default()));

    let rule = proxy.inject(Fault::Refuse(403), |request| request.is("list", "configmaps"));
    assert!(matches!(list(), Err(kube::Error::Api(status)) if status.code == 403));
    drop(rule);
    let rule = proxy.inject(Fault::Drop, |_| true);
    assert!(list().is_err());
    drop(rule);
    list().unwrap();
    assert_eq!(proxy.count(|request| request.namespace.as_ref() == Some(&ns.name)), 3);
}

#[test]
fn the_proxy_relays_counts_and_breaks_watches() {
    let ns = Namespace::new();
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: watched}}");
    let proxy = Proxy::start(&ns.cluster);
    let api = config_maps_through(&proxy, &ns);
    let open = || -> BoxStream<'static, _> {
        let mut watch =
            block_on(api.watch(&WatchParams::default().fields("metadata.name=watched"), "0")).unwrap().boxed();
        let first = block_on(watch.next());
        assert!(matches!(first, Some(Ok(WatchEvent::Added(_)))), "{first:?}");
        watch
    };

    let mut watch = open();
    assert_eq!(proxy.break_watches(WatchFault::Expire, |_| true), 1);
    assert!(matches!(block_on(watch.next()), Some(Ok(WatchEvent::Error(status))) if status.code == 410));
    assert!(block_on(watch.next()).is_none());

    let watch = open();
    assert_eq!(proxy.open_watches().len(), 1);
    drop(watch);
    wait_until("the proxy to see the watch end", || proxy.open_watches().is_empty());
}

#[test]
fn a_private_cluster_keeps_its_objects_over_a_restart_and_leaves_nothing() {
    let ns = Cluster::bare().namespace();
    let folder = ns.cluster.folder().to_owned();
    let widget = ns.widget("kept");
    ns.cluster.stop_apiserver();
    assert_eq!(ns.cluster.api().get(&widget.path).unwrap_err().code, 0);
    ns.cluster.start_apiserver();
    widget.wait_until("it is served again", |_| true);
    drop(ns);
    assert!(!folder.exists());
}
