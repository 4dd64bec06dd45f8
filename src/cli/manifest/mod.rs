//! Finds the gates in files, and everything that is wrong with them.
//!
//! `shape` first removes what does not fit the schema, with advice from `suggest`, so that the rest can be decoded.
//! Then `envelope` checks the metadata, `api` the spec and the sandbox the expressions. A valid gate gets the warnings
//! of `pitfalls`.

mod envelope;
pub mod pitfalls;
mod shape;
mod suggest;

use serde::Serialize;
use serde_json::Value;

use super::input::{Document, Outline};
use crate::{
    api::{self, Gate, Problem, Spec, limits},
    sandbox::{Owner, Sandbox},
    text,
};

/// A spec this far past its limit is refused without a closer look, which would be slow.
const HOPELESS_BYTES: usize = 2 * limits::SPEC_BYTES;

/// A gate as a file has it.
#[derive(Default)]
pub struct Manifest {
    pub file: String,
    pub line: usize,
    pub name: String,
    pub namespace: Option<String>,
    /// The object without the fields that the API server would drop.
    pub object: Value,
    /// `None` if there are problems.
    pub spec: Option<Spec>,
    pub problems: Vec<LintMessage>,
    pub warnings: Vec<LintMessage>,
    /// What the cluster lacks for it.
    pub of_cluster: Vec<LintMessage>,
    outline: Option<Outline>,
}

/// A problem or a warning, and its line.
#[derive(Debug, Serialize)]
pub struct LintMessage {
    pub line: usize,
    #[serde(flatten)]
    pub problem: Problem,
}

/// Whether this was meant to be a gate. One with a slip in its kind or apiVersion must not be skipped in silence.
pub fn is_gate(object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    let group = object["apiVersion"].as_str().and_then(|version| version.split('/').next());
    let is_near = kind.len() < 16 && strsim::damerau_levenshtein(&kind, &api::KIND.to_lowercase()) <= 1;
    is_near || group == Some(api::GROUP) || (kind.is_empty() && object["spec"]["links"].is_array())
}

/// The name that a gate goes by before the API server has seen it.
pub fn name_of(object: &Value) -> &str {
    ["name", "generateName"].iter().find_map(|field| object["metadata"][field].as_str()).unwrap_or_default()
}

impl Manifest {
    /// `default_namespace` is where the gate goes if it names no namespace.
    pub async fn check(document: Document, default_namespace: &str, sandbox: &Sandbox) -> Self {
        let (file, name) = (document.file().to_owned(), name_of(&document.value).to_owned());
        let namespace =
            document.value["metadata"]["namespace"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
        let bytes = document.value["spec"].to_string().len();
        if bytes > HOPELESS_BYTES {
            let (line, message) =
                (document.line(), format!("has {bytes} bytes, and the limit is {}", limits::SPEC_BYTES));
            let problems = vec![LintMessage { line, problem: problem("spec", message) }];
            return Self { file, line, name, namespace, problems, ..Self::default() };
        }
        let (outline, mut object) = (document.outline(), document.value);
        let shape = shape::conform(&mut object);

        let mut problems = envelope::problems(&object);
        let spec = api::decode_spec(object.get("spec").unwrap_or(&Value::Object(serde_json::Map::new())));
        match &spec {
            Ok(spec) => {
                problems.extend(api::validate(spec, namespace.as_deref().unwrap_or(default_namespace), &name));
                problems.extend(crate::projects::spec_problems(spec));
                // Thousands of expressions would only put off the refusal.
                if !problems.iter().any(|problem| problem.path == "spec") {
                    problems.extend(sandbox.problems(Owner::COMMAND, spec).await);
                }
            }
            Err(problem) => problems.push(problem.clone()),
        }
        problems.retain(|problem| !shape.explains(problem));
        problems.extend(shape.problems);
        let repeated = outline.repeated().filter(|path| !path.starts_with("status."));
        problems.extend(repeated.map(|path| problem(path, "is written twice, and only the last would count")));

        let mut warnings = shape.warnings;
        if let Some(spec) = spec.as_ref().ok().filter(|_| problems.is_empty()) {
            for mistake in sandbox.mistakes(Owner::COMMAND, spec).await {
                if mistake.is_fatal { &mut problems } else { &mut warnings }.push(mistake.problem);
            }
            warnings.extend(pitfalls::warnings(spec));
        }
        let spec = spec.ok().filter(|_| problems.is_empty());
        let (problems, warnings) = (locate(problems, &outline), locate(warnings, &outline));
        Self {
            file,
            line: outline.line_of(""),
            name,
            namespace,
            object,
            spec,
            problems,
            warnings,
            of_cluster: Vec::new(),
            outline: Some(outline),
        }
    }

    /// Adds what would keep it from working under the operator.
    pub fn add_cluster_findings(&mut self, errors: Vec<Problem>, warnings: Vec<Problem>) {
        if let Some(outline) = &self.outline {
            self.of_cluster = locate(errors, outline);
            self.warnings.extend(locate(warnings, outline));
        }
    }

    /// As it would be stored. `None` if it has problems.
    pub fn gate(&self, default_namespace: &str) -> Option<Gate> {
        let namespace = self.namespace.as_deref().unwrap_or(default_namespace);
        Some(Gate::unstored(namespace.into(), self.name.clone(), self.spec.clone()?))
    }

    /// The problems and warnings, a line each, in the form that editors can jump to.
    pub fn report(&self) -> String {
        const SHOWN: usize = 50;
        let mut lines = Vec::new();
        for (severity, findings) in
            [("error", &self.problems), ("error", &self.of_cluster), ("warning", &self.warnings)]
        {
            for LintMessage { line, problem } in findings.iter().take(SHOWN) {
                lines.push(format!("{}:{line}: {severity}: {problem}", self.file));
            }
            if findings.len() > SHOWN {
                lines.push(format!("{}: and {} more {severity}s", self.file, findings.len() - SHOWN));
            }
        }
        lines.iter().map(|line| text::line(line, 2048) + "\n").collect()
    }
}

fn problem(path: &str, message: impl Into<String>) -> Problem {
    Problem { path: path.to_owned(), message: message.into() }
}

fn locate(problems: Vec<Problem>, outline: &Outline) -> Vec<LintMessage> {
    let located = problems.into_iter().map(|problem| LintMessage { line: outline.line_of(&problem.path), problem });
    let mut findings: Vec<_> = located.collect();
    findings.sort_by_key(|finding| finding.line);
    findings
}
