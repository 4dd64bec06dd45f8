//! From a kind that is not served to its CustomResourceDefinition or APIService.

use serde_json::Value;

use super::{
    TO_BE_APPLIED, Walk, created,
    object::{condition, condition_is},
};
use crate::{
    api::CauseReason,
    diagnose::{
        UnmetTarget,
        candidate::{CandidateCause, because},
    },
    health::Fields,
    projects::kubernetes::backends,
};

impl Walk<'_> {
    /// Listing every definition would take megabytes, so only the name that the kind suggests is tried.
    pub(super) fn definition_of(&mut self, target: &UnmetTarget) -> Option<CandidateCause> {
        let (group, _) = target.api_version.split_once('/').filter(|(group, _)| group.contains('.'))?;
        let name = format!("{}.{group}", crate::api::guess_plural(&target.kind));
        let definition = self.get(("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "", &name).ok()??;
        if definition.text("spec.names.kind") == target.kind { self.follow(&definition) } else { None }
    }

    pub(super) fn definition(&self, definition: &Value) -> Option<CandidateCause> {
        let is_refused = ["NamesAccepted", "Established"].iter().any(|kind| condition_is(definition, kind, "False"));
        let detail = because("is not served", &self.own_explanation(definition));
        is_refused.then(|| CandidateCause::new(CauseReason::KindNotServed, definition, detail))
    }

    pub(super) fn api_service_of(&mut self, target: &UnmetTarget) -> Option<CandidateCause> {
        let (group, version) = target.api_version.split_once('/')?;
        let name = format!("{version}.{group}");
        let service = self.get(("apiregistration.k8s.io/v1", "APIService"), "", &name).ok()??;
        self.follow(&service)
    }

    pub(super) fn api_service(&mut self, api_service: &Value) -> Option<CandidateCause> {
        let unavailable = condition(api_service, "Available").filter(|available| available.is("False"))?;
        let detail = because("is not served", &unavailable.to_string());
        let unserved = CandidateCause::new(CauseReason::KindNotServed, api_service, detail);
        let service = self.backend(api_service);
        self.first_of(
            |walk| walk.pods_behind(service.as_ref()?),
            |walk| {
                let unserved = service.iter().fold(unserved, |found, service| walk.with_wrong_port(found, service));
                Some(walk.patiently(unserved, created(api_service), TO_BE_APPLIED))
            },
        )
    }

    /// The Service that the API server calls for an APIService, a webhook or a conversion.
    pub(super) fn backend(&mut self, object: &Value) -> Option<Value> {
        self.sample(&backends(object).first()?.to).ok()?.decode().pop()
    }
}
