//! What the cluster's `view` role allows, worked out from its rules so that nothing has to be bound to it.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use serde::Deserialize;
use serde_json::Value;

use super::{Api, ApiError, Filter, Pages, Query, Resource};
use crate::api::Selector;

pub struct ViewRole(Vec<PolicyRule>);

impl ViewRole {
    pub async fn read(api: &Api) -> Result<Self, ApiError> {
        let list = |filter| Pages::new(api.clone(), Query::new(Resource::of::<ClusterRole>(), None, filter)).collect();
        let mut roles = list(Filter::Name("view".into())).await?;
        // Following the aggregation too counts a new role at once, and works before the controller manager runs.
        let selectors = roles.first().map(|view| view["aggregationRule"]["clusterRoleSelectors"].clone());
        for selector in selectors.and_then(|list| Vec::<Selector>::deserialize(list).ok()).unwrap_or_default() {
            if !selector.is_empty() {
                roles.extend(list(Filter::Labels(selector)).await?);
            }
        }
        let rules_of = |role: &Value| Vec::<PolicyRule>::deserialize(&role["rules"]).unwrap_or_default();
        Ok(Self(roles.iter().flat_map(rules_of).collect()))
    }

    /// `resource` may name a subresource, as in `pods/log`.
    pub fn allows(&self, verb: &str, group: &str, resource: &str, name: Option<&str>) -> bool {
        let lists =
            |list: Option<&Vec<String>>, wanted: &str| list.into_iter().flatten().any(|it| it == "*" || it == wanted);
        let on_any_resource = resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        self.0.iter().any(|rule| {
            let names = rule.resource_names.as_deref().unwrap_or_default();
            lists(Some(&rule.verbs), verb)
                && lists(rule.api_groups.as_ref(), group)
                && [resource].into_iter().chain(on_any_resource.as_deref()).any(|it| lists(rule.resources.as_ref(), it))
                && (names.is_empty() || names.iter().any(|allowed| Some(allowed.as_str()) == name))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_rbac() {
        let rules = json!([
            {"verbs": ["list"], "apiGroups": [""], "resources": ["pods"]},
            {"verbs": ["*"], "apiGroups": ["example.com"], "resources": ["*"], "resourceNames": ["one"]},
            {"verbs": ["get"], "apiGroups": ["*"], "resources": ["*/log"]},
            {"verbs": ["list"], "nonResourceURLs": ["*"]},
        ]);
        let role = ViewRole(serde_json::from_value(rules).unwrap());
        assert!(role.allows("list", "", "pods", None));
        assert!(role.allows("list", "example.com", "widgets", Some("one")));
        assert!(role.allows("get", "", "pods/log", Some("any")));
        assert!(!role.allows("list", "example.com", "widgets", None));
        assert!(!role.allows("list", "example.com", "widgets", Some("two")));
        assert!(!role.allows("list", "metrics.k8s.io", "pods", None));
        assert!(!role.allows("get", "", "pods", None));
    }
}
