//! Everything that can be found wrong with a spec without running its expressions.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Deserializer, Serialize};

use super::{GROUP, KIND, Link, MinReady, Quorum, Span, Spec, State, Target, limits, rules, rules::ValidationRule};

/// A mistake in a gate, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Such as `spec.links[0].budget`.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.path, self.message)
    }
}

/// Decodes `spec`. A field or value that this version does not know is a problem, never ignored.
pub fn decode_spec<'de>(spec: impl Deserializer<'de>) -> Result<Spec, Problem> {
    serde_path_to_error::deserialize(spec).map_err(|error| {
        let path = error.path().to_string();
        let message = error.inner().to_string();
        Problem { path: if path == "." { "spec".into() } else { format!("spec.{path}") }, message }
    })
}

/// The problems of the gate called `name` in `namespace`.
pub fn validate(spec: &Spec, namespace: &str, name: &str) -> Vec<Problem> {
    let mut found = Problems::default();
    let bytes = serde_json::to_vec(spec).map_or(0, |json| json.len());
    found.at_most("spec", "", bytes, limits::SPEC_BYTES, "bytes");
    let objects = spec.links.iter().flat_map(|link| &link.wait_for).filter_map(|target| target.objects.as_ref());
    found.at_most("spec", "links", objects.map(|it| it.len()).sum(), limits::OBJECTS, "entries under objects");
    validate_within(found, spec, (namespace, name), limits::TARGETS_PER_LINK)
}

/// The probes that only `run` tries, each of which makes the gate invalid under the operator.
pub fn only_for_run(spec: &Spec) -> Vec<Problem> {
    let problems = spec.targets().filter_map(|(index, target)| {
        let path = format!("{}.{}", index.path(), target.probe()?.field());
        Some(Problem { path, message: target.probe()?.only_for_run()?.into() })
    });
    problems.collect()
}

/// What `validate` finds, without the limits that only storing a gate sets.
pub fn validate_unstored(spec: &Spec, namespace: &str, name: &str) -> Vec<Problem> {
    validate_within(Problems::default(), spec, (namespace, name), limits::UNSTORED_TARGETS_PER_LINK)
}

fn validate_within(
    mut found: Problems,
    spec: &Spec,
    (namespace, name): (&str, &str),
    most_targets: usize,
) -> Vec<Problem> {
    found.gate(spec);
    let mut captures = HashSet::new();
    for (index, link) in spec.links.iter().enumerate() {
        let path = format!("spec.links[{index}]");
        found.link(&path, link);
        found.at_most(&path, "waitFor", link.wait_for.len(), most_targets, "targets");
        for (index, target) in link.wait_for.iter().enumerate() {
            let path = format!("{path}.waitFor[{index}]");
            found.target(&path, target);
            found.captures(&path, target, &mut captures);
            let is_gate = target.group() == GROUP && target.kind == KIND;
            let is_here = target.namespace_or(namespace).is_none_or(|place| place == namespace);
            if is_gate && is_here && target.name.as_deref() == Some(name) {
                found.add(&path, "name", "a gate cannot wait for itself: name another gate");
            }
        }
    }
    found.0
}

