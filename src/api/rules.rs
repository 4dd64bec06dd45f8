//! Validation rules, each stated once for the API server (CEL) and once for offline use (Rust), side by side.
//!
//! The server refuses a CRD whose CEL could cost too much: docs/development.md says what a new rule may spend. It runs
//! every rule on each status write too, so the usual case comes first in an `||`.

use std::sync::LazyLock;

use regex::Regex;

use super::{ConditionCheck, HelmRelease, Link, ObjectRef, OnFailure, Selector, Spec, State, Target};

pub const DURATION_PATTERN: &str = "^(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$";
pub const DURATION_MESSAGE: &str = "write a duration with a unit, from 0s to 720h, such as 900s, 15m or 1h30m";
pub const CONDITION_PATTERN: &str = r"^[^= \t\n\r\f]+(=[^= \t\n\r\f]+)?$";
pub const LABEL_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const SUBDOMAIN_PATTERN: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
// Letter case is let through, so that the link's message can give the right spelling.
pub const API_VERSION_PATTERN: &str = "^([A-Za-z0-9][-A-Za-z0-9.]*/)?[A-Za-z0-9][-A-Za-z0-9]*$";
pub const KIND_PATTERN: &str = "^[A-Za-z][-A-Za-z0-9]*$";
pub const NAME_PATTERN: &str = r"^[^/ \t\n\r]+$";
pub const EXCEPTION_PATTERN: &str = r"^[-A-Za-z0-9*]+(/[^/ \t\n\r]+)?$";
/// CEL for a target that has no `apiVersion` and no `kind`.
const NAMES_NO_KIND: &str = "has(self.helmRelease) || has(self.objects) || has(self.http) || has(self.tcp) || has(self.admits) || has(self.command)";

pub struct ValidationRule<T> {
    /// The field that the message is reported on; empty for the object itself.
    pub field: &'static str,
    pub message: &'static str,
    pub cel: String,
    /// In the CEL, `self` is the field. The server then skips the rule where the field is not set.
    pub is_on_field: bool,
    pub is_met: fn(&T) -> bool,
}

fn rule<T>(
    field: &'static str,
    message: &'static str,
    cel: impl Into<String>,
    is_met: fn(&T) -> bool,
) -> ValidationRule<T> {
    ValidationRule { field, message, cel: cel.into(), is_on_field: false, is_met }
}

/// For a rule that looks at nothing but one optional field.
fn field_rule<T>(
    field: &'static str,
    message: &'static str,
    cel: impl Into<String>,
    is_met: fn(&T) -> bool,
) -> ValidationRule<T> {
    ValidationRule { is_on_field: true, ..rule(field, message, cel, is_met) }
}

macro_rules! matches_pattern {
    ($pattern:expr, $text:expr) => {{
        static COMPILED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
        COMPILED.as_ref().is_some_and(|pattern| pattern.is_match($text))
    }};
}

pub fn is_label(text: &str) -> bool {
    matches_pattern!(LABEL_PATTERN, text)
}

pub fn is_duration(text: &str) -> bool {
    matches_pattern!(DURATION_PATTERN, text)
}

pub fn duration_rule() -> String {
    format!("self.matches('{DURATION_PATTERN}') && duration(self) <= duration('720h')")
}

