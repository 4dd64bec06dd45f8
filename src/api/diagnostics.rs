//! The cause of a stuck link, and the evidence kept when one fails.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Status, open_enum::open_enum, status::is_default};

/// Why a link is stuck.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    /// One word, such as MissingSecret or ImagePullFailed. Later releases may add words.
    pub reason: CauseReason,
    /// The object that is stuck, as Kind/name.
    pub object: String,
    /// That object's apiVersion.
    pub api_version: Option<String>,
    /// Its namespace.
    pub namespace: Option<String>,
    /// One sentence to act on. It begins with the object.
    pub message: String,
    /// The last lines of the container in question, as they were when the cause was found.
    pub log: Option<String>,
    /// Why the container's log is not shown, and how to get it.
    pub log_withheld: Option<String>,
}

/// The object that is furthest from ready. It may only be slow.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitingOn {
    /// The object, as Kind/name.
    pub object: String,
    /// One sentence. It begins with the object.
    pub message: String,
    /// The last lines of the container in question, once it has been unready for 10 s.
    pub log: Option<String>,
    /// Why the container's log is not shown, and how to get it.
    pub log_withheld: Option<String>,
}

impl Cause {
    pub fn new(reason: CauseReason, object: String, message: String) -> Self {
        Self { reason, object, api_version: None, namespace: None, message, log: None, log_withheld: None }
    }

    /// Equal for the same fault of the same object, however it is worded.
    pub fn identity(&self) -> (CauseReason, String) {
        (self.reason.clone(), self.object.clone())
    }

    /// Also tells apart objects of one name in two namespaces. A cause that 0.2.0 stored has no namespace.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.identity() == other.identity() && self.namespace.iter().zip(&other.namespace).all(|(a, b)| a == b)
    }
}

/// Why a link is not ready. At most one of `cause` and `waiting_on` is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    pub cause: Option<Cause>,
    pub other_causes: Vec<Cause>,
    pub waiting_on: Option<WaitingOn>,
    pub context: CauseContext,
}

/// What a search saw beside its answer. It is never stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CauseContext {
    /// The targets and members that led to the cause.
    pub origins: Vec<String>,
    /// Those that are Degraded or Failed, whether or not they led to it.
    pub troubled: Vec<String>,
    /// Those of them that are Failed.
    pub failed: Vec<String>,
    /// The targets' pods that are not ready and not being deleted, as `Pod/name`.
    pub unready_pods: Vec<String>,
}

impl Explanation {
    /// The log to show, or why it is withheld.
    pub fn set_log(&mut self, log: Result<Option<String>, String>) {
        let of_cause = self.cause.as_mut().map(|it| (&mut it.log, &mut it.log_withheld));
        if let Some((shown, withheld)) =
            of_cause.or(self.waiting_on.as_mut().map(|it| (&mut it.log, &mut it.log_withheld)))
        {
            (*shown, *withheld) = log.map_or_else(|why| (None, Some(why)), |log| (log, None));
        }
    }
}

impl Status {
    /// Why no log stands beside the cause, or beside what is waited on.
    pub fn log_withheld(&self) -> Option<&String> {
        let of_cause = self.cause.as_ref().map(|it| &it.log_withheld);
        of_cause.or(self.waiting_on.as_ref().map(|it| &it.log_withheld))?.as_ref()
    }

    /// Removes all that containers wrote.
    pub fn remove_logs(&mut self) {
        self.cause.iter_mut().for_each(|it| it.log = None);
        self.waiting_on.iter_mut().for_each(|it| it.log = None);
        self.diagnostics.iter_mut().for_each(|it| it.logs.clear());
    }
}

impl From<Cause> for Explanation {
    fn from(cause: Cause) -> Self {
        Self { cause: Some(cause), ..Self::default() }
    }
}

