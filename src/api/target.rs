//! What a link waits for.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Admits, GROUP, HelmRelease, HttpProbe, KIND, MinReady, ObjectRef, Probe, Quorum, Selector, TcpProbe, group_of,
    limits, rules,
};

/// An object or a set of objects, and what must be true of it, or else a whole install or a probe.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    /// The kind's group and version, such as apps/v1. It need not be served yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = limits::NAME_CHARS))]
    pub api_version: String,
    /// Any kind that can be listed, such as Deployment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = limits::LABEL_CHARS))]
    pub kind: String,
    /// Where to look. Default: the gate's namespace. Ignored for cluster-scoped kinds.
    #[schemars(length(max = limits::LABEL_CHARS))]
    pub namespace: Option<String>,
    /// Look in every namespace.
    pub all_namespaces: Option<bool>,
    /// The object's name. Give exactly one of name, selector and all.
    #[schemars(length(max = limits::NAME_CHARS))]
    pub name: Option<String>,
    /// Wait for the set of objects with these labels.
    pub selector: Option<Box<Selector>>,
    /// Wait for the set of all objects of the kind.
    pub all: Option<bool>,
    /// CEL that keeps an object in the set when it is true.
    #[serde(rename = "where")]
    #[schemars(length(max = limits::CEL_BYTES))]
    pub filter: Option<Box<str>>,
    /// The fewest members that the set may have. Default 1; 0 lets an empty set pass.
    #[schemars(range(min = 0, max = limits::SET_MEMBERS))]
    pub min_count: Option<i32>,
    /// The most members that the set may have.
    #[schemars(range(min = 0, max = limits::SET_MEMBERS))]
    pub max_count: Option<i32>,
    /// How many members must be ready: a count, or a percentage such as "75%", which is rounded up. Default: all.
    pub min_ready: Option<MinReady>,
    /// Ready, Exists, Absent, Serving (ready, with a ready endpoint behind each Service that it is or routes to) or
    /// Succeeded (a Pod or Job that has run to a successful end). Default: Serving for a named Service that has a
    /// selector, else Ready.
    pub state: Option<State>,
    /// A condition to wait for in place of the kind's own rule: Available, or Ready=False. Letter case is ignored.
    /// Available and Ready on a built-in workload also wait for its rollout to finish.
    #[schemars(length(max = limits::NAME_CHARS))]
    pub condition: Option<String>,
    /// CEL that is true when the object is ready, in place of the kind's own rule. It sees self, gate, and each
    /// top-level field of the object, such as metadata, spec and status.
    #[schemars(length(max = limits::CEL_BYTES))]
    pub cel: Option<Box<str>>,
    /// An Argo CD health script, in place of the kind's own rule.
    #[schemars(length(max = limits::LUA_BYTES))]
    pub lua: Option<Box<str>>,
    /// CEL that is evaluated first. Until it is true the object is neither ready nor failed. Use it to pin a version.
    #[schemars(length(max = limits::CEL_BYTES))]
    pub require: Option<Box<str>>,
    /// On a Flux or Argo CD object: the commit (7 characters or more), tag or chart version that it must have
    /// deployed. Members of its contents that have the same source must have too.
    #[schemars(length(min = 1, max = limits::NAME_CHARS))]
    pub at_revision: Option<Box<str>>,
    /// CEL that is true when the object has failed for good. It outranks success.
    #[schemars(length(max = limits::CEL_BYTES))]
    pub fail_when: Option<Box<str>>,
    /// Values to take from a named object when the link passes, as name: CEL. They are kept in status.captured, and
    /// later links see them as gate.captured. The target is not ready while one has no value.
    #[schemars(extend("maxProperties" = limits::CAPTURES))]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": limits::CEL_BYTES}))]
    pub capture: Option<BTreeMap<String, String>>,
    /// Trust the status whatever generation it names. For controllers that never update observedGeneration.
    pub ignore_generation: Option<bool>,
    /// With state Absent: a kind that the cluster does not have counts as absent.
    pub allow_unserved: Option<bool>,
    /// On a named Flux or Argo CD object that lists what it applied, such as a Kustomization: all of that must be ready
    /// too.
    pub contents: Option<bool>,
    /// Wait for a Helm release to be deployed, and for all its objects. In place of apiVersion and kind.
    pub helm_release: Option<Box<HelmRelease>>,
    /// Wait for these objects, each by its kind's rule: up to 1,000 in a gate. In place of apiVersion and kind.
    #[schemars(length(min = 1, max = limits::OBJECTS), extend("x-kubernetes-list-type" = "atomic"))]
    pub objects: Option<Box<[ObjectRef]>>,
    /// Members of contents, helmRelease or objects to leave out, as Kind or Kind/name. * stands for any text.
    #[schemars(length(max = limits::EXCEPTIONS), extend("x-kubernetes-list-type" = "atomic"))]
    #[schemars(inner(length(max = limits::NAME_CHARS), pattern(rules::EXCEPTION_PATTERN)))]
    pub except: Option<Box<[String]>>,
    /// Wait until a Service or a URL answers a GET request. In place of apiVersion and kind.
    pub http: Option<Box<HttpProbe>>,
    /// Wait until a Service or an address accepts a TCP connection. In place of apiVersion and kind.
    pub tcp: Option<Box<TcpProbe>>,
    /// Wait until the API server would create this object, in a dry run. Only for `installgate run`.
    pub admits: Option<Box<Admits>>,
    /// Wait until this program and its arguments exit with 0. Only for `installgate run --allow-commands`.
    #[schemars(length(min = 1), extend("x-kubernetes-list-type" = "atomic"))]
    pub command: Option<Box<[String]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    #[default]
    Ready,
    Exists,
    Absent,
    Serving,
    Succeeded,
}

