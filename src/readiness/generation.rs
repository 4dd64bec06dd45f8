//! Whether an object's controller has caught up with its spec.

use serde_json::Value;

use super::{Fields, Finding, Why};

/// Progressing if `subject`, a status or a part of one, has `seen` only an earlier generation. No verdict may rest on it.
pub fn behind(subject: &str, seen: i64, generation: i64) -> Option<Finding> {
    (seen < generation).then(|| {
        // A schema's default of -1 stands until the first reconcile has ended.
        let message = match seen {
            ..0 => format!("no controller has finished with generation {generation} yet"),
            _ => format!("{subject} describes generation {seen}, and the object is at generation {generation}"),
        };
        Finding::progressing(message).with_why(Why::StaleGeneration)
    })
}

/// Whether the object reports generations, and its controller has not begun on the latest.
///
/// A stale status does not show that: Flux moves `status.observedGeneration` only when it has finished, and its
/// conditions as soon as it begins.
pub fn is_unreconciled(object: &Value) -> bool {
    let Some(generation) = object.number("metadata.generation") else { return false };
    let conditions = object.items("status.conditions");
    let of_status = object.number("status.observedGeneration").filter(|seen| *seen > 0 || conditions.is_empty());
    let latest = conditions.iter().map(|it| it.number("observedGeneration")).chain([of_status]).flatten().max();
    latest.is_some_and(|latest| latest < generation)
}
