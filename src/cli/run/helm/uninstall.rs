//! `uninstall`. Helm deletes a release's record too, so its members and their pods are noted first.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::try_join_all};
use serde_json::Value;

use super::{
    Plan,
    process::Helm,
    records::{self, Records},
};
use crate::{
    api::{Gate, ObjectRef, Phase, State, Status, Target},
    cli::{
        Error, Exit, exit::unless_signalled, output, progress::ProgressView, render::Detail, run::json_path::literal,
    },
    cluster::{Filter, Query, Reader, Resolution},
    graph::{Edge, Relation, is_excepted},
    health::Fields,
    projects::{
        helm::release::ReleaseContents,
        kubernetes::{JOB, POD, REPLICA_SET, WORKLOADS},
    },
    sandbox::Owner,
};

/// As many as fit in one expression.
const UIDS_PER_TARGET: usize = 80;
/// A hook may have failed in an earlier try, and Helm replaces it.
const HOOK_FAIL_AFTER: Duration = Duration::from_secs(30);

pub async fn run(plan: &Plan<'_>, last_seen: &mut Option<Gate>) -> Result<Exit, Error> {
    let reader = plan.runner.observers.own_reader(&plan.gate.namespace);
    let release = unless_signalled(Installed::read(plan, &reader)).await?;
    let is_slow = |it: &&Value| !it.items("metadata.finalizers").is_empty() && !is_kept(it);
    let slow: Vec<_> = release.members.iter().filter(is_slow).cloned().collect();
    let targets = [release.hooks.clone(), gone(&slow), release.pods.clone()].concat();

    let has_targets = !targets.is_empty();
    let mut watched = plan.beside_helm(targets, HOOK_FAIL_AFTER);
    let mut progress = ProgressView::new(plan.runner.format, Detail::BesideHelm);
    let mut helm = Helm::start(&plan.command.words, plan.runner.format)?;
    let end = {
        let watching =
            pin!(plan.runner.drive(&mut watched, None, &mut progress, false).then(|_| std::future::pending()));
        tokio::select! {
            end = helm.wait() => end?,
            never = watching, if has_targets => never,
        }
    };
    if let Some(error) = end.error() {
        plan.explain(Some(watched), progress, last_seen).await;
        return Err(error);
    }
    let mut left = unless_signalled(list(&reader, &release.edges)).await?;
    left.retain(|object| !is_kept(object) && release.members.iter().any(|member| uid(member) == uid(object)));
    let gate = plan.after_helm([gone(&left), release.pods].concat());
    if gate.spec.as_ref().is_ok_and(|spec| spec.links.is_empty()) {
        output::eprint("There is nothing left to wait for.\n");
        *last_seen =
            Some(Gate { status: Arc::new(Status { phase: Some(Phase::Passed), ..Status::default() }), ..gate });
        return Ok(Exit::Success);
    }
    plan.runner.run(last_seen.insert(gate), None).await
}

struct Installed {
    edges: Vec<Edge>,
    /// Those that exist.
    members: Vec<Value>,
    /// These are met once the members' pods are gone.
    pods: Vec<Target>,
    /// These are met unless a hook's Job is unfinished.
    hooks: Vec<Target>,
}

impl Installed {
    async fn read(plan: &Plan<'_>, reader: &Reader) -> Result<Self, Error> {
        let (mut objects, mut hooks) = (Vec::new(), Vec::new());
        for target in plan.releases() {
            let contents = contents(plan, reader, target).await?;
            let placed =
                |it: ObjectRef| ObjectRef { namespace: it.namespace.or(Some(plan.gate.namespace.clone())), ..it };
            objects
                .extend(contents.objects.into_iter().filter(|it| !is_excepted(target, &it.kind, &it.name)).map(placed));
            hooks.extend(contents.delete_hooks.into_iter().filter(|hook| hook.kind == "Job").map(placed));
        }
        let edges = Edge::to_each(&Relation::APPLIED, objects);
        let members = list(reader, &edges).await?;
        let hook = |edge: &Edge| {
            let filter = format!("metadata.name in {}", list_of(edge.objects().iter().map(|job| job.name.as_str())));
            Target { min_count: Some(0), ..set(JOB, edge.to.namespace(), &filter) }
        };
        let hooks = Edge::to_each(&Relation::APPLIED, hooks).iter().map(hook).collect();
        let pods = if plan.command.orphans_pods() { Vec::new() } else { pods_gone(reader, &members).await? };
        Ok(Self { edges, members, pods, hooks })
    }
}

