//! A webhook that has no CA, and who should give it one.

use serde_json::Value;

use super::{TO_BE_RECONCILED, TO_COME_UP, Walk, created};
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, mention},
    health::Fields,
    projects::kubernetes::{CaInjector, ca_certificate},
};

impl Walk<'_> {
    /// For a webhook configuration, or a definition with a conversion webhook.
    pub(super) fn without_ca(&mut self, object: &Value) -> Option<CandidateCause> {
        let (since, injector) = (created(object), CaInjector::of(object));
        let lacking = self.judgement(object).message;
        if object.text("kind") == "CustomResourceDefinition" && !object.at("spec.conversion.webhook").is_object() {
            return None;
        }
        let lacking = CandidateCause::new(CauseReason::NotReconciled, object, lacking);
        let Some(CaInjector { name, workload, .. }) = injector else {
            let service = self.backend(object);
            let program =
                service.as_ref().map_or("its own program".into(), |it| format!("the pods of {}", mention(it)));
            let lacking =
                lacking.and(&format!("no annotation asks for an injector, so {program} or a hook must write it"));
            return self.first_of(
                |walk| walk.pods_behind(service.as_ref()?),
                |walk| Some(walk.patiently(lacking, since, TO_COME_UP)),
            );
        };
        let lacking = lacking.and(&format!("{name} should inject it: check that it is installed and running"));
        self.first_of(
            |walk| walk.edges(object, ca_certificate(object).as_slice()),
            |walk| {
                walk.first_of(
                    |walk| {
                        let injectors = walk.operators(object, vec![(*workload).to_owned()]);
                        walk.broken_operator(object, &injectors, since)
                    },
                    |walk| Some(walk.patiently(lacking, since, TO_BE_RECONCILED)),
                )
            },
        )
    }
}
