//! Checks that a gate's expressions and scripts parse. Parsing can run away too.

use super::{
    Owner, Sandbox,
    protocol::{Code, ItemResult, Operation, Tier},
    worker::WorkerFailure,
};
use crate::{
    api::{Problem, Spec, limits::MESSAGE_BYTES},
    text,
};

impl Sandbox {
    /// The expressions and scripts of `spec` that do not parse. Those that cannot be tried just now are let through,
    /// since they give their error when they are run.
    pub async fn problems(&self, owner: Owner<'_>, spec: &Spec) -> Vec<Problem> {
        let (paths, sources): (Vec<_>, Vec<_>) = sources(spec).unzip();
        if sources.is_empty() {
            return Vec::new();
        }
        let errors = Box::pin(self.parse_errors(owner, &sources)).await;
        let problem = |(path, error): (String, Option<String>)| {
            Some(Problem { path, message: text::line(&format!("does not parse: {}", error?), MESSAGE_BYTES) })
        };
        paths.into_iter().zip(errors).filter_map(problem).collect()
    }

    /// For each source, up to the first that runs away.
    async fn parse_errors(&self, owner: Owner<'_>, sources: &[Code<'_>]) -> Vec<Option<String>> {
        let lines: Vec<_> = sources.iter().map(|source| serde_json::to_string(source).unwrap_or_default()).collect();
        let sources: Vec<_> = lines.iter().map(String::as_str).collect();
        let key = |source: &str| self.runaways.key((owner.tenant, source));
        let known = |(at, source): (usize, &&str)| Some((at, self.runaways.get(key(source))?));
        let known = sources.iter().enumerate().find_map(known);
        let before_known = &sources[..known.as_ref().map_or(sources.len(), |(at, _)| *at)];
        let (answers, failure) = self.pool.run(owner, &Operation::Parse, before_known, Tier::Trial).await;
        if let (Some(failure), Some(source)) = (&failure, sources.get(answers.len())) {
            self.runaways.note(key(source), failure);
        }
        let error = |answer| if let ItemResult::Parsed(result) = answer { result.err() } else { None };
        let mut errors: Vec<_> = answers.into_iter().map(error).collect();
        match failure.or(known.map(|(_, failure)| failure)) {
            Some(WorkerFailure::Runaway { what, .. }) => errors.push(Some(what)),
            Some(WorkerFailure::Unavailable(why)) => {
                tracing::warn!(namespace = owner.tenant, why, "cannot check that expressions parse");
            }
            None => {}
        }
        errors
    }
}

/// Every expression and script, with the path of its field.
fn sources(spec: &Spec) -> impl Iterator<Item = (String, Code<'_>)> {
    spec.targets().flat_map(|(index, target)| {
        let expressions = target.expressions().map(|(field, source)| (field, Code::Cel(source.into())));
        let script = target.lua.as_deref().map(|source| ("lua".to_owned(), Code::Lua(source.into())));
        expressions.chain(script).map(move |(field, source)| (format!("{}.{field}", index.path()), source))
    })
}
