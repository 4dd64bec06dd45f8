//! A status that still echoes an older spec, though no `observedGeneration` shows it.

use super::{Fields, Finding, Image, Object, Why};

/// Whether the status has an older version, another tag of the image, or fewer replicas than are wanted.
pub fn objection(object: Object<'_>) -> Option<Finding> {
    let seen = version(object).or_else(|| image(object)).or_else(|| replicas(object))?;
    Some(Finding::progressing(seen).with_why(Why::StaleGeneration))
}

fn version(object: Object<'_>) -> Option<String> {
    ["spec.version", "status.targetVersion"].into_iter().find_map(|goal| version_below(object, goal))
}

fn version_below(object: Object<'_>, goal: &str) -> Option<String> {
    let wanted = version_numbers(object.text(goal))?;
    let is_older = |field: &&str| {
        // A version that is far off is more likely the operator's own, and a newer one an automatic upgrade.
        version_numbers(object.text(field)).is_some_and(|running| {
            let difference = running.iter().zip(&wanted).find(|(running, wanted)| running != wanted);
            running[0].abs_diff(wanted[0]) <= 1 && difference.is_some_and(|(running, wanted)| running < wanted)
        })
    };
    let field = ["status.version", "status.currentVersion"].into_iter().find(is_older)?;
    Some(describe(object, field, goal))
}

/// `[1, 2, 3]` for `v1.2.3-rc1`. Never empty.
fn version_numbers(version: &str) -> Option<Vec<u64>> {
    let release = version.trim_start_matches('v').split(['-', '+']).next().filter(|release| release.contains('.'))?;
    release.split('.').map(|number| number.parse().ok()).collect()
}

fn image(object: Object<'_>) -> Option<String> {
    // A spec that names no tag leaves the choice to the operator.
    let wanted = Image::parse(object.text("spec.image")).filter(|wanted| wanted.tag.is_some())?;
    let is_other_tag = |field: &&str| {
        Image::parse(object.text(field))
            .is_some_and(|running| running.name == wanted.name && running.tag.is_some() && running.tag != wanted.tag)
    };
    let field = ["status.image", "status.currentImage"].into_iter().find(is_other_tag)?;
    Some(describe(object, field, "spec.image"))
}

fn replicas(object: Object<'_>) -> Option<String> {
    ["replicas", "instances"].into_iter().find_map(|what| {
        // Zero is also what a controller writes that does not keep the count.
        let have = object.at("status").number(what).filter(|have| *have > 0)?;
        let wanted = object.at("spec").number(what)?;
        (have < wanted).then(|| format!("{have} of {wanted} {what}"))
    })
}

fn describe(object: Object<'_>, status: &str, spec: &str) -> String {
    format!("{status} is {}, and {spec} is {}", object.text(status), object.text(spec))
}
