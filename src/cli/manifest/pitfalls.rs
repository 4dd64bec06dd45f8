//! Warns of what is valid, and probably not what was meant.

use super::problem;
use crate::api::{Problem, Spec, Target};

pub fn warnings(spec: &Spec) -> Vec<Problem> {
    let of_targets = spec.targets().filter(|(_, target)| tests_a_secrets_value(target)).map(|(index, _)| {
        let message = "a Secret's values and annotations are blanked before it is judged, so this sees only empty text: \
                       test for the key, as in has(data.password) or 'tls.crt' in data";
        problem(&index.path(), message)
    });
    revision_warning(spec).into_iter().chain(of_targets).collect()
}

fn tests_a_secrets_value(target: &Target) -> bool {
    (target.group(), target.kind.as_str()) == ("", "Secret")
        && target.expressions().any(|(_, source)| reads_a_value(source))
}

fn reads_a_value(source: &str) -> bool {
    let pattern =
        r"(has\(\s*(?:self\.)?(?:metadata\.)?)?\b(?:data|annotations)(?:\.\??\w+|\[[^\]]*\])(\(|\.hasValue\()?";
    let is_value = |found: regex::Captures<'_>| found.get(1).is_none() && found.get(2).is_none();
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.captures_iter(source).any(is_value))
}

fn revision_warning(spec: &Spec) -> Option<Problem> {
    let mut expressions = spec.targets().flat_map(|(_, target)| target.expressions());
    let is_unset = spec.revision.as_deref().is_none_or(str::is_empty);
    (is_unset && expressions.any(|(_, source)| source.contains("gate.revision")))
        .then(|| problem("spec.revision", "is not set, so the expressions that read gate.revision get an empty string"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_that_is_likely_not_meant_gets_a_warning() {
        let (service, pods) = ("apiVersion: v1, kind: Service, name: web", "apiVersion: v1, kind: Pod, selector");
        let secret = |cel: &str| format!("{{apiVersion: v1, kind: Secret, name: s, cel: \"{cel}\"}}");
        for (targets, expected) in [
            (format!("{{{service}}}"), None),
            (secret("data.password != ''"), Some("blanked")),
            (secret("size(self.data['tls.crt']) > 0"), Some("blanked")),
            (secret("has(self.data.password) && 'tls.crt' in data && data.size() > 1 && data.?a.hasValue()"), None),
            (format!("{{{pods}: {{matchLabels: {{app: web}}}}}}"), None),
        ] {
            let spec = serde_saphyr::from_str(&format!("links: [{{name: it, waitFor: [{targets}]}}]")).unwrap();
            let found = warnings(&spec);
            assert_eq!(found.len(), usize::from(expected.is_some()), "{targets}");
            assert!(found.iter().zip(expected).all(|(warning, part)| warning.message.contains(part)), "{found:?}");
        }
    }
}