pub static SPEC: LazyLock<Vec<ValidationRule<Spec>>> = LazyLock::new(|| {
    // Rules on durations stand aside for one that is malformed, which its own field reports.
    let malformed = |value: &str| format!("!{value}.matches('{DURATION_PATTERN}')");
    let budget = "(has(l.budget) ? l.budget : has(self.budget) ? self.budget : has(l.memberBudget) ? '24h' : '5m')";
    let no_budget =
        format!("(has(l.budget) ? {} : has(self.budget) && {})", malformed("l.budget"), malformed("self.budget"));
    vec![
        rule(
            "links",
            "list at least one link, such as links: [{name: app, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: app}]}]",
            "has(self.links) && size(self.links) > 0",
            |spec| !spec.links.is_empty(),
        ),
        rule(
            "links",
            "link names must be unique: rename the duplicate",
            "!has(self.links) || [self.links.map(l, has(l.name), l.name)].all(names, \
             self.links.all(l, !has(l.name) || names.indexOf(l.name) == names.lastIndexOf(l.name)))",
            |spec| {
                let mut names = std::collections::HashSet::new();
                spec.links.iter().all(|link| link.name.is_empty() || names.insert(&link.name))
            },
        ),
        rule(
            "links",
            "a precondition (budget 0s) is judged once: remove memberBudget, stableFor, failAfter, noProgressFor, failOnCause and onFailure: Recover, or give it a budget",
            format!(
                "!has(self.links) || self.links.all(l, {no_budget} || duration({budget}) > duration('0s') || \
                 !(has(l.memberBudget) || has(l.stableFor) || has(l.failAfter) || has(l.noProgressFor) || \
                 has(l.failOnCause) || has(l.onFailure) && l.onFailure == 'Recover'))"
            ),
            |spec| {
                spec.links.iter().filter(|link| spec.is_precondition(link)).all(|link| {
                    let timings = [
                        &link.member_budget,
                        &link.stable_for,
                        &link.fail_after,
                        &link.no_progress_for,
                        &link.fail_on_cause,
                    ];
                    timings.iter().all(|timing| timing.is_none()) && link.on_failure != Some(OnFailure::Recover)
                })
            },
        ),
        rule(
            "links",
            "stableFor must be less than its link's budget: shorten it or raise the budget",
            format!(
                "!has(self.links) || self.links.all(l, !has(l.stableFor) || {} || {no_budget} || \
                 duration({budget}) == duration('0s') || duration(l.stableFor) < duration({budget}))",
                malformed("l.stableFor")
            ),
            |spec| spec.links.iter().all(|link| spec.is_precondition(link) || link.stable_for() < spec.budget_of(link)),
        ),
        field_rule(
            "serviceAccountName",
            "write the name of a ServiceAccount in the gate's namespace, or remove the field",
            format!("self.matches('{SUBDOMAIN_PATTERN}')"),
            |spec| spec.service_account_name.iter().all(|name| matches_pattern!(SUBDOMAIN_PATTERN, name)),
        ),
        rule(
            "diagnostics.namespaces",
            "write namespaces' names: lower-case letters, digits and '-'",
            format!(
                "!has(self.diagnostics) || !has(self.diagnostics.namespaces) || \
                 self.diagnostics.namespaces.all(n, n.matches('{LABEL_PATTERN}'))"
            ),
            |spec| {
                spec.diagnostics
                    .iter()
                    .flat_map(|settings| settings.namespaces.iter().flatten())
                    .all(|name| is_label(name))
            },
        ),
    ]
});

pub static LINK: LazyLock<Vec<ValidationRule<Link>>> = LazyLock::new(|| {
    vec![
        rule(
            "name",
            "give the link a name of lower-case letters, digits and '-', such as database",
            format!("has(self.name) && self.name.matches('{LABEL_PATTERN}')"),
            |link| is_label(&link.name),
        ),
        rule(
            "waitFor",
            "list at least one target, such as waitFor: [{apiVersion: apps/v1, kind: Deployment, name: app}]",
            "has(self.waitFor) && size(self.waitFor) > 0",
            |link| !link.wait_for.is_empty(),
        ),
        rule(
            "memberBudget",
            "memberBudget must be more than 0s: raise it, or remove the field",
            format!(
                "!has(self.memberBudget) || !self.memberBudget.matches('{DURATION_PATTERN}') || \
                 duration(self.memberBudget) > duration('0s')"
            ),
            |link| link.member_budget().is_none_or(|budget| budget.is_positive()),
        ),
    ]
});

pub static TARGET: LazyLock<Vec<ValidationRule<Target>>> = LazyLock::new(|| {
    [identity_rules(), target_kind_rules(), probe_rules(), check_rules()].into_iter().flatten().collect()
});

