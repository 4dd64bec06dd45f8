//! The revision that an applier or a source has deployed, and whether it is the one that a target asks for.

use serde::Deserialize;
use serde_json::Value;

use super::{Predicate, path::FieldPath, term::RuleInput};
use crate::readiness::{Finding, Object, Why};

/// A shorter start of a hash could be that of another commit.
const SHORTEST_HASH: usize = 7;
const WHOLE_HASH: usize = 40;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RevisionFields {
    /// The revision that it has taken up, in each of its spellings.
    #[serde(default)]
    pub deploying: Vec<FieldPath>,
    /// The revision that it has finished with. If none of these is set, that is the one that it has taken up.
    #[serde(default)]
    deployed: Vec<FieldPath>,
    deployed_when: Option<Predicate>,
    /// What else changes with a deploy.
    #[serde(default)]
    pub values: Vec<FieldPath>,
}

/// How far an object is from a wanted revision.
pub enum Arrival {
    Deployed,
    /// The object's own status says how that is going. The finding is for when it says that all is well.
    UnderWay(Finding),
    /// With the revision that it is at instead.
    NotYet(Finding, Option<String>),
}

impl RevisionFields {
    pub fn arrival(&self, object: Object<'_>, wanted: &str) -> Arrival {
        let spellings = |paths: &[FieldPath]| -> Vec<&str> {
            let values = paths.iter().flat_map(|path| path.values(object.json));
            values.filter_map(Value::as_str).filter(|it| !it.is_empty()).collect()
        };
        let deploying = spellings(&self.deploying);
        let deployed = Some(spellings(&self.deployed)).filter(|it| !it.is_empty()).unwrap_or_else(|| deploying.clone());
        let has_wanted = |spellings: &[&str]| spellings.iter().any(|it| is_revision(it, wanted));
        let subject = RuleInput { json: object.json, conditions: object.conditions(), generation: object.generation };
        if has_wanted(&deployed) && self.deployed_when.as_ref().is_none_or(|test| test.apply(subject).is_ready()) {
            return Arrival::Deployed;
        }
        if has_wanted(&deploying) {
            return Arrival::UnderWay(Finding::progressing(format!("has not finished deploying revision {wanted}")));
        }
        let is_short_hash = wanted.len() < SHORTEST_HASH && is_hex(wanted);
        let advice = if is_short_hash { ": write at least 7 characters of a commit" } else { "" };
        let other = deploying.first().or(deployed.first());
        let message = match other {
            Some(other) => format!("is at revision {other}, not {wanted}{advice}"),
            None => format!("is at no revision yet, and {wanted} is wanted"),
        };
        Arrival::NotYet(Finding::progressing(message).with_why(Why::RequireUnmet), other.map(ToString::to_string))
    }
}

/// Whether a revision as a controller spells it is the commit, tag or chart version that is `wanted`.
pub fn is_revision(spelling: &str, wanted: &str) -> bool {
    let wanted = wanted.trim();
    let ((name, hash), (wanted_name, wanted_hash)) = (name_and_hash(spelling), name_and_hash(wanted));
    let is_same_hash = hash.zip(wanted_hash).is_some_and(|(one, other)| {
        let length = one.len().min(other.len());
        // Only a chart's version has a hash that the controller has cut short.
        (one.len() >= WHOLE_HASH || spelling.contains('+')) && one[..length].eq_ignore_ascii_case(&other[..length])
    });
    // A tag may consist of hexadecimal digits, and an OCI tag has `_` for the `+` of a version.
    let plain = |name: &str| {
        let name = name.trim_start_matches("refs/tags/").trim_start_matches("refs/heads/");
        name.strip_prefix('v').filter(|it| it.starts_with(char::is_numeric)).unwrap_or(name).replace('_', "+")
    };
    let (name, wanted) = (plain(name), plain(wanted));
    let is_version_of = |name: &str| name.split_once('+').is_some_and(|(version, _build)| version == wanted);
    let is_other_name = wanted_name.contains('.') && name.contains('.') && plain(wanted_name) != name;
    let is_same_name = !wanted.is_empty() && (name == wanted || plain(spelling) == wanted || is_version_of(&name));
    (is_same_hash && !is_other_name) || is_same_name
}

/// Splits `main@sha1:8a3f…`, `sha256:8a3f…`, `main/8a3f…`, `1.7.0+8a3f…`, `1.7.0` or `8a3f…`.
fn name_and_hash(revision: &str) -> (&str, Option<&str>) {
    let (before, last) = revision.rsplit_once([':', '/', '+']).unwrap_or(("", revision));
    match revision[before.len()..].chars().next() {
        _ if last.len() < SHORTEST_HASH || !is_hex(last) => (revision, None),
        Some(':') => (before.rsplit_once('@').map_or("", |(name, _algorithm)| name), Some(last)),
        Some('/') if last.len() < WHOLE_HASH => (revision, None),
        _ => (before, Some(last)),
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::is_revision;

    const SHA: &str = "8a3f6c1d9e2b4a7f0c5d8e1b3a6f9c2d5e8b1a4f";

    #[test]
    fn a_revision_is_known_however_its_controller_spells_it() {
        let cases = [
            ("main@sha1:SHA", "SHA", true),
            ("main@sha1:SHA", "8a3f6c1", true),
            ("main@sha1:SHA", "8A3F6C1D", true),
            ("main@sha1:SHA", " 8a3f6c1\n", true),
            ("main@sha1:SHA", "main@sha1:SHA", true),
            ("main@sha1:SHA", "sha1:SHA", true),
            ("main@sha1:SHA", "8a3f6c", false),
            ("main@sha1:SHA", "3f6c1d9", false),
            ("main@sha1:SHA", "8a3f6c2", false),
            ("main@sha1:SHA", "main@sha1:0000000", false),
            ("main@sha1:SHA", "sha1", false),
            ("main/SHA", "8a3f6c1", true),
            ("sha1:SHA", "SHA", true),
            ("SHA", "8a3f6c1", true),
            ("SHA", "", false),
            ("v1.7.0@sha1:SHA", "v1.7.0", true),
            ("refs/tags/v1.7.0@sha1:SHA", "v1.7.0", true),
            ("app/v1.7.0@sha1:SHA", "app/v1.7.0", true),
            ("app/v1.7.0@sha1:SHA", "v1.7.0", false),
            ("20261230@sha256:SHA", "20261230", true),
            ("release/20261230", "release/20261230", true),
            ("release/20261230", "hotfix/20261230", false),
            ("20261230", "202612301", false),
            ("202612301", "20261230", false),
            ("v1.7.0", "1.7.0", true),
            ("1.7.0+8a3f6c1d9e2b", "1.7.0", true),
            ("1.7.0+8a3f6c1d9e2b", "SHA", true),
            ("1.7.0+8a3f6c1d9e2b", "1.7.0+8a3f6c1d9e2b", true),
            ("1.7.0+8a3f6c1d9e2b", "1.8.0+8a3f6c1d9e2b", false),
            ("1.7.0+2", "1.7.0", true),
            ("1.7.0+2", "1.7.0+3", false),
            ("1.7.0_build.2@sha256:SHA", "1.7.0+build.2", true),
            ("1.7.0-rc.1", "1.7.0", false),
            ("1.7.01", "1.7.0", false),
            ("11.7.0", "1.7.0", false),
            ("1.7.0", "1.7", false),
        ];
        for (spelling, wanted, expected) in cases {
            let [spelling, wanted] = [spelling, wanted].map(|it| it.replace("SHA", SHA));
            assert_eq!(is_revision(&spelling, &wanted), expected, "{spelling} and {wanted}");
        }
    }
}
