//! Kubernetes' `semver`.

use cel::objects::Opaque;

/// It has no build metadata, which counts neither for order nor for equality.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub semver::Version);

impl Version {
    pub fn parse(text: &str, normalize: bool) -> Option<Self> {
        let version = if normalize { normalized(text).parse() } else { text.parse() };
        Some(Self(semver::Version { build: semver::BuildMetadata::EMPTY, ..version.ok()? }))
    }
}

/// Drops a `v` and leading zeros, and adds a missing minor and patch.
fn normalized(text: &str) -> String {
    let trim = |part: &str| match part.trim_start_matches('0') {
        rest if part.len() > 1 && !rest.starts_with(|it: char| it.is_ascii_digit()) => format!("0{rest}"),
        rest if part.len() > 1 => rest.to_owned(),
        _ => part.to_owned(),
    };
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trim).collect();
    parts.resize(3, "0".into());
    parts.join(".")
}

impl Opaque for Version {
    fn runtime_type_name(&self) -> &'static str {
        "kubernetes.Semver"
    }
}