/// Which objects a target means.
fn identity_rules() -> Vec<ValidationRule<Target>> {
    vec![
        rule(
            "apiVersion",
            "write the target's apiVersion, such as v1 or apps/v1",
            format!("has(self.apiVersion) && self.apiVersion.matches('{API_VERSION_PATTERN}') || {NAMES_NO_KIND}"),
            |target| !target.names_kind() || matches_pattern!(API_VERSION_PATTERN, &target.api_version),
        ),
        rule(
            "kind",
            "write the target's kind, such as Deployment",
            format!("has(self.kind) && self.kind.matches('{KIND_PATTERN}') || {NAMES_NO_KIND}"),
            |target| !target.names_kind() || matches_pattern!(KIND_PATTERN, &target.kind),
        ),
        rule(
            "",
            "write exactly one of name, selector and all: true",
            format!(
                "(has(self.name) ? 1 : 0) + (has(self.selector) ? 1 : 0) + (has(self.all) && self.all ? 1 : 0) == 1 || \
                 {NAMES_NO_KIND}"
            ),
            |t| {
                !t.names_kind()
                    || u8::from(t.name.is_some()) + u8::from(t.selector.is_some()) + u8::from(t.all == Some(true)) == 1
            },
        ),
        field_rule(
            "name",
            "name must not be empty or contain '/' or white space: write the object's name, or all: true in its place for every object",
            r"self.matches('^[^/ \\t\\n\\r]+$')",
            |target| target.name.iter().all(|name| !name.is_empty() && !name.contains(['/', ' ', '\t', '\n', '\r'])),
        ),
        field_rule(
            "selector",
            "selector must not be empty: write matchLabels or matchExpressions, or all: true in its place for every object",
            "has(self.matchLabels) && size(self.matchLabels) > 0 || \
             has(self.matchExpressions) && size(self.matchExpressions) > 0",
            |target| !target.selector.as_deref().is_some_and(Selector::is_empty),
        ),
        field_rule(
            "namespace",
            "write a namespace's name, or remove the field for the gate's own",
            format!("self.matches('{LABEL_PATTERN}')"),
            |target| target.namespace.as_deref().is_none_or(is_label),
        ),
        rule(
            "",
            "write namespace or allNamespaces: true, not both",
            "!(has(self.__namespace__) && has(self.allNamespaces) && self.allNamespaces)",
            |target| target.namespace.is_none() || target.all_namespaces != Some(true),
        ),
        rule(
            "",
            "where, minCount and maxCount are for a set: remove them, or write selector or all: true in place of name",
            "!has(self.name) || !(has(self.where) || has(self.minCount) || has(self.maxCount))",
            |t| t.name.is_none() || (t.filter.is_none() && t.min_count.is_none() && t.max_count.is_none()),
        ),
        rule(
            "minReady",
            "minReady is for a set that should exist: remove it, or write selector or all: true and no state: Absent",
            "!has(self.minReady) || !has(self.name) && !(has(self.state) && self.state == 'Absent')",
            |target| target.min_ready.is_none() || (target.name.is_none() && target.state() != State::Absent),
        ),
        rule(
            "maxCount",
            "maxCount must be at least minCount, which defaults to 1: to wait for none, write state: Absent",
            "!has(self.maxCount) || self.maxCount >= (has(self.minCount) ? self.minCount : 1)",
            |target| target.max_count().is_none_or(|max| max >= target.min_count()),
        ),
    ]
}

/// For whole installs, probes and the other targets that are more than the objects of one kind.
fn target_kind_rules() -> Vec<ValidationRule<Target>> {
    let of_objects = "apiVersion kind allNamespaces name selector all where minCount maxCount minReady state condition \
                      cel lua require atRevision failWhen capture ignoreGeneration allowUnserved contents";
    let of_objects = of_objects.split_whitespace().map(|field| format!("has(self.{field})")).collect::<Vec<_>>();
    let target_kinds = NAMES_NO_KIND.split(" || ").map(|kind| format!("({kind} ? 1 : 0)")).collect::<Vec<_>>();
    vec![
        rule(
            "",
            "helmRelease, objects, http, tcp, admits and command are each a target of their own: \
             write one, with at most namespace and except beside it",
            format!("!({NAMES_NO_KIND}) || {} == 1 && !({})", target_kinds.join(" + "), of_objects.join(" || ")),
            |target| {
                let mut rest = Target { namespace: None, except: None, ..target.clone() };
                let target_kinds = [
                    rest.helm_release.take().is_some(),
                    rest.objects.take().is_some(),
                    rest.http.take().is_some(),
                    rest.tcp.take().is_some(),
                    rest.admits.take().is_some(),
                    rest.command.take().is_some(),
                ];
                target.names_kind()
                    || (target_kinds.into_iter().filter(|it| *it).count() == 1 && rest == Target::default())
            },
        ),
        rule(
            "contents",
            "contents is for one object that should be ready: write name, and no state or allNamespaces",
            "!has(self.contents) || !self.contents || has(self.name) && !(has(self.state) && self.state != 'Ready') && \
             !(has(self.allNamespaces) && self.allNamespaces)",
            |t| {
                t.contents != Some(true)
                    || (t.name.is_some() && t.state() == State::Ready && t.all_namespaces != Some(true))
            },
        ),
        rule(
            "except",
            "except is for contents: true, helmRelease and objects: to leave members out of a set, write where",
            "!has(self.except) || has(self.helmRelease) || has(self.objects) || has(self.contents) && self.contents",
            |target| target.except.is_none() || target.is_install(),
        ),
    ]
}

