//! Decides what a gate may see, so that it cannot read through the operator's permissions.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    authorization::v1::{LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    core::v1::ServiceAccount,
};

use super::{
    Api, ApiError, Filter, Pages, Query, ReadError, Resource,
    cache::{SingleFlightCache, ago},
    view_role::ViewRole,
};
use crate::chain::Refusal;

/// With the 10 s that a read may take, a revoked permission stops working within 30 s.
const GRANT_LIFETIME: Duration = Duration::from_secs(20);
/// A refusal is asked again sooner, so that a new grant is noticed.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(2);

const NAME_A_SERVICE_ACCOUNT: &str = "set spec.serviceAccountName to a ServiceAccount that may, whose permissions replace the \
                               default ones (`installgate rbac -f FILE` prints all that it needs)";

/// Cluster-scoped kinds that installs wait for and that hold nothing of a tenant's.
const PUBLIC: [(&str, &str); 5] = [
    ("apiextensions.k8s.io", "customresourcedefinitions"),
    ("apiregistration.k8s.io", "apiservices"),
    ("storage.k8s.io", "storageclasses"),
    ("networking.k8s.io", "ingressclasses"),
    ("gateway.networking.k8s.io", "gatewayclasses"),
];

/// The operator's settings for gates that name no ServiceAccount.
#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    pub trusted_namespaces: Vec<String>,
    pub require_service_account: bool,
}

/// Whose permissions limit a gate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Principal {
    /// Whatever the process itself may read.
    Unrestricted,
    Account {
        namespace: String,
        name: String,
    },
    Tenant {
        namespace: String,
    },
    /// A gate that had to name a ServiceAccount and did not.
    Nobody,
}

impl Tenancy {
    pub fn principal(&self, namespace: &str, service_account: Option<&str>) -> Principal {
        match service_account {
            Some(name) => Principal::Account { namespace: namespace.into(), name: name.into() },
            None if self.trusted_namespaces.iter().any(|trusted| trusted == namespace) => Principal::Unrestricted,
            None if self.require_service_account => Principal::Nobody,
            None => Principal::Tenant { namespace: namespace.into() },
        }
    }
}

/// One thing that a gate wants to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Permission {
    pub query: Query,
    /// Read a pod's log, and not list.
    pub logs: bool,
}

impl Permission {
    fn verb_and_resource(&self) -> (&'static str, &str) {
        if self.logs { ("get", "pods/log") } else { ("list", &self.query.resource.plural) }
    }

    fn describe(&self) -> String {
        match &self.query.namespace {
            Some(namespace) if self.logs => format!("get pods/log in namespace {namespace}"),
            _ => format!("list {}", self.query),
        }
    }
}

#[derive(Default)]
pub struct Access {
    reviews: SingleFlightCache<(String, String, Permission), bool>,
    accounts: SingleFlightCache<(String, String), bool>,
    view: SingleFlightCache<(), Arc<ViewRole>>,
}

impl Access {
    pub async fn check(&self, api: &Api, principal: &Principal, permission: &Permission) -> Result<(), ReadError> {
        let refusal = self.current_refusal(api, principal, permission).await?;
        refusal.map_or(Ok(()), |refusal| Err(ReadError::Forbidden(refusal.to_string())))
    }

    pub async fn current_refusal(
        &self,
        api: &Api,
        principal: &Principal,
        permission: &Permission,
    ) -> Result<Option<Refusal>, ApiError> {
        if self.refusal(api, principal, permission, GRANT_LIFETIME).await?.is_none() {
            return Ok(None);
        }
        self.refusal(api, principal, permission, REFUSAL_LIFETIME).await
    }

    pub async fn check_principal(&self, api: &Api, principal: &Principal) -> Result<(), ReadError> {
        let blanket_refusal = self.blanket_refusal(api, principal, REFUSAL_LIFETIME).await?;
        blanket_refusal.map_or(Ok(()), |remedy| Err(ReadError::Forbidden(format!("forbidden: {remedy}"))))
    }

    /// Why this principal may see nothing at all.
    async fn blanket_refusal(
        &self,
        api: &Api,
        principal: &Principal,
        age: Duration,
    ) -> Result<Option<String>, ApiError> {
        Ok(match principal {
            Principal::Nobody => Some(format!("this operator requires an account, so {NAME_A_SERVICE_ACCOUNT}")),
            Principal::Account { namespace, name } if !self.account_exists(api, namespace, name, age).await? => {
                Some(format!(
                    "ServiceAccount {name} does not exist in namespace {namespace}: create it and bind a Role to it"
                ))
            }
            _ => None,
        })
    }

