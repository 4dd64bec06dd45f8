//! Container image references.

/// What is left of a reference once a runtime or a mirror has rewritten its registry and path.
pub struct Image<'a> {
    /// `nginx` for `docker.io/library/nginx:1.29`.
    pub name: &'a str,
    pub tag: Option<&'a str>,
}

impl<'a> Image<'a> {
    /// None for a digest, which cannot be compared with a tag.
    pub fn parse(reference: &'a str) -> Option<Self> {
        if reference.is_empty() || reference.contains('@') || reference.starts_with("sha256:") {
            return None;
        }
        let last = reference.rsplit('/').next()?;
        let (name, tag) = last.split_once(':').map_or((last, None), |(name, tag)| (name, Some(tag)));
        Some(Self { name, tag })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.tag.unwrap_or("latest") == other.tag.unwrap_or("latest")
    }
}
