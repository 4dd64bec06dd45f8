//! Which of all the objects in a namespace stand for something that is not ready.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Member, MemberGraph, Role, UnreadyObject};
use crate::{
    health::{Fields, Judgement, Verdict, Why, group_kind},
    projects::{
        kubernetes::{has_consumer, has_no_status, is_workload_kind},
        rules,
    },
};

/// Of a pod, up to a CronJob or a Deployment.
const MOST_OWNERS: usize = 3;

/// One object of a survey.
pub struct Surveyed {
    member: Member,
    uid: String,
    /// The UID of its controller, if that is a workload or a CronJob.
    owner: Option<String>,
    created: Option<Timestamp>,
}

/// Whether objects of the kind can be stuck. An autoscaler or a disruption budget only repeats what its pods do.
pub fn is_surveyed((group, kind): (&str, &str), has_status_subresource: bool) -> bool {
    let repeats =
        matches!((group, kind), ("autoscaling", "HorizontalPodAutoscaler") | ("policy", "PodDisruptionBudget"));
    (has_status_subresource || rules::has_rule((group, kind))) && !has_no_status((group, kind)) && !repeats
}

impl Surveyed {
    pub fn new(object: &Value, judgement: Judgement) -> Self {
        let (kind, details) = (group_kind(object), judgement.details.unwrap_or_default());
        let owners = object.items("metadata.ownerReferences");
        let owner = owners.iter().find(|it| {
            it.flag("controller")
                && (is_workload_kind(it.text("kind")) || ["ReplicaSet", "CronJob"].contains(&it.text("kind")))
        });
        let (is_pod, crash) = (kind == ("", "Pod"), details.hold.as_ref().filter(|hold| hold.follows_crash));
        let (verdict, why, role) = match judgement.verdict {
            // Its controller replaces it, or fails.
            Verdict::Failed if is_pod && owners.iter().any(|it| it.flag("controller")) => {
                (Verdict::Ready, Why::Ready, Role::Object)
            }
            // It may be between two crashes.
            Verdict::Ready if crash.is_some() => (Verdict::Progressing, Why::Unhealthy, Role::Object),
            verdict => {
                let is_leaving = is_pod && !object.at("metadata.deletionTimestamp").is_null();
                let is_unused = kind == ("", "PersistentVolumeClaim") && !has_consumer(object);
                let is_doubtful = judgement.why == Why::NoRule || is_leaving || is_unused;
                (verdict, judgement.why, if is_doubtful { Role::Doubtful } else { Role::Object })
            }
        };
        let (namespace, name) = (object["metadata"]["namespace"].as_str(), object.text("metadata.name"));
        let message =
            if verdict == Verdict::Ready { "" } else { crash.map_or(&judgement.message, |hold| &hold.message) };
        let named = UnreadyObject::named((object.text("apiVersion"), kind.1), namespace, name, why, message);
        Self {
            member: Member { role, ..Member::new(UnreadyObject { verdict, ..named }, details.order) },
            uid: object.text("metadata.uid").into(),
            owner: owner.map(|owner| owner.text("uid").into()),
            created: object.time("metadata.creationTimestamp"),
        }
    }

    fn is_job(&self) -> bool {
        self.member.object.collection.kind == "Job"
    }
}

/// Leaves out what the search reaches from a workload that is not ready, and a CronJob's earlier Jobs with their pods.
pub fn survey_members(objects: &[Surveyed]) -> MemberGraph {
    let by_uid: HashMap<&str, &Surveyed> = objects.iter().map(|object| (object.uid.as_str(), object)).collect();
    let mut latest_jobs: HashMap<&str, Option<Timestamp>> = HashMap::new();
    for (owner, job) in objects.iter().filter(|it| it.is_job()).filter_map(|job| Some((job.owner.as_deref()?, job))) {
        let latest = latest_jobs.entry(owner).or_default();
        *latest = job.created.max(*latest);
    }
    let is_history =
        |it: &Surveyed| it.is_job() && it.owner.as_deref().is_some_and(|owner| latest_jobs[owner] > it.created);
    let has_unready_owner = |object: &Surveyed| {
        let owner_of = |it: &&Surveyed| by_uid.get(it.owner.as_deref()?).copied();
        let mut owners = std::iter::successors(owner_of(&object), owner_of).take(MOST_OWNERS);
        owners.any(|owner| !owner.member.is_ready() && owner.member.object.collection.kind != "CronJob")
    };
    let depended_on: HashSet<_> = objects.iter().flat_map(|it| it.member.depends_on()).map(|(id, _)| *id).collect();
    let members = objects.iter().filter(|it| {
        depended_on.contains(&it.member.id) || !(it.member.is_ready() || is_history(it) || has_unready_owner(it))
    });
    MemberGraph::new(members.map(|it| it.member.clone()).collect(), Vec::new(), false)
}
