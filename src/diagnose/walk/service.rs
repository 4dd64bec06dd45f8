//! Objects that select pods, and those that wait for an address.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Container, TO_BE_PROVIDED, TO_BE_RECONCILED, Unreadable, Walk, created, hosts::services_named};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, deepest, mention},
    },
    health::Fields,
    projects::{
        self,
        kubernetes::{SERVICE, ingress_class, pod_selector},
    },
    readiness::label_or_annotation,
};

impl Walk<'_> {
    /// `seen` is what the verdict says of its endpoints.
    pub(super) fn without_endpoint(&mut self, service: &Value, seen: &str) -> Option<CandidateCause> {
        let why = match self.live_pods(service) {
            Ok(pods) if pods.is_empty() => format!("its selector {} matches no pod", pod_selector(service)?.query()),
            Ok(pods) if pods.iter().all(|pod| !self.is_ready(pod)) => return self.pods(pods),
            Ok(pods) => service.items("spec.ports").iter().find_map(|port| wrong_port(port, &pods)).unwrap_or_default(),
            Err(_) if pod_selector(service).is_none() => "it has no selector, so something else must add them".into(),
            Err(_) => String::new(),
        };
        let lacking = CandidateCause::new(CauseReason::NoEndpoints, service, seen);
        let lacking = if why.is_empty() { lacking } else { lacking.and(&why) };
        Some(self.patiently(lacking, created(service).max(Some(self.link.started)), TO_BE_RECONCILED))
    }

    pub(super) fn endpoints(&mut self, endpoints: &Value) -> Option<CandidateCause> {
        let name =
            label_or_annotation(endpoints, "kubernetes.io/service-name").unwrap_or(endpoints.text("metadata.name"));
        let service = self.get(SERVICE, endpoints.text("metadata.namespace"), name).ok()??;
        self.without_endpoint(&service, "has no ready endpoint")
    }

    /// While one pod is ready, the others' trouble is not why a Service is down.
    pub(super) fn pods_behind(&mut self, service: &Value) -> Option<CandidateCause> {
        let pods = self.live_pods(service).ok()?;
        if pods.iter().any(|pod| self.is_ready(pod)) { None } else { self.pods(pods) }
    }

    pub(super) fn disruption_budget(&mut self, budget: &Value) -> Option<CandidateCause> {
        let pods = self.live_pods(budget).ok()?;
        if pods.iter().any(|pod| !self.is_ready(pod)) {
            return self.pods(pods);
        }
        let (healthy, wanted) = (budget.count("status.currentHealthy"), budget.count("status.desiredHealthy"));
        let detail = format!(
            "needs {wanted} healthy pods, and its selector {} matches {healthy}",
            pod_selector(budget)?.query()
        );
        let too_few = (healthy < wanted).then(|| CandidateCause::new(CauseReason::ConditionFailing, budget, detail))?;
        Some(self.patiently(too_few, created(budget), TO_BE_RECONCILED))
    }

    /// A LoadBalancer Service or an Ingress.
    pub(super) fn without_address(&mut self, object: &Value) -> Option<CandidateCause> {
        let controller = match (object.text("kind"), ingress_class(object)) {
            ("Service", _) => "load balancer controller".to_owned(),
            (_, Some(class)) => format!("ingress controller of class {class}"),
            (_, None) => "default ingress controller".to_owned(),
        };
        self.first_of(
            |walk| walk.edges(object, &projects::edges(object)),
            |walk| {
                walk.warning(object).or_else(|| {
                    let detail = format!("no {controller} has given it an address yet");
                    let unserved = CandidateCause::new(CauseReason::NotReconciled, object, detail);
                    Some(walk.patiently(unserved, created(object), TO_BE_PROVIDED))
                })
            },
        )
    }

    /// Those that its environment or arguments name, and that lead to other pods.
    pub(super) fn services_it_names(&mut self, container: Container<'_>) -> Vec<Value> {
        let (pod, namespace) = (container.pod, container.pod.text("metadata.namespace"));
        let names = services_named(container.spec, namespace);
        if names.is_empty() {
            return Vec::new();
        }
        let mut services = self.list(SERVICE, namespace, Subset::Mentioned(names)).unwrap_or_default();
        services.retain(|service| pod_selector(service).is_some_and(|it| !it.matches(pod.at("metadata.labels"))));
        services
    }

    /// A program often crashes or waits because another is down. This is what is wrong with the pods of its `services`.
    pub(super) fn down_service(&mut self, pod: &Value, services: &[Value]) -> Option<CandidateCause> {
        deepest(services.iter().filter_map(|service| {
            let fault = self.pods_behind(service).filter(CandidateCause::is_cause)?;
            Some(fault.and(&format!("{} names its {}", mention(pod), mention(service))))
        }))
    }

    /// Adds why a Service that `found` needs may not reach its pods. A pod can listen on a port that it does not declare,
    /// so this is no cause alone.
    pub(super) fn with_wrong_port(&mut self, found: CandidateCause, service: &Value) -> CandidateCause {
        let Ok(pods) = self.live_pods(service) else { return found };
        let why = match pod_selector(service) {
            Some(selector) if pods.is_empty() => Some(format!("its selector {} matches no pod", selector.query())),
            // Its other ports are often for metrics, which pods seldom declare.
            _ => service.items("spec.ports").first().and_then(|port| wrong_port(port, &pods)),
        };
        match why {
            Some(why) => found.and(&format!("it needs {}, but {why}", mention(service))),
            None => found,
        }
    }

    fn live_pods(&mut self, selecting: &Value) -> Result<Vec<Value>, Unreadable> {
        let mut pods = self.selected_pods(selecting)?;
        pods.retain(|pod| !["Succeeded", "Failed"].contains(&pod.text("status.phase")));
        Ok(pods)
    }
}

/// A `targetPort` that is none of those that the pods declare or are probed on.
fn wrong_port(port: &Value, pods: &[Value]) -> Option<String> {
    let containers = || pods.iter().flat_map(Container::all).map(|container| container.spec);
    let declared = || containers().flat_map(|container| container.items("ports"));
    let probes = containers().flat_map(|it| ["readinessProbe", "livenessProbe", "startupProbe"].map(|kind| &it[kind]));
    let asked = probes.flat_map(|probe| ["httpGet.port", "tcpSocket.port", "grpc.port"].map(|at| probe.number(at)));
    let known: BTreeSet<_> = declared().map(|port| port.number("containerPort")).chain(asked).flatten().collect();
    if let Some(name) = port["targetPort"].as_str() {
        return declared().all(|it| it.text("name") != name).then(|| format!("its pods have no port named {name}"));
    }
    let target = port.number("targetPort").filter(|target| !known.is_empty() && !known.contains(target))?;
    let known: Vec<_> = known.iter().map(i64::to_string).collect();
    Some(format!("its targetPort is {target}, and its pods have only {}", known.join(", ")))
}