#[derive(Default)]
struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, path: &str, field: &str, message: impl Into<String>) {
        let path = if field.is_empty() { path.to_owned() } else { format!("{path}.{field}") };
        self.0.push(Problem { path, message: message.into() });
    }

    fn rules<T>(&mut self, path: &str, rules: &[ValidationRule<T>], value: &T) {
        for rule in rules.iter().filter(|rule| !(rule.is_met)(value)) {
            self.add(path, rule.field, rule.message);
        }
    }

    fn at_most(&mut self, path: &str, field: &str, size: usize, limit: usize, unit: &str) {
        if size > limit {
            self.add(path, field, format!("has {size} {unit}, and the limit is {limit}"));
        }
    }

    fn length(&mut self, path: &str, field: &str, text: Option<&String>, limit: usize) {
        self.at_most(path, field, text.map_or(0, |text| text.chars().count()), limit, "characters");
    }

    fn range(&mut self, path: &str, field: &str, number: Option<i32>, limit: usize) {
        if number.is_some_and(|number| usize::try_from(number).map_or(true, |number| number > limit)) {
            self.add(path, field, format!("write a number from 0 to {limit}"));
        }
    }

    fn duration(&mut self, path: &str, field: &str, span: Option<&Span>) {
        if span.is_some_and(|span| span.get().is_none()) {
            self.add(path, field, rules::DURATION_MESSAGE);
        }
    }

    fn gate(&mut self, spec: &Spec) {
        self.rules("spec", &rules::SPEC, spec);
        self.at_most("spec", "links", spec.links.len(), limits::LINKS, "links");
        self.duration("spec", "budget", spec.budget.as_ref());
        self.length("spec", "revision", spec.revision.as_ref(), limits::REVISION_CHARS);
        self.length("spec", "sourceRevision", spec.source_revision.as_ref(), limits::REVISION_CHARS);
        self.length("spec", "serviceAccountName", spec.service_account_name.as_ref(), limits::NAME_CHARS);
        if let Some(settings) = &spec.diagnostics {
            let path = "spec.diagnostics";
            self.range(path, "maxEvents", settings.max_events, limits::DIAGNOSTIC_EVENTS);
            self.range(path, "logLines", settings.log_lines, limits::DIAGNOSTIC_LOG_LINES);
            let namespaces = settings.namespaces.as_deref().unwrap_or_default();
            self.at_most(path, "namespaces", namespaces.len(), limits::DIAGNOSTIC_NAMESPACES, "namespaces");
            for namespace in namespaces {
                self.length(path, "namespaces", Some(namespace), limits::LABEL_CHARS);
            }
        }
    }

    fn link(&mut self, path: &str, link: &Link) {
        self.rules(path, &rules::LINK, link);
        self.length(path, "name", Some(&link.name), limits::LABEL_CHARS);
        for (field, span) in [
            ("budget", &link.budget),
            ("memberBudget", &link.member_budget),
            ("stableFor", &link.stable_for),
            ("failAfter", &link.fail_after),
            ("noProgressFor", &link.no_progress_for),
            ("failOnCause", &link.fail_on_cause),
        ] {
            self.duration(path, field, span.as_ref());
        }
    }

    fn target(&mut self, path: &str, target: &Target) {
        self.rules(path, &rules::TARGET, target);
        self.length(path, "apiVersion", Some(&target.api_version), limits::NAME_CHARS);
        self.length(path, "kind", Some(&target.kind), limits::LABEL_CHARS);
        self.length(path, "namespace", target.namespace.as_ref(), limits::LABEL_CHARS);
        self.length(path, "name", target.name.as_ref(), limits::NAME_CHARS);
        self.length(path, "condition", target.condition.as_ref(), limits::NAME_CHARS);
        self.range(path, "minCount", target.min_count, limits::SET_MEMBERS);
        self.range(path, "maxCount", target.max_count, limits::SET_MEMBERS);
        if target.at_revision.as_ref().is_some_and(|it| !(1..=limits::NAME_CHARS).contains(&it.chars().count())) {
            self.add(
                path,
                "atRevision",
                "write a commit, a tag or a chart version of up to 253 characters, or remove the field",
            );
        }
        self.min_ready(path, target);
        self.state(path, target);
        self.install(path, target);
        self.probe(path, target);
        if let Some(mistake) = target.selector.as_deref().and_then(super::Selector::mistake) {
            self.add(path, "selector", mistake);
        }
        self.at_most(path, "lua", target.lua.as_deref().map_or(0, str::len), limits::LUA_BYTES, "bytes");
        for (field, source) in target.expressions() {
            self.at_most(path, &field, source.len(), limits::CEL_BYTES, "bytes");
        }
    }

    fn install(&mut self, path: &str, target: &Target) {
        if let Some(release) = &target.helm_release {
            if !rules::has_valid_name(release) {
                self.add(path, "helmRelease.name", "write the release's name: lower-case letters, digits, '-' and '.'");
            }
            self.length(path, "helmRelease.name", Some(&release.name), limits::RELEASE_NAME_CHARS);
            if release.revision.is_some_and(|revision| revision < 1) {
                self.add(path, "helmRelease.revision", "write a number from 1, or remove the field for the latest");
            }
        }
        if target.objects.as_ref().is_some_and(|objects| objects.is_empty()) {
            self.add(path, "objects", "list at least one, such as {apiVersion: apps/v1, kind: Deployment, name: app}");
        }
        for (index, object) in target.objects.iter().flatten().enumerate() {
            let path = format!("{path}.objects[{index}]");
            if let Some((field, message)) = object.mistake() {
                self.add(&path, field, message);
            }
            self.length(&path, "apiVersion", Some(&object.api_version), limits::NAME_CHARS);
            self.length(&path, "kind", Some(&object.kind), limits::LABEL_CHARS);
            self.length(&path, "name", Some(&object.name), limits::NAME_CHARS);
            self.length(&path, "namespace", object.namespace.as_ref(), limits::LABEL_CHARS);
        }
        let except = target.except.as_deref().unwrap_or_default();
        self.at_most(path, "except", except.len(), limits::EXCEPTIONS, "entries");
        for (index, pattern) in except.iter().enumerate() {
            let field = format!("except[{index}]");
            if !rules::is_exception(pattern) {
                self.add(path, &field, "write Kind or Kind/name, such as Ingress or Job/optional-*");
            }
            self.length(path, &field, Some(pattern), limits::NAME_CHARS);
        }
    }

    fn probe(&mut self, path: &str, target: &Target) {
        let Some(probe) = target.probe() else { return };
        let path = format!("{path}.{}", probe.field());
        for (field, message) in probe.mistakes() {
            self.add(&path, field, message);
        }
        if let Some(http) = &target.http {
            for (field, text) in [("url", &http.url), ("path", &http.path), ("bodyContains", &http.body_contains)] {
                self.length(&path, field, text.as_ref(), limits::URL_CHARS);
            }
            self.at_most(&path, "headers", http.headers.iter().flatten().count(), limits::HEADERS, "headers");
        }
        self.length(&path, "address", target.tcp.as_ref().and_then(|tcp| tcp.address.as_ref()), limits::URL_CHARS);
    }

    fn min_ready(&mut self, path: &str, target: &Target) {
        match target.min_ready.as_ref().map(MinReady::get) {
            Some(None) => {
                let limit = limits::SET_MEMBERS;
                self.add(
                    path,
                    "minReady",
                    format!("write a number from 1 to {limit}, or a percentage from 1% to 100%"),
                );
            }
            Some(Some(Quorum::Count(count))) if target.max_count().is_some_and(|max| max < count) => {
                self.add(path, "minReady", "minReady must be at most maxCount: lower it, or raise maxCount");
            }
            _ => {}
        }
    }

    fn state(&mut self, path: &str, target: &Target) {
        let (state, kind) = (target.state(), &target.kind);
        if !state.applies_to(target.group(), kind) {
            let kinds = if state == State::Succeeded {
                "Pods and Jobs"
            } else {
                "Services, Ingresses, Gateway API routes, webhook configurations, APIServices and CRDs"
            };
            self.add(
                path,
                "state",
                format!("state: {state} is for {kinds}: remove it to wait for this {kind} to be ready"),
            );
        }
    }

    fn captures<'a>(&mut self, path: &str, target: &'a Target, taken: &mut HashSet<&'a String>) {
        for (name, _) in target.capture.iter().flatten() {
            let is_name = (1..=limits::LABEL_CHARS).contains(&name.len())
                && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
            if !is_name {
                self.add(
                    path,
                    "capture",
                    format!("{name:?} is not a name: use up to 63 letters, digits, '-', '_' and '.'"),
                );
            } else if !taken.insert(name) {
                self.add(path, &format!("capture.{name}"), "capture names must be unique in the gate: rename one");
            } else if taken.len() == limits::CAPTURES + 1 {
                self.add(path, "capture", format!("a gate has at most {} captures", limits::CAPTURES));
            }
        }
    }
}