/// One that was uninstalled before may still have members.
async fn contents(plan: &Plan<'_>, reader: &Reader, target: &Target) -> Result<ReleaseContents, Error> {
    let (Some(release), namespace) = (target.helm_release.as_deref(), &plan.gate.namespace) else {
        return Ok(ReleaseContents::default());
    };
    let latest = Records { reader, namespace, release }.list().await?.pop();
    let Some(latest) = latest else {
        output::eprint(&format!("warning: there is no release {}, so nothing of it can be checked\n", release.name));
        return Ok(ReleaseContents::default());
    };
    let unread = |why: String| Error::Unreachable(format!("cannot read release {}: {why}", release.name));
    let data = reader.release_data((release.record_kind(), namespace), &latest.name).await;
    let (data, _charge) = data.map_err(|error| unread(error.to_string()))?.unwrap_or_default();
    let unpacked = plan.runner.observers.sandbox.unpack_release(Owner::COMMAND, &data).await;
    unpacked.map_err(unread)?.map_err(|error| unread(error.to_string()))
}

/// The objects that the edges name, or all of the kind if one names none.
async fn list(reader: &Reader, edges: &[Edge]) -> Result<Vec<Value>, Error> {
    let lists = edges.iter().map(|Edge { to, .. }| async move {
        let resolved =
            reader.resolve(&to.api_version, &to.kind).await.map_err(|error| Error::Unreachable(error.to_string()))?;
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolved else {
            return Ok(Vec::new());
        };
        let filter = match to.subset.names() {
            Some(names) if names.len() == 1 => Filter::Name(names.iter().cloned().collect()),
            names => names.map_or(Filter::All, Filter::Names),
        };
        records::list(reader, &Query::new(resource, to.namespace.as_deref(), filter)).await
    });
    Ok(try_join_all(lists).await?.concat())
}

/// Goes by the pods' owners, which may start others before they are deleted.
async fn pods_gone(reader: &Reader, members: &[Value]) -> Result<Vec<Target>, Error> {
    let may_run_pods = |member: &&Value| !crate::health::has_nothing_to_check(crate::health::group_kind(member), None);
    let namespaces = members.iter().filter(may_run_pods).filter_map(|it| it["metadata"]["namespace"].as_str());
    let mut targets = Vec::new();
    for namespace in namespaces.collect::<BTreeSet<_>>() {
        let kinds = WORKLOADS.into_iter().chain([REPLICA_SET, POD]);
        let edges: Vec<_> = kinds.map(|kind| Edge::named(Relation::Owns, kind, namespace, "")).collect();
        let (all, mut ours) =
            (list(reader, &edges).await?, members.iter().filter(|it| !is_kept(it)).map(uid).collect::<HashSet<_>>());
        let mut count = 0;
        while std::mem::replace(&mut count, ours.len()) < ours.len() {
            let owned: Vec<_> = all.iter().filter(|it| owners(it).any(|owner| ours.contains(owner))).map(uid).collect();
            ours.extend(owned);
        }
        let of_pods = all.iter().filter(|it| it["kind"] == "Pod").flat_map(owners).filter(|owner| ours.contains(owner));
        for chunk in Vec::from_iter(of_pods.collect::<BTreeSet<_>>()).chunks(UIDS_PER_TARGET) {
            let filter = format!(
                "metadata.?ownerReferences.orValue([]).exists(it, it.uid in {})",
                list_of(chunk.iter().copied())
            );
            targets.push(Target { state: Some(State::Absent), ..set(POD, namespace, &filter) });
        }
    }
    Ok(targets)
}

fn gone(objects: &[Value]) -> Vec<Target> {
    let mut groups: BTreeMap<_, Vec<&Value>> = BTreeMap::new();
    for object in objects {
        groups
            .entry(["apiVersion", "kind", "metadata.namespace"].map(|field| object.text(field)))
            .or_default()
            .push(object);
    }
    let mut targets = Vec::new();
    for ([api_version, kind, namespace], group) in groups {
        for chunk in group.chunks(UIDS_PER_TARGET) {
            let filter = format!("metadata.uid in {}", list_of(chunk.iter().copied().map(uid)));
            let all = Target {
                state: Some(State::Absent),
                allow_unserved: Some(true),
                ..set((api_version, kind), namespace, &filter)
            };
            targets.push(match chunk {
                [only] => Target { name: Some(only.text("metadata.name").into()), all: None, filter: None, ..all },
                _ => all,
            });
        }
    }
    targets
}

/// An empty namespace is none.
fn set((api_version, kind): (&str, &str), namespace: &str, filter: &str) -> Target {
    Target {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: (!namespace.is_empty()).then(|| namespace.to_owned()),
        all: Some(true),
        filter: Some(filter.into()),
        ..Target::default()
    }
}

fn list_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", texts.map(literal).collect::<Vec<_>>().join(", "))
}

/// Helm deletes nothing whose manifest has this annotation, whatever its value.
fn is_kept(member: &Value) -> bool {
    member["metadata"]["annotations"]["helm.sh/resource-policy"].is_string()
        && member.at("metadata.deletionTimestamp").is_null()
}

fn uid(object: &Value) -> &str {
    object.text("metadata.uid")
}

fn owners(object: &Value) -> impl Iterator<Item = &str> {
    object.items("metadata.ownerReferences").iter().map(|owner| owner.text("uid"))
}
