//! What a gate's author writes.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;
use sha2::{Digest, Sha256};

use super::{Span, Target, limits};

const DEFAULT_BUDGET: SignedDuration = SignedDuration::from_mins(5);
const DEFAULT_OUTER_BUDGET: SignedDuration = SignedDuration::from_hours(24);
const DEFAULT_FAIL_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// The links to wait for.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The steps of the install, in order: 1 to 64. Each starts when the one before it completes.
    #[serde(default)]
    #[schemars(length(max = limits::LINKS), extend("x-kubernetes-list-type" = "atomic"))]
    pub links: Vec<Link>,
    /// The budget of every link that sets none, such as 90s or 1h30m. Default 5m, or 24h beside a memberBudget.
    pub budget: Option<Span>,
    /// Changing it starts a new run that keeps nothing of the last. A target's `require` can compare it, as
    /// gate.revision.
    #[schemars(length(max = limits::REVISION_CHARS))]
    pub revision: Option<String>,
    /// Any text that changes with each deploy, such as a commit. A new value withholds the result until the targets'
    /// versions have been compared with those that it was given for.
    #[schemars(length(max = limits::REVISION_CHARS))]
    pub source_revision: Option<String>,
    /// OnChange (the default) starts a new run when a target of a finished gate has a new version. Never does not.
    pub rerun: Option<Rerun>,
    /// A ServiceAccount in the gate's namespace. The gate sees only what that ServiceAccount may list.
    #[schemars(length(max = limits::NAME_CHARS))]
    pub service_account_name: Option<String>,
    /// How much evidence is kept when a link fails.
    pub diagnostics: Option<DiagnosticsSettings>,
}

/// One step of the install.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Link {
    /// A DNS label, unique in the gate.
    #[serde(default)]
    #[schemars(length(max = limits::LABEL_CHARS))]
    pub name: String,
    /// 1 to 32 targets, which must all be ready at the same time.
    #[serde(default)]
    #[schemars(length(max = limits::TARGETS_PER_LINK), extend("x-kubernetes-list-type" = "atomic"))]
    pub wait_for: Vec<Target>,
    /// How long this link may take, up to 720h, counted from when the link before it completed. 0s makes it a
    /// precondition, which is judged once.
    pub budget: Option<Span>,
    /// How long each member of its sets and installs may take, counted from when the member exists and all that it
    /// depends on is ready. The annotation installgate.io/budget on a member replaces it. The budget still bounds the link.
    pub member_budget: Option<Span>,
    /// How long the targets must stay ready without a break. Less than the budget.
    pub stable_for: Option<Span>,
    /// How long a target must stay Failed before the link ends ahead of its deadline. Default 30s.
    pub fail_after: Option<Span>,
    /// Fails the link ahead of its deadline once nothing has advanced for this long: no more objects exist or are
    /// ready, no more replicas are updated or ready, and no pod has reached a later stage. Default 0s, which never
    /// does.
    pub no_progress_for: Option<Span>,
    /// Fails the link ahead of its deadline once one cause has stood for this long. Default: never.
    pub fail_on_cause: Option<Span>,
    /// Recover (the default) reports the failure and goes on if the link is ready later. Stop (the default of a
    /// precondition) needs a retry or a new run. Continue records the failure and starts the next link.
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Rerun {
    OnChange,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Recover,
    Stop,
    Continue,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DiagnosticsSettings {
    /// How many of the most recently seen events to keep. Default 30.
    #[schemars(range(min = 0, max = limits::DIAGNOSTIC_EVENTS))]
    pub max_events: Option<i32>,
    /// How many of a failing container's last log lines to keep. Default 20; 0 keeps nothing that a container
    /// wrote. A stored gate takes logs from other namespaces only if this is set.
    #[schemars(range(min = 0, max = limits::DIAGNOSTIC_LOG_LINES))]
    pub log_lines: Option<i32>,
    /// Namespaces to take pods and events from, beside those of the link's targets.
    #[schemars(length(max = limits::DIAGNOSTIC_NAMESPACES), inner(length(max = limits::LABEL_CHARS)))]
    pub namespaces: Option<Vec<String>>,
}

/// A target's position in the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetIndex {
    pub link: usize,
    pub target: usize,
}

