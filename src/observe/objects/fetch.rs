//! Lists one target's objects, and judges them.

use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use super::Scope;
use crate::{
    api::{self, Gate, State, Target, limits},
    chain::SETTLE,
    cluster::{ApiError, Filter, ListVersion, Query, ReadError, Reader, Resolution, Resource},
    concurrency::Charge,
    evaluate::{
        Members, VersionRange,
        install::{JobEvents, Roster},
    },
    graph::{Relation, Subset, is_excepted},
    health::{Facts, Hold, Judgement, Membership, StatusSchema, Tracking, Verdict, Why},
    object::{ObjectKey, RawObject},
    observe::{Currency, GateContext, Observers, compare_versions},
    sandbox::Owner,
};

const SELECTED_BYTES: usize = 96;

pub enum Fetched {
    Listed(Box<Listed>),
    /// Any resolution but `Served`.
    Unserved(Resolution),
}

pub struct Listed {
    pub query: Query,
    /// `None` if no watch can start from it.
    pub version: Option<ListVersion>,
    pub members: Members,
    pub versions: VersionRange,
    /// For the memory that the members of a set take.
    pub charge: Option<Charge>,
    /// The object itself, for a named Job.
    pub job: Option<Arc<RawObject>>,
    /// Read if Jobs are gone.
    pub job_events: Option<JobEvents>,
    /// The objects that were listed, before `where` is applied.
    count: usize,
}

pub struct Fetcher<'a> {
    pub reader: &'a Reader,
    pub shared: &'a Arc<Observers>,
    pub gate: &'a GateContext,
    pub target: &'a Target,
    pub tracking: Tracking,
    /// The link stores the versions of these objects.
    pub has_versions: bool,
    pub(super) scope: Option<&'a Scope>,
    /// For the members that a new list will replace.
    pub charge: Option<&'a Charge>,
}

impl<'a> Fetcher<'a> {
    /// To judge objects that were read for another purpose.
    pub fn for_judging(
        reader: &'a Reader,
        shared: &'a Arc<Observers>,
        gate: &'a GateContext,
        target: &'a Target,
    ) -> Self {
        Self {
            reader,
            shared,
            gate,
            target,
            tracking: Tracking::default(),
            has_versions: false,
            scope: None,
            charge: None,
        }
    }

    /// A consistent read.
    pub async fn fetch(&self) -> Result<Fetched, ReadError> {
        let mut fetched = self.fetch_once().await;
        let is_doubtful = |error: &ReadError| match error {
            // The resource has gone since it was discovered, or the list expired between two pages.
            ReadError::Api(error) => matches!(error.code(), Some(404 | 410)),
            // The server may have finished starting only just after it refused.
            ReadError::Forbidden(_) => true,
        };
        if fetched.as_ref().is_err_and(is_doubtful) {
            fetched = self.fetch_once().await;
        }
        fetched
    }

