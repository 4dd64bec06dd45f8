//! Finds what a valid gate asks for that no cluster can give.

use super::{
    Owner, Sandbox,
    protocol::{ItemResult, Operation, Tier},
};
use crate::{
    api::{Problem, Spec, Target, group_of, limits::MESSAGE_BYTES},
    health, text,
};

pub struct Mistake {
    pub link: usize,
    pub problem: Problem,
    /// False if the link can become ready in spite of it.
    pub is_fatal: bool,
}

impl Sandbox {
    /// For a spec that has no `problems`. What cannot be tried just now is let through.
    pub async fn mistakes(&self, owner: Owner<'_>, spec: &Spec) -> Vec<Mistake> {
        let (mut mistakes, mut places, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (index, target) in spec.targets() {
            let link = index.link;
            let path = |field: &str| format!("{}.{field}", index.path());
            for (field, message) in misplaced_kinds(target) {
                mistakes.push(Mistake { link, problem: Problem { path: path(&field), message }, is_fatal: true });
            }
            let is_built_in = health::is_built_in((group_of(&target.api_version), &target.kind));
            for (field, source) in target.expressions() {
                places.push((link, path(&field), is_built_in));
                let must_be_true = ["cel", "require"].contains(&field.as_str());
                sources.push(serde_json::json!([source, must_be_true]).to_string());
            }
        }
        let items: Vec<_> = sources.iter().map(String::as_str).collect();
        let (answers, _) = Box::pin(self.pool.run(owner, &Operation::FindMistakes, &items, Tier::Trial)).await;
        for ((link, path, is_built_in), answer) in places.into_iter().zip(answers) {
            if let ItemResult::Mistake(Some(found)) = answer {
                let problem = Problem { path, message: text::line(&found.message, MESSAGE_BYTES) };
                let is_fatal = found.is_fatal && (is_built_in || !found.may_be_field);
                mistakes.push(Mistake { link, problem, is_fatal });
            }
        }
        mistakes
    }
}

/// Each with the path of its field within the target.
fn misplaced_kinds(target: &Target) -> impl Iterator<Item = (String, String)> {
    let own = (String::new(), &target.api_version, &target.kind);
    let listed = target.objects.iter().flatten().enumerate();
    let listed = listed.map(|(index, object)| (format!("objects[{index}]."), &object.api_version, &object.kind));
    let kinds = [own].into_iter().filter(|_| target.allow_unserved != Some(true)).chain(listed);
    kinds.filter_map(|(prefix, api_version, kind)| {
        let (meant_version, meant_kind) = health::built_in_kind(group_of(api_version), kind)?;
        let field = if meant_kind == kind { "apiVersion" } else { "kind" };
        let message =
            format!("{api_version} has no kind {kind}: write apiVersion: {meant_version}, kind: {meant_kind}");
        Some((prefix + field, message))
    })
}
