//! Hands what is seen of a link's targets to diagnosis.

use super::{
    describe::{seen, straggler_line},
    probe::{Probe, Sight},
    scope::Scope,
};
use crate::{
    api::{State, Target, TargetReport, limits},
    diagnose::{StuckLink, UnmetTarget},
    text,
};

const STRAGGLERS_SUSPECTED: usize = 3;
const STRAGGLERS_REPORTED: usize = 10;

pub fn of(scope: &Scope, link: usize, probes: &[Probe]) -> StuckLink {
    let mut case = StuckLink {
        gate_namespace: scope.gate.namespace.clone(),
        gate_name: scope.gate.name.clone(),
        owner_marks: scope.gate.owner_marks.clone(),
        link: scope.spec.links[link].name.clone(),
        settings: scope.spec.diagnostics.clone().unwrap_or_default(),
        ..StuckLink::default()
    };
    for probe in probes {
        let (target, seen) = (scope.target(probe.slot), seen(scope, probe));
        let listing = if let Sight::Listed(listing) = &probe.sight { Some(listing) } else { None };
        let asked = || target.namespace_or(&scope.gate.namespace).map(str::to_owned);
        let namespace = listing.map_or_else(asked, |listing| listing.query.namespace.clone());
        let stragglers =
            || listing.into_iter().flat_map(|listing| listing.members.stragglers().map(move |it| (listing, it)));
        if let Some(trouble) = seen.trouble {
            let api_version = listing.map_or(&target.api_version, |listing| &listing.query.resource.api_version);
            let (api_version, kind, name) = (api_version.clone(), target.kind.clone(), target.name.clone());
            let whole = UnmetTarget {
                api_version,
                kind,
                namespace: namespace.clone(),
                name,
                label: target.to_string(),
                trouble,
                message: seen.message.clone(),
            };
            let members = stragglers().take(STRAGGLERS_SUSPECTED).map(|(_, straggler)| UnmetTarget {
                namespace: straggler.key.namespace().map(str::to_owned),
                name: Some(straggler.key.name().to_owned()),
                label: format!("{}/{}", target.kind, straggler.key.name()),
                message: straggler.message.to_owned(),
                ..whole.clone()
            });
            let members: Vec<_> = members.collect();
            case.unmet.extend(if members.is_empty() { vec![whole] } else { members });
        }
        let shown = stragglers().take(if target.is_set() { STRAGGLERS_REPORTED } else { 0 });
        case.namespaces.extend(namespace.clone());
        case.targets.push(TargetReport {
            target: text::line(&target.to_string(), limits::MESSAGE_BYTES),
            namespace,
            expected: expected(target),
            seen: text::line(&seen.message, limits::MESSAGE_BYTES),
            stragglers: shown
                .map(|(listing, it)| text::line(&straggler_line(listing, &it), limits::MESSAGE_BYTES))
                .collect(),
        });
    }
    case.namespaces.extend(case.unmet.iter().filter_map(|suspect| suspect.namespace.clone()));
    let mut distinct = std::collections::HashSet::new();
    case.namespaces.retain(|namespace| distinct.insert(namespace.clone()));
    case
}

fn expected(target: &Target) -> String {
    let checks = [
        target.condition.as_ref().map(|condition| format!("condition {condition}")),
        target.cel.as_deref().map(str::to_owned),
        target.lua.as_ref().map(|_| "Healthy by its Lua script".to_owned()),
        (!target.has_own_check()).then(|| target.state().to_string()),
        target.require.as_deref().map(str::to_owned),
    ];
    let checks = checks.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let count = match (target.is_set() && target.state() != State::Absent, target.max_count()) {
        (false, _) => String::new(),
        (true, None) => format!("at least {}, all ", target.min_count()),
        (true, Some(max)) => format!("{} to {max}, all ", target.min_count()),
    };
    text::line(&(count + &checks), limits::MESSAGE_BYTES)
}