/// Which of a probe's fields go together. Their values are left to `Probe::mistakes`, as CEL would cost too much.
fn probe_rules() -> Vec<ValidationRule<Target>> {
    vec![
        field_rule(
            "http",
            "write either url, or service with its port, scheme and path",
            "has(self.url) ? !(has(self.service) || has(self.port) || has(self.scheme) || has(self.path)) : has(self.service)",
            |target| {
                target.http.iter().all(|it| match it.url {
                    Some(_) => it.service.is_none() && it.port.is_none() && it.scheme.is_none() && it.path.is_none(),
                    None => it.service.is_some(),
                })
            },
        ),
        field_rule(
            "http",
            "write caBundle or insecure: true, not both",
            "!(has(self.caBundle) && has(self.insecure) && self.insecure)",
            |target| target.http.iter().all(|it| it.ca_bundle.is_none() || it.insecure != Some(true)),
        ),
        field_rule(
            "tcp",
            "write either address, or service with its port",
            "has(self.address) ? !(has(self.service) || has(self.port)) : has(self.service)",
            |target| {
                target.tcp.iter().all(|it| match it.address {
                    Some(_) => it.service.is_none() && it.port.is_none(),
                    None => it.service.is_some(),
                })
            },
        ),
        rule(
            "namespace",
            "a url, an address and a command are in no namespace: remove the field",
            "!has(self.__namespace__) || \
             !(has(self.command) || has(self.http) && !has(self.http.service) || has(self.tcp) && !has(self.tcp.service))",
            |target| target.namespace.is_none() || target.needs_cluster(),
        ),
    ]
}

/// The field of an entry of `objects` that the schema's patterns refuse, and what to write. CEL would cost too much.
pub fn object_mistake(object: &ObjectRef) -> Option<(&'static str, &'static str)> {
    let checks = [
        (matches_pattern!(API_VERSION_PATTERN, &object.api_version), "apiVersion", "write one such as v1 or apps/v1"),
        (matches_pattern!(KIND_PATTERN, &object.kind), "kind", "write one such as Deployment"),
        (matches_pattern!(NAME_PATTERN, &object.name), "name", "write the object's name, with no '/' or white space"),
        (
            object.namespace.as_deref().is_none_or(is_label),
            "namespace",
            "write a namespace's name, or remove the field",
        ),
    ];
    checks.into_iter().find(|(is_met, ..)| !is_met).map(|(_, field, message)| (field, message))
}

pub fn is_exception(text: &str) -> bool {
    matches_pattern!(EXCEPTION_PATTERN, text)
}

pub fn has_valid_name(release: &HelmRelease) -> bool {
    matches_pattern!(SUBDOMAIN_PATTERN, &release.name)
}

/// What must be true of them.
fn check_rules() -> Vec<ValidationRule<Target>> {
    vec![
        field_rule(
            "condition",
            "write a condition's type, such as Available, or a type and status, such as Ready=False",
            format!("self.matches(r'{CONDITION_PATTERN}')"),
            |target| target.condition.iter().all(|text| ConditionCheck::parse(text).is_some()),
        ),
        rule(
            "state",
            "condition, cel and lua need state: Ready: remove them or the state",
            "!has(self.state) || self.state == 'Ready' || !(has(self.condition) || has(self.cel) || has(self.lua))",
            |target| target.state() == State::Ready || !target.has_own_check(),
        ),
        rule(
            "state",
            "state: Absent takes no check and no count: remove require, failWhen, capture, minCount and maxCount",
            "!has(self.state) || self.state != 'Absent' || \
             !(has(self.require) || has(self.failWhen) || has(self.capture) || has(self.minCount) || has(self.maxCount))",
            |t| {
                t.state() != State::Absent
                    || (t.require.is_none() && t.fail_when.is_none() && t.capture.is_none())
                        && (t.min_count.is_none() && t.max_count.is_none())
            },
        ),
        rule(
            "atRevision",
            "atRevision needs state: Ready: remove it or the state",
            "!has(self.atRevision) || !has(self.state) || self.state == 'Ready'",
            |target| target.at_revision.is_none() || target.state() == State::Ready,
        ),
        rule(
            "capture",
            "capture needs one object: write name, and not allNamespaces",
            "!has(self.capture) || has(self.name) && !(has(self.allNamespaces) && self.allNamespaces)",
            |target| target.capture.is_none() || (target.name.is_some() && target.all_namespaces != Some(true)),
        ),
        rule(
            "allowUnserved",
            "allowUnserved needs state: Absent: other states already wait for the kind to be served",
            "!has(self.allowUnserved) || !self.allowUnserved || has(self.state) && self.state == 'Absent'",
            |target| target.allow_unserved != Some(true) || target.state() == State::Absent,
        ),
    ]
}