    /// One membership for each object, in order.
    pub async fn judge(
        &self,
        resource: &Arc<Resource>,
        objects: &[Arc<RawObject>],
    ) -> Result<Vec<Membership>, ApiError> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        // An object's version needs no verdict on it as a member.
        let scope = self.scope.filter(|scope| !scope.is_for_versions || scope.edge.relation == Relation::RecordedIn);
        let edge = scope.map(|scope| &scope.edge);
        let is_member = edge.is_some_and(|edge| edge.relation.leads_to_members());
        let lacks_status =
            matches!(self.target.state(), State::Ready | State::Serving) && objects.iter().any(|it| !it.has_status);
        let schema = if lacks_status {
            self.reader.status_schema(resource, is_member).await?
        } else {
            StatusSchema::unknown(resource.has_status_subresource)
        };
        let GateContext { gate, spec, status } = self.gate;
        let revision = spec.revision.clone().unwrap_or_default();
        // Objects' times are by the cluster's clock, and the end of a hold must be by this machine's.
        let clock_lead = self.reader.clock_lead();
        let mut facts = Facts {
            kind_has_status: schema.exists,
            has_readable_status: schema.is_readable,
            revision,
            captured: status.captured.clone(),
            argo_cd_application: gate.argo_cd_application().map(str::to_owned),
            now: Timestamp::now() - clock_lead,
            tracking: self.tracking,
            relation: edge.map(|edge| edge.relation.clone()),
            subset: edge
                .map(|edge| &edge.to.subset)
                .filter(|it| matches!(it, Subset::Owned { .. } | Subset::DefaultClass))
                .cloned(),
        };
        let owner = Owner { tenant: &gate.namespace, gate: &gate.uid };
        let mut memberships = self.shared.sandbox.judge(owner, self.target, &facts, objects).await;
        let has_no_rule = |it: &Membership| matches!(it, Membership::Member(judgement) if judgement.why == Why::NoRule);
        // Only now is the schema worth a request.
        if !lacks_status && is_member && memberships.iter().any(has_no_rule) {
            facts.has_readable_status = self.reader.status_schema(resource, true).await?.is_readable;
            memberships = self.shared.sandbox.judge(owner, self.target, &facts, objects).await;
        }
        if memberships.len() != objects.len() {
            return Err(ApiError::Malformed("an object was not judged".into()));
        }
        for hold in memberships.iter_mut().filter_map(Membership::hold_mut) {
            hold.until = hold.until.checked_add(clock_lead).unwrap_or(Timestamp::MAX);
        }
        if let Some(roster) = self.roster() {
            memberships = objects.iter().zip(memberships).map(|(object, it)| roster.admit(object, it)).collect();
        }
        let is_gate = (resource.group(), resource.kind.as_str()) == (api::GROUP, api::KIND);
        for (object, membership) in objects.iter().zip(&mut memberships) {
            // A gate that waits for a set of gates does not wait for itself.
            let is_itself = is_gate && object.key == ObjectKey::new(&gate.namespace, &gate.name);
            if is_itself || (is_member && is_excepted(self.target, &resource.kind, object.key.name())) {
                *membership = Membership::Excluded;
            }
        }
        if is_gate && !gate.is_stored() && self.target.state() == State::Ready {
            let checks = objects.iter().zip(&mut memberships).map(|(object, it)| self.doubt_result(object, it));
            join_all(checks).await;
        }
        Ok(memberships)
    }

    /// A command may start right after a deploy, before the operator has withdrawn a gate's result.
    async fn doubt_result(&self, gate: &RawObject, membership: &mut Membership) {
        let Membership::Member(judgement @ Judgement { verdict: Verdict::Ready, .. }) = membership else { return };
        let Some(gate) = serde_json::from_str::<Gate>(gate.json()).ok().filter(|it| it.status.has_result()) else {
            return;
        };
        let currency = Box::pin(compare_versions(self.shared, &gate)).await;
        if let Some(objection) = currency.objection() {
            let why = if matches!(currency, Currency::Unread(_)) { Why::Unreadable } else { Why::Unhealthy };
            // Polled, since the gate need not change when its versions can be read again.
            *judgement = Judgement { why, depends_on_time: true, ..Judgement::new(Verdict::Progressing, &objection) };
        } else if currency == Currency::Unknown {
            let (until, message) = (Timestamp::now() + SETTLE, Currency::NOT_COMPARED.to_owned());
            let hold = Hold { until, length: SETTLE, follows_crash: false, message, pod: None };
            judgement.details.get_or_insert_default().hold = Some(hold);
        }
    }

    fn roster(&self) -> Option<&Roster> {
        self.scope?.roster.as_ref()
    }

    async fn fetch_once(&self) -> Result<Fetched, ReadError> {
        if self.scope.is_some_and(|scope| scope.edge.relation == Relation::RecordedIn) {
            return self.list(Resource::release_records(&self.target.kind)).await.map(Fetched::Listed);
        }
        let wants_absence = self.target.state() == State::Absent;
        let resource = match self.reader.resolve(&self.target.api_version, &self.target.kind).await? {
            Resolution::Served(resource) => resource,
            Resolution::OtherVersion(resource) if wants_absence || self.scope.is_some() => resource,
            other => return self.reader.authorize_principal().await.map(|()| Fetched::Unserved(other)),
        };
        let listed = self.list(resource.clone()).await?;
        if wants_absence && listed.count == 0 {
            for other in self.reader.discovery().other_versions(&resource).await? {
                let elsewhere = self.list(other).await?;
                if elsewhere.members.count() > 0 {
                    return Ok(Fetched::Listed(elsewhere));
                }
            }
        }
        Ok(Fetched::Listed(listed))
    }

    async fn list(&self, resource: Arc<Resource>) -> Result<Box<Listed>, ReadError> {
        let names = self.scope.and_then(|scope| scope.edge.to.subset.names());
        let filter = match (&self.target.name, &self.target.selector) {
            _ if let Some(names) = names => match names.first() {
                Some(only) if names.len() == 1 => Filter::Name(only.clone()),
                _ => Filter::Names(names),
            },
            _ if let Some(Subset::About { kind, name }) = self.scope.map(|scope| &scope.edge.to.subset) => {
                Filter::Fields(vec![("involvedObject.kind", kind.clone()), ("involvedObject.name", name.clone())])
            }
            (Some(name), _) => Filter::Name(name.clone()),
            (None, Some(selector)) => Filter::Labels(selector.as_ref().clone()),
            (None, None) => Filter::All,
        };
        let query = Query::new(resource, self.target.namespace_or(&self.gate.gate.namespace), filter);
        let is_many = self.target.is_set() || self.target.all_namespaces == Some(true);
        let new_charge = || self.shared.member_budget.account(&self.gate.gate.namespace).charge();
        let charge = is_many.then(|| self.charge.map_or_else(new_charge, Charge::replacement));
        let mut listed = Box::new(Listed {
            query,
            version: None,
            members: Members::new(self.target.quorum()).with_versions(self.has_versions),
            versions: VersionRange::ANY,
            charge,
            job: None,
            job_events: None,
            count: 0,
        });
        if let Err(error) = self.read_pages(&mut listed).await {
            return Err(self.reader.explain(&listed.query, error).await);
        }
        let jobs = self.scope.filter(|it| (it.is_for_versions || it.roster.is_some()) && it.edge.is_to_jobs());
        if let (Some(names), Some(namespace)) = (jobs.and_then(|it| it.edge.to.subset.names()), &listed.query.namespace)
        {
            let is_missing = |name: &&String| listed.members.verdict_of(&ObjectKey::new(namespace, name)).is_none();
            let missing: Vec<_> = names.iter().filter(is_missing).cloned().collect();
            if !missing.is_empty() {
                listed.job_events = Some(Box::pin(self.job_events(namespace, missing)).await?);
            }
        }
        let may_rest_on_last_run =
            self.gate.status.trigger.is_some() && self.target.is_set_of_jobs() && self.scope.is_none();
        if let Some(namespace) =
            listed.query.namespace.as_ref().filter(|_| may_rest_on_last_run && listed.members.count() == 0)
        {
            listed.job_events = Some(Box::pin(self.job_events(namespace, Vec::new())).await?);
        }
        Ok(listed)
    }

    /// A refusal is no error, since what was seen of the Jobs may be enough.
    async fn job_events(&self, namespace: &str, jobs: Vec<String>) -> Result<JobEvents, ReadError> {
        let mut fields = vec![("involvedObject.kind", "Job".to_owned())];
        if let [only] = &jobs[..] {
            fields.push(("involvedObject.name", only.clone()));
        }
        let query = Query::new(Resource::of::<Event>(), Some(namespace), Filter::Fields(fields));
        let mut events = JobEvents::of(jobs);
        let read = async {
            let mut pages = self.reader.list(&query).await?;
            while let Some(page) = pages.next().await? {
                page.objects.iter().filter_map(|event| event.decode().ok()).for_each(|event| events.add(&event));
            }
            Ok(())
        };
        if let Err(error) = read.await {
            match self.reader.explain(&query, error).await {
                ReadError::Forbidden(_) => events.are_forbidden = true,
                error @ ReadError::Api(_) => return Err(error),
            }
        }
        Ok(events)
    }

    async fn read_pages(&self, listed: &mut Listed) -> Result<(), ReadError> {
        let mut pages = self.reader.list(&listed.query).await?;
        while let Some(mut page) = pages.next().await? {
            let objects = &mut page.objects;
            listed.count += objects.len();
            let changes = objects.iter().filter_map(|object| object.resource_version.parse().ok());
            listed.versions.from = changes.fold(listed.versions.from, u64::max);
            if self.scope.is_none() && self.target.is_named_job() {
                listed.job = objects.pop().or(listed.job.take());
            }
            for (object, membership) in objects.iter().zip(self.judge(&listed.query.resource, objects).await?) {
                listed.members.put(object, membership);
            }
            charge_or_summarize(&mut listed.members, pages.selected(), listed.charge.as_mut());
            if listed.members.is_summary() {
                pages.forgo_version();
            }
            if listed.members.count() > limits::SET_MEMBERS {
                // The rest is unread, so no watch may build on it.
                return Ok(());
            }
        }
        listed.version = pages.into_version();
        if let Some(until) = listed.version.as_ref().map(ListVersion::resource_version) {
            // A deletion leaves no version behind, and may be what made these ready.
            let counts_on_deletions =
                self.scope.is_none() && (self.target.is_set() || self.target.state() == State::Absent);
            let from = if counts_on_deletions { until } else { listed.versions.from.min(until) };
            listed.versions = VersionRange { from, until };
        }
        Ok(())
    }
}

/// Charges for the members, and for the names of all that their labels select, which their watch keeps.
pub fn charge_or_summarize(members: &mut Members, selected: usize, charge: Option<&mut Charge>) {
    if let Some(charge) = charge
        && !charge.try_resize(members.size() + selected * SELECTED_BYTES)
    {
        members.summarize();
        charge.try_resize(0);
    }
}