impl TargetIndex {
    /// `spec.links[0].waitFor[1]`.
    pub fn path(self) -> String {
        format!("spec.links[{}].waitFor[{}]", self.link, self.target)
    }
}

impl Spec {
    pub fn target(&self, index: TargetIndex) -> &Target {
        &self.links[index.link].wait_for[index.target]
    }

    pub fn targets_of(&self, link: usize) -> impl Iterator<Item = TargetIndex> + use<> {
        (0..self.links[link].wait_for.len()).map(move |target| TargetIndex { link, target })
    }

    pub fn targets(&self) -> impl Iterator<Item = (TargetIndex, &Target)> {
        (0..self.links.len()).flat_map(|link| self.targets_of(link)).map(|index| (index, self.target(index)))
    }

    pub fn budget_of(&self, link: &Link) -> SignedDuration {
        let default = if link.member_budget.is_some() { DEFAULT_OUTER_BUDGET } else { DEFAULT_BUDGET };
        link.budget.as_ref().or(self.budget.as_ref()).and_then(Span::get).unwrap_or(default)
    }

    pub fn is_precondition(&self, link: &Link) -> bool {
        self.budget_of(link).is_zero()
    }

    /// Whether a new version of one of the link's targets starts a new run.
    pub fn follows(&self, link: &Link) -> bool {
        self.rerun != Some(Rerun::Never) && !self.is_precondition(link) && link.wait_for.iter().any(Target::has_version)
    }

    /// Whether only a new run can tell what a deploy has done to the link's targets.
    pub fn reruns_on_every_deploy(&self, link: &Link) -> bool {
        self.rerun != Some(Rerun::Never)
            && !self.is_precondition(link)
            && link.wait_for.iter().any(Target::is_set_of_pods_or_jobs)
    }

    pub fn on_failure_of(&self, link: &Link) -> OnFailure {
        link.on_failure.unwrap_or(if self.is_precondition(link) { OnFailure::Stop } else { OnFailure::Recover })
    }

    /// The worst case: every link using its whole budget.
    pub fn total_budget(&self) -> SignedDuration {
        self.links.iter().map(|link| self.budget_of(link)).sum()
    }

    /// Identifies what a run waits for. It is in stored gates' status, so its input must never change: a different
    /// digest for the same spec would restart every run on upgrade.
    pub fn digest(&self) -> String {
        let links: Vec<_> =
            self.links.iter().map(|link| json!({"name": link.name, "waitFor": link.wait_for})).collect();
        let mut identity = json!({"links": links, "revision": self.revision.as_deref().unwrap_or_default()});
        identity.sort_all_objects();
        format!("sha256:{}", base16ct::lower::encode_string(&Sha256::digest(identity.to_string())))
    }
}

impl Link {
    pub fn needs_cluster(&self) -> bool {
        self.wait_for.iter().any(Target::needs_cluster)
    }

    pub fn stable_for(&self) -> SignedDuration {
        self.stable_for.as_ref().and_then(Span::get).unwrap_or_default()
    }

    pub fn fail_after(&self) -> SignedDuration {
        self.fail_after.as_ref().and_then(Span::get).unwrap_or(DEFAULT_FAIL_AFTER)
    }

    pub fn member_budget(&self) -> Option<SignedDuration> {
        self.member_budget.as_ref().and_then(Span::get)
    }

    pub fn fail_on_cause(&self) -> Option<SignedDuration> {
        self.fail_on_cause.as_ref().and_then(Span::get)
    }

    pub fn no_progress_for(&self) -> Option<SignedDuration> {
        self.no_progress_for.as_ref().and_then(Span::get).filter(|limit| !limit.is_zero())
    }
}

impl DiagnosticsSettings {
    pub fn max_events(&self) -> usize {
        self.max_events.and_then(|count| count.try_into().ok()).unwrap_or(30)
    }

    pub fn log_lines(&self) -> usize {
        self.log_lines.and_then(|count| count.try_into().ok()).unwrap_or(20)
    }
}
