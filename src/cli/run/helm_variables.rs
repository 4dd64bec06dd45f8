//! Where a Helm release is looked for: where Helm would look. Other targets stay where kubectl would.

use super::Draft;
use crate::{
    api::{HelmDriver, Spec},
    cli::{Connection, Error, output},
};

fn has_release(spec: &Spec) -> bool {
    spec.targets().any(|(_, target)| target.helm_release.is_some())
}

fn has_other_targets(spec: &Spec) -> bool {
    spec.targets().any(|(_, target)| target.helm_release.is_none() && target.needs_cluster())
}

pub fn connection_for(spec: &Spec, flags: &Connection) -> Result<Connection, Error> {
    if has_release(spec) { flags.like_helm(has_other_targets(spec)) } else { Ok(flags.clone()) }
}

pub fn apply(draft: &mut Draft, connection: &Connection) -> Result<(), Error> {
    apply_driver(draft)?;
    apply_namespace(draft, connection)
}

/// Gives `HELM_DRIVER` to the releases that name none.
fn apply_driver(draft: &mut Draft) -> Result<(), Error> {
    let targets = draft.spec.links.iter_mut().flat_map(|link| &mut link.wait_for);
    for release in targets.filter_map(|it| it.helm_release.as_mut()).filter(|it| it.driver.is_none()) {
        match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
            "" | "secret" | "secrets" => {}
            "configmap" | "configmaps" => (release.driver, draft.object) = (Some(HelmDriver::ConfigMap), None),
            other => {
                return Err(Error::BadInput(format!(
                    "HELM_DRIVER is {other}, and only secret and configmap can be read"
                )));
            }
        }
    }
    Ok(())
}

/// Puts releases in `HELM_NAMESPACE`, unless `-n` or the gate's file gives them a namespace.
fn apply_namespace(draft: &mut Draft, connection: &Connection) -> Result<(), Error> {
    let is_mixed = has_other_targets(&draft.spec);
    let targets = draft.spec.links.iter_mut().flat_map(|link| &mut link.wait_for);
    let releases: Vec<_> = targets.filter(|it| it.helm_release.is_some() && it.namespace.is_none()).collect();
    if releases.is_empty() {
        return Ok(());
    }
    let Some(namespace) = connection.helm_namespace()? else { return Ok(()) };
    match &draft.namespace {
        Some(own) if *own == namespace => {}
        Some(own) => output::eprint(&format!(
            "warning: HELM_NAMESPACE is {namespace}, but the gate names namespace {own}, which is used\n"
        )),
        None if is_mixed && connection.place().is_none_or(|(_, default)| default != namespace) => {
            output::eprint(&format!(
                "warning: HELM_NAMESPACE is for Helm releases only: to look for the other targets there too, give \
                 -n {namespace}\n"
            ));
            for release in releases {
                release.namespace = Some(namespace.clone());
            }
            draft.object = None;
        }
        None => draft.namespace = Some(namespace),
    }
    Ok(())
}

/// A gate names no cluster, so one that is printed goes wherever kubectl applies it.
pub fn warn_of_other_cluster(connection: &Connection, flags: &Connection) {
    if let Some(((helm, _), (kubectl, _))) = connection.place().zip(flags.place())
        && helm != kubectl
    {
        output::eprint(&format!(
            "warning: Helm's variables select {helm}, and kubectl would apply this to {kubectl}\n"
        ));
    }
}
