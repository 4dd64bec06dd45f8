//! Finds the kind that a name such as `deploy` or `services.serving.knative.dev` means to kubectl.

use super::{Resource, ServedKind, query::split_api_version};

impl ServedKind {
    /// As they are typed for kubectl.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.singular, &self.resource.plural].into_iter().chain(&self.short_names).map(String::as_str)
    }

    pub(super) fn has_full_name(&self, name: &str) -> bool {
        [&self.resource.kind, &self.resource.plural, &self.singular].iter().any(|it| it.eq_ignore_ascii_case(name))
    }

    pub(super) fn has_short_name(&self, name: &str) -> bool {
        self.short_names.iter().any(|short| short.eq_ignore_ascii_case(name))
    }
}

/// Takes a group and a version.
type IsThere<'a> = &'a dyn Fn((&str, &str)) -> bool;

/// Takes a plural, a singular, a kind or a short name, alone or followed by `.group` or `.version.group`.
pub fn resolve_name<'a>(kinds: &'a [ServedKind], written: &str) -> Option<&'a Resource> {
    let written = written.to_lowercase();
    let (name, place) = written.split_once('.').unwrap_or((&written, ""));
    let places: [IsThere<'_>; 3] = [
        &|(group, version)| place.split_once('.') == Some((version, group)),
        &|(group, _)| place.is_empty() || group == place,
        // As in `storageclass.storage`.
        &|(group, _)| group.starts_with(place),
    ];
    let found = places.iter().find_map(|is_there| {
        let mut there = kinds.iter().filter(|it| is_there(split_api_version(&it.resource.api_version)));
        there.clone().find(|it| it.has_full_name(name)).or_else(|| there.find(|it| it.has_short_name(name)))
    });
    found.map(|kind| &*kind.resource)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_what_it_means_to_kubectl() {
        let resource = |api_version: &str, kind: &str, plural: &str, short: &str| ServedKind {
            categories: Vec::new(),
            resource: Resource {
                api_version: api_version.into(),
                kind: kind.into(),
                plural: plural.into(),
                ..Resource::default()
            }
            .into(),
            is_listable: true,
            singular: kind.to_lowercase(),
            short_names: vec![short.into()],
        };
        let resources = [
            resource("v1", "Service", "services", "svc"),
            resource("apps/v1", "Deployment", "deployments", "deploy"),
            resource("serving.knative.dev/v1", "Service", "services", "ksvc"),
            resource("serving.knative.dev/v1beta1", "Service", "services", "ksvc"),
        ];
        for (written, meant) in [
            ("svc", Some(0)),
            ("Service", Some(0)),
            ("services.v1.", Some(0)),
            ("DEPLOYMENTS", Some(1)),
            ("deploy.apps", Some(1)),
            ("Deployment.v1.apps", Some(1)),
            ("ksvc", Some(2)),
            ("service.serving.knative.dev", Some(2)),
            ("services.serving", Some(2)),
            ("services.v1beta1.serving.knative.dev", Some(3)),
            ("deployments.batch", None),
            ("deplo", None),
        ] {
            assert_eq!(resolve_name(&resources, written), meant.map(|at| &*resources[at].resource), "{written}");
        }
    }
}
