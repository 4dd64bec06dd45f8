//! Warns of what is valid, and probably not what was meant.

use super::problem;
use crate::api::{Link, Problem, Spec, State, Target};

const WORKLOADS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout"];
/// Labels that tell a new version's pods from the old one's.
const VERSION_LABELS: [&str; 4] = ["version", "revision", "hash", "chart"];

pub fn warnings(spec: &Spec) -> Vec<Problem> {
    let of_targets = spec.targets().filter_map(|(index, target)| {
        let message = target_warning(target, &spec.links[..=index.link])?;
        Some(problem(&index.path(), message))
    });
    revision_warning(spec).into_iter().chain(of_targets).collect()
}

/// `so_far` are the links up to and with the target's own.
fn target_warning(target: &Target, so_far: &[Link]) -> Option<&'static str> {
    let has_expression = target.expressions().next().is_some();
    match (target.group(), target.kind.as_str()) {
        ("", "Service") if target.state.is_none() && !target.has_own_check() && !has_expression => Some(
            "a Service is ready as soon as it exists or has its address, even with no pod behind it: write \
             state: Serving to wait for a ready endpoint, or state: Ready to keep this",
        ),
        ("", "Pod") if target.state() == State::Ready && !has_expression && stands_for_rollout(target, so_far) => Some(
            "in a rollout the old pods match this selector too, and pass it: name their Deployment, StatefulSet or \
             DaemonSet, or pin the version with require",
        ),
        ("", "Secret") if target.expressions().any(|(_, source)| reads_a_value(source)) => Some(
            "a Secret's values and annotations are blanked before it is judged, so this sees only empty text: \
             test for the key, as in has(data.password) or 'tls.crt' in data",
        ),
        _ => None,
    }
}

fn reads_a_value(source: &str) -> bool {
    let pattern =
        r"(has\(\s*(?:self\.)?(?:metadata\.)?)?\b(?:data|annotations)(?:\.\??\w+|\[[^\]]*\])(\(|\.hasValue\()?";
    let is_value = |found: regex::Captures<'_>| found.get(1).is_none() && found.get(2).is_none();
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.captures_iter(source).any(is_value))
}

fn stands_for_rollout(pods: &Target, so_far: &[Link]) -> bool {
    let Some(selector) = pods.selector.as_ref().map(|selector| selector.query()) else { return false };
    let mut targets = so_far.iter().flat_map(|link| &link.wait_for);
    !VERSION_LABELS.iter().any(|label| selector.contains(label))
        && !targets.any(|target| WORKLOADS.contains(&target.kind.as_str()) && target.namespace == pods.namespace)
}

fn revision_warning(spec: &Spec) -> Option<Problem> {
    let targets = || spec.links.iter().flat_map(|link| &link.wait_for);
    let is_read = targets().flat_map(Target::expressions).any(|(_, source)| source.contains("gate.revision"));
    let has_own_revision = |target: &Target| target.helm_release.as_ref().is_some_and(|it| it.revision.is_some());
    let is_pinned = is_read || targets().any(|target| target.require.is_some() || has_own_revision(target));
    let message = match spec.revision.as_deref().unwrap_or_default() {
        "" if is_read => "is not set, so the expressions that read gate.revision get an empty string",
        "" => return None,
        _ if is_pinned => return None,
        _ => {
            "nothing is pinned to it, so the gate can pass on the previous version's objects: \
             give a target a require that compares its version with gate.revision"
        }
    };
    Some(problem("spec.revision", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_that_is_likely_not_meant_gets_a_warning() {
        let (service, pods) = ("apiVersion: v1, kind: Service, name: web", "apiVersion: v1, kind: Pod, selector");
        let secret = |cel: &str| format!("{{apiVersion: v1, kind: Secret, name: s, cel: \"{cel}\"}}");
        for (targets, expected) in [
            (format!("{{{service}}}"), Some("state: Serving")),
            (format!("{{{service}, state: Ready}}"), None),
            (secret("data.password != ''"), Some("blanked")),
            (secret("size(self.data['tls.crt']) > 0"), Some("blanked")),
            (secret("has(self.data.password) && 'tls.crt' in data && data.size() > 1 && data.?a.hasValue()"), None),
            (format!("{{{service}, capture: {{ip: spec.clusterIP}}}}"), None),
            (format!("{{{pods}: {{matchLabels: {{app: web}}}}}}"), Some("old pods")),
            (format!("{{{pods}: {{matchLabels: {{app: web}}}}, condition: Ready}}"), Some("old pods")),
            (format!("{{{pods}: {{matchLabels: {{app: web}}}}, state: Absent}}"), None),
            (format!("{{{pods}: {{matchLabels: {{app.kubernetes.io/version: v2}}}}}}"), None),
            (
                format!(
                    "{{{pods}: {{matchLabels: {{app: web}}}}}}, {{apiVersion: apps/v1, kind: Deployment, name: web}}"
                ),
                None,
            ),
        ] {
            let spec = serde_saphyr::from_str(&format!("links: [{{name: it, waitFor: [{targets}]}}]")).unwrap();
            let found = warnings(&spec);
            assert_eq!(found.len(), usize::from(expected.is_some()), "{targets}");
            assert!(found.iter().zip(expected).all(|(warning, part)| warning.message.contains(part)), "{found:?}");
        }
    }
}