open_enum! {
    CauseReason {
        InitContainerCrashing = "InitContainerCrashing",
        ContainerCrashing = "ContainerCrashing",
        OutOfMemory = "OutOfMemory",
        ImagePullFailed = "ImagePullFailed",
        MissingSecret = "MissingSecret",
        MissingConfigMap = "MissingConfigMap",
        VolumeNotReady = "VolumeNotReady",
        Unschedulable = "Unschedulable",
        PodsRefused = "PodsRefused",
        ProbeFailing = "ProbeFailing",
        NodeNotReady = "NodeNotReady",
        NotReconciled = "NotReconciled",
        Suspended = "Suspended",
        DependencyNotReady = "DependencyNotReady",
        FinalizerPending = "FinalizerPending",
        NotFound = "NotFound",
        KindNotServed = "KindNotServed",
        Forbidden = "Forbidden",
        EarlierLinkRegressed = "EarlierLinkRegressed",
        WaitsOnItself = "WaitsOnItself",
        VersionNotArrived = "VersionNotArrived",
        OutdatedPod = "OutdatedPod",
        NoEndpoints = "NoEndpoints",
        ControllerDown = "ControllerDown",
        ConditionFailing = "ConditionFailing",
        WarningEvent = "WarningEvent",
    }
}

/// The evidence gathered when a link failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Diagnostics {
    /// The link that failed.
    pub link: String,
    /// When the gathering began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Timestamp>")]
    pub captured_at: Option<MicroTime>,
    /// What each of the link's targets should have been, and what was seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetReport>,
    /// The pods where the targets are, those that explain the failure and other unhealthy ones first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<PodReport>,
    /// The most recently seen events where the targets are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventReport>,
    /// The last lines of the failing containers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<LogReport>,
    /// How each read for this evidence went.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<ReadReport>,
}

/// One target of the failed link.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TargetReport {
    /// The target, such as Deployment/web or Pod[app=web].
    pub target: String,
    /// Where it was looked for.
    pub namespace: Option<String>,
    /// What the link asks of it.
    pub expected: String,
    /// What was seen.
    pub seen: String,
    /// The first members of a set or an install that are not ready yet, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stragglers: Vec<String>,
    /// How many more are not ready yet.
    pub more_stragglers: Option<u32>,
}

/// A pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PodReport {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its phase.
    pub phase: String,
    /// Ready containers out of all, such as 0/1.
    pub ready: String,
    /// The node that it runs on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What blocks the pod as a whole.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Its containers, init containers first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerReport>,
}

/// A container of a pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContainerReport {
    /// Its name.
    pub name: String,
    /// It is an init container.
    #[serde(skip_serializing_if = "is_default")]
    pub init: bool,
    /// It is ready.
    pub ready: bool,
    /// How often it has restarted.
    pub restarts: i64,
    /// Its state and the reason for it.
    pub state: String,
}

/// An event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EventReport {
    /// Its namespace.
    pub namespace: String,
    /// Normal or Warning.
    #[serde(rename = "type")]
    pub severity: String,
    /// Its reason.
    pub reason: String,
    /// What it is about, as Kind/name.
    pub object: String,
    /// Its message.
    pub message: String,
    /// How often it was seen.
    pub count: i64,
    /// When it was last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Timestamp>")]
    pub last_seen: Option<MicroTime>,
    /// It is about an object that the search for a cause did not come to.
    #[serde(skip_serializing_if = "is_default")]
    pub unrelated: bool,
}

/// The end of a container's log, or of its other output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogReport {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// The lines are from the instance before the last restart.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: bool,
    /// Absent for the log. Otherwise where the text is from, such as readiness probe or termination message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The last lines, with repeats collapsed and control characters spelled out.
    pub text: String,
}

/// One read made for the evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadReport {
    /// What was read, such as pods, events or the log of a container.
    pub name: String,
    /// Where it was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Complete, Empty, Truncated, Withheld, Forbidden, TimedOut or Error.
    pub outcome: ReadOutcome,
    /// The server's message, or what was left out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

open_enum! {
    ReadOutcome {
        Complete = "Complete",
        Empty = "Empty",
        Truncated = "Truncated",
        Withheld = "Withheld",
        Forbidden = "Forbidden",
        TimedOut = "TimedOut",
        Error = "Error",
    }
}