    async fn refusal(
        &self,
        api: &Api,
        principal: &Principal,
        permission: &Permission,
        age: Duration,
    ) -> Result<Option<Refusal>, ApiError> {
        let refused = |remedy| Ok(Some(Refusal { action: permission.describe(), remedy }));
        if let Some(remedy) = self.blanket_refusal(api, principal, age).await? {
            return refused(remedy);
        }
        let remedy = match principal {
            Principal::Unrestricted => return Ok(None),
            Principal::Tenant { namespace } if self.tenant_may(api, namespace, permission, age).await? => {
                return Ok(None);
            }
            Principal::Tenant { namespace }
                if permission.query.namespace.as_ref() == Some(namespace)
                    && !permission.query.resource.is_release_record =>
            {
                format!("{NAME_A_SERVICE_ACCOUNT}, or aggregate a ClusterRole that may to the view role")
            }
            Principal::Tenant { .. } | Principal::Nobody => NAME_A_SERVICE_ACCOUNT.to_owned(),
            Principal::Account { namespace, name }
                if self.account_may(api, namespace, name, permission, age).await? =>
            {
                return Ok(None);
            }
            Principal::Account { name, .. } => {
                let (role, binding) = if permission.query.namespace.is_some() {
                    ("Role", "RoleBinding")
                } else {
                    ("ClusterRole", "ClusterRoleBinding")
                };
                format!(
                    "grant it to ServiceAccount {name} with a {role} and a {binding} (`installgate rbac -f FILE` prints them)"
                )
            }
        };
        refused(remedy)
    }

    async fn tenant_may(
        &self,
        api: &Api,
        home: &str,
        permission: &Permission,
        age: Duration,
    ) -> Result<bool, ApiError> {
        let (group, (verb, resource)) = (permission.query.resource.group(), permission.verb_and_resource());
        if !permission.query.resource.namespaced {
            return Ok(PUBLIC.contains(&(group, resource)));
        }
        if permission.query.namespace.as_deref() != Some(home) {
            return Ok(false);
        }
        if (group, resource) == ("", "secrets") {
            // A Secret's values are blanked, so listing is safe. Helm's records are read in full.
            return Ok(!permission.query.resource.is_release_record);
        }
        let view = self.view.get((), ago(age), || async { ViewRole::read(api).await.map(Arc::new) }).await?;
        Ok(view.allows(verb, group, resource, permission.query.name()))
    }

    async fn account_exists(&self, api: &Api, namespace: &str, name: &str, age: Duration) -> Result<bool, ApiError> {
        let fetch = || async {
            let query = Query::new(Resource::of::<ServiceAccount>(), Some(namespace), Filter::Name(name.into()));
            Ok(!Pages::new(api.clone(), query).collect().await?.is_empty())
        };
        self.accounts.get((namespace.into(), name.into()), ago(age), fetch).await
    }

    /// Asks for the whole resource first, since that answer serves every gate of the ServiceAccount.
    async fn account_may(
        &self,
        api: &Api,
        namespace: &str,
        name: &str,
        permission: &Permission,
        age: Duration,
    ) -> Result<bool, ApiError> {
        let whole = Permission { query: permission.query.widened(), logs: permission.logs };
        for permission in [&whole].into_iter().chain(permission.query.name().map(|_| permission)) {
            let key = (namespace.to_owned(), name.to_owned(), permission.clone());
            if self.reviews.get(key, ago(age), || review(api, namespace, name, permission)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

async fn review(api: &Api, namespace: &str, name: &str, permission: &Permission) -> Result<bool, ApiError> {
    let query = &permission.query;
    let attributes = ResourceAttributes {
        verb: Some(permission.verb_and_resource().0.into()),
        group: Some(query.resource.group().into()),
        version: Some(query.resource.version().into()),
        resource: Some(query.resource.plural.clone()),
        subresource: permission.logs.then(|| "log".into()),
        namespace: query.namespace.clone(),
        name: query.name().map(str::to_owned),
        ..ResourceAttributes::default()
    };
    let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}"), "system:authenticated"];
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{name}")),
        groups: Some(groups.map(str::to_owned).into()),
        resource_attributes: Some(attributes),
        ..SubjectAccessReviewSpec::default()
    };
    match api.create(&SubjectAccessReview { spec: spec.clone(), ..SubjectAccessReview::default() }).await {
        Err(refused @ ApiError::Refused { code: 403, .. }) => local_review(api, namespace, spec).await.ok_or(refused),
        review => Ok(review?.status.is_some_and(|status| status.allowed)),
    }
}

/// The review that a namespace's admin may ask for. It cannot ask about cluster scope, so it then asks about `home`:
/// a refusal there holds for the cluster too, and a grant proves nothing.
async fn local_review(api: &Api, home: &str, mut spec: SubjectAccessReviewSpec) -> Option<bool> {
    let namespace = &mut spec.resource_attributes.as_mut()?.namespace;
    let (is_exact, mut review) = (namespace.is_some(), LocalSubjectAccessReview::default());
    review.metadata.namespace = Some(namespace.get_or_insert_with(|| home.to_owned()).clone());
    let allowed = api.create(&LocalSubjectAccessReview { spec, ..review }).await.ok()?.status?.allowed;
    (is_exact || !allowed).then_some(allowed)
}