impl State {
    /// Whether objects of this group and kind can be in the state.
    pub fn applies_to(self, group: &str, kind: &str) -> bool {
        match (self, group, kind) {
            (Self::Serving, "gateway.networking.k8s.io", _) => kind.ends_with("Route"),
            (Self::Serving, "admissionregistration.k8s.io", _) => kind.ends_with("WebhookConfiguration"),
            (Self::Serving, "", "Service")
            | (Self::Serving, "networking.k8s.io", "Ingress")
            | (Self::Serving, "apiregistration.k8s.io", "APIService")
            | (Self::Serving, "apiextensions.k8s.io", "CustomResourceDefinition")
            | (Self::Succeeded, "", "Pod")
            | (Self::Succeeded, "batch", "Job")
            | (Self::Ready | Self::Exists | Self::Absent, ..) => true,
            (Self::Serving | Self::Succeeded, ..) => false,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// What a target waits for. Its fields are flat, so only `Target::subject` works this out from them.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// The object of this name.
    Object(&'a str),
    /// Those with these labels, or else all of the kind.
    Set(Option<&'a Selector>),
    /// The applier of this name, and all that it applied.
    Contents(&'a str),
    HelmRelease(&'a HelmRelease),
    Objects(&'a [ObjectRef]),
    Probe(Probe<'a>),
}

/// A target's `condition`, split into its type and the status wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConditionCheck<'a> {
    pub kind: &'a str,
    pub status: &'a str,
}

impl<'a> ConditionCheck<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (kind, status) = text.split_once('=').unwrap_or((text, "True"));
        let is_word = |word: &str| !word.is_empty() && !word.contains(['=', ' ', '\t', '\n', '\r', '\x0c']);
        (is_word(kind) && is_word(status)).then_some(Self { kind, status })
    }
}

impl Target {
    pub fn state(&self) -> State {
        self.state.unwrap_or_default()
    }

    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self { http: Some(http), .. } => Subject::Probe(Probe::Http(http)),
            Self { tcp: Some(tcp), .. } => Subject::Probe(Probe::Tcp(tcp)),
            Self { admits: Some(object), .. } => Subject::Probe(Probe::Admits(object)),
            Self { command: Some(words), .. } => Subject::Probe(Probe::Command(words)),
            Self { helm_release: Some(release), .. } => Subject::HelmRelease(release),
            Self { objects: Some(objects), .. } => Subject::Objects(objects),
            Self { contents: Some(true), name, .. } => Subject::Contents(name.as_deref().unwrap_or_default()),
            Self { name: Some(name), .. } => Subject::Object(name),
            Self { selector, .. } => Subject::Set(selector.as_deref()),
        }
    }

    pub fn is_set(&self) -> bool {
        matches!(self.subject(), Subject::Set(_))
    }

    /// Whether it stands for all the members of an install.
    pub fn is_install(&self) -> bool {
        matches!(self.subject(), Subject::Contents(_) | Subject::HelmRelease(_) | Subject::Objects(_))
    }

    /// Whether what it waits for has a version that a deploy changes. Pods, Jobs and Nodes come and go in a set.
    pub fn has_version(&self) -> bool {
        match self.subject() {
            _ if self.state() == State::Absent => false,
            Subject::Probe(_) => false,
            Subject::Set(_) => !matches!((self.group(), self.kind.as_str()), ("", "Pod" | "Node") | ("batch", "Job")),
            Subject::Object(_) | Subject::Contents(_) | Subject::HelmRelease(_) | Subject::Objects(_) => true,
        }
    }

    /// A set of Pods or Jobs. It has no version, though a deploy may replace its members.
    pub fn is_set_of_pods_or_jobs(&self) -> bool {
        self.is_set()
            && self.state() != State::Absent
            && matches!((self.group(), self.kind.as_str()), ("", "Pod") | ("batch", "Job"))
    }

    pub fn is_set_of_jobs(&self) -> bool {
        self.is_set_of_pods_or_jobs() && self.kind == "Job"
    }

    pub fn awaits_jobs(&self) -> bool {
        self.is_named_job() || self.is_set_of_jobs()
    }

    pub fn is_named_gate(&self) -> bool {
        (self.group(), self.kind.as_str()) == (GROUP, KIND) && self.name.is_some()
    }

    /// Whether it has an `apiVersion` and a `kind`.
    pub fn names_kind(&self) -> bool {
        matches!(self.subject(), Subject::Object(_) | Subject::Set(_) | Subject::Contents(_))
    }

    pub fn probe(&self) -> Option<Probe<'_>> {
        if let Subject::Probe(probe) = self.subject() { Some(probe) } else { None }
    }

    pub fn needs_cluster(&self) -> bool {
        self.probe().is_none_or(Probe::needs_cluster)
    }

    /// The API group, empty for the core one.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Where a namespaced kind is looked for. `None` is everywhere.
    pub fn namespace_or<'a>(&'a self, gate_namespace: &'a str) -> Option<&'a str> {
        let written = self.admits.as_deref().and_then(Admits::namespace).or(self.namespace.as_deref());
        (self.all_namespaces != Some(true)).then(|| written.unwrap_or(gate_namespace))
    }

    pub fn min_count(&self) -> usize {
        self.min_count.and_then(|count| count.try_into().ok()).unwrap_or(1)
    }

    pub fn max_count(&self) -> Option<usize> {
        self.max_count.and_then(|count| count.try_into().ok())
    }

    pub fn quorum(&self) -> Quorum {
        self.min_ready.as_ref().and_then(MinReady::get).unwrap_or_default()
    }

    /// Whether the kind's own rule is replaced.
    pub fn has_own_check(&self) -> bool {
        self.condition.is_some() || self.cel.is_some() || self.lua.is_some()
    }

    /// Whether it names a Service and asks for nothing in particular. That means Serving, if the Service has a selector.
    pub fn is_plain_service(&self) -> bool {
        (self.group(), self.kind.as_str()) == ("", "Service")
            && self.name.is_some()
            && self.state.is_none()
            && !self.has_own_check()
    }

    /// Whether it is a set of pods that must be ready, which pods of an older template are not.
    pub fn wants_current_pods(&self) -> bool {
        (self.group(), self.kind.as_str()) == ("", "Pod")
            && self.is_set()
            && self.state() == State::Ready
            && (!self.has_own_check() || self.has_ready_condition())
    }

    /// Whether its `condition` is Available or Ready, which people write to mean that a rollout has finished.
    pub fn has_ready_condition(&self) -> bool {
        self.condition.as_deref().and_then(ConditionCheck::parse).is_some_and(|ConditionCheck { kind, status }| {
            status.eq_ignore_ascii_case("True") && ["Available", "Ready"].iter().any(|it| it.eq_ignore_ascii_case(kind))
        })
    }

    /// Whether it waits for one Job, whose outcome must outlast the Job's TTL.
    pub fn is_named_job(&self) -> bool {
        (self.group(), self.kind.as_str()) == ("batch", "Job")
            && self.name.is_some()
            && self.all_namespaces != Some(true)
            && self.state() != State::Absent
    }

    /// `Kind.group`, as `status.servedKinds` names it.
    pub fn group_kind(&self) -> String {
        format!("{}.{}", self.kind, self.group()).trim_end_matches('.').to_owned()
    }

    /// What must be true of it, for people: `at least 2, all Ready`.
    pub fn expectation(&self) -> String {
        let except = self.except.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ");
        let except = if except.is_empty() { except } else { format!(" except {except}") };
        match self.subject() {
            Subject::Object(_) | Subject::Set(_) => self.own_expectation(),
            Subject::Contents(_) => format!("{}, and all that it applied Ready{except}", self.own_expectation()),
            Subject::HelmRelease(release) => {
                let revision = release.revision.map(|number| format!("revision {number} ")).unwrap_or_default();
                format!("{revision}deployed, and all its objects Ready{except}")
            }
            Subject::Objects(_) => format!("all Ready{except}"),
            Subject::Probe(probe) => probe.expectation(),
        }
    }

    fn own_expectation(&self) -> String {
        let checks = [
            self.condition.as_ref().map(|condition| format!("condition {condition}")),
            self.cel.as_deref().map(str::to_owned),
            self.lua.as_ref().map(|_| "Healthy by its Lua script".to_owned()),
            (!self.has_own_check()).then(|| self.state().to_string()),
            self.is_plain_service().then(|| "Serving if it has a selector".to_owned()),
            self.at_revision.as_ref().map(|revision| format!("at revision {revision}")),
            self.require.as_deref().map(str::to_owned),
        ];
        let checks = checks.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        match (self.is_set() && self.state() != State::Absent, self.max_count()) {
            (false, _) => checks,
            (true, None) => format!("at least {}, {} {checks}", self.min_count(), self.quorum()),
            (true, Some(max)) => format!("{} to {max}, {} {checks}", self.min_count(), self.quorum()),
        }
    }

    /// Every CEL expression, with the path of its field.
    pub fn expressions(&self) -> impl Iterator<Item = (String, &str)> {
        let fields =
            [("where", &self.filter), ("require", &self.require), ("cel", &self.cel), ("failWhen", &self.fail_when)];
        let captures = self.capture.iter().flatten().map(|(name, source)| (format!("capture.{name}"), source.as_str()));
        fields.into_iter().filter_map(|(field, source)| Some((field.to_owned(), source.as_deref()?))).chain(captures)
    }
}

/// `Deployment/web`, `Pod[app=web]`, `Node[all]`, `Helm release shop`, `12 objects` or `TCP db:5432`.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject() {
            Subject::Object(name) | Subject::Contents(name) => write!(out, "{}/{name}", self.kind),
            Subject::Set(Some(selector)) => write!(out, "{}[{}]", self.kind, selector.query()),
            Subject::Set(None) => write!(out, "{}[all]", self.kind),
            Subject::HelmRelease(release) => write!(out, "Helm release {}", release.name),
            Subject::Objects([_]) => write!(out, "1 object"),
            Subject::Objects(objects) => write!(out, "{} objects", objects.len()),
            Subject::Probe(probe) => probe.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bare_condition_wants_true() {
        assert_eq!(ConditionCheck::parse("Available"), Some(ConditionCheck { kind: "Available", status: "True" }));
        assert_eq!(ConditionCheck::parse("Ready=false"), Some(ConditionCheck { kind: "Ready", status: "false" }));
    }

    proptest! {
        #[test]
        fn condition_parsing_agrees_with_the_schema(text in "[aB/=é \\t\\n]{0,6}") {
            let pattern = regex::Regex::new(rules::CONDITION_PATTERN).unwrap();
            prop_assert_eq!(ConditionCheck::parse(&text).is_some(), pattern.is_match(&text));
        }
    }
}
