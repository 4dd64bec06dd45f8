//! Applies a target's checks to one object, in their order.

use std::{cell::OnceCell, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Facts, Judgement, Membership, cel, gate, lua, standard};
use crate::{
    api::{ConditionCheck, State, Subject, Target, limits},
    graph::Relation,
    projects::{
        self, kubernetes,
        rules::{self, Arrival},
    },
    readiness::{Fields, Finding, Object, Verdict, Why},
    text,
};

/// The most that a capture may take of the status, where JSON spells a control character in six bytes.
const ENCODED_CAPTURE_BYTES: usize = 2 * limits::CAPTURE_BYTES;
/// How much of an expression a message quotes.
const QUOTED_BYTES: usize = 160;

/// Everything that decides a verdict, beside the object.
#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub target: &'a Target,
    /// The health directory's script for the kind. Only for a target that `uses_kind_rule`.
    pub kind_script: Option<&'a str>,
    pub facts: &'a Facts,
}

/// Whether the target leaves the verdict to the rule for its kind.
pub fn uses_kind_rule(target: &Target) -> bool {
    matches!(target.state(), State::Ready | State::Serving) && !target.has_own_check()
}

impl Check<'_> {
    /// Whether judging runs a user's code, which nothing in this module bounds.
    pub fn runs_code(&self) -> bool {
        self.script().is_some() || self.target.expressions().next().is_some()
    }

    /// `starting` is told the field of each expression, just before it runs.
    pub fn judge(self, object: &Value, starting: &dyn Fn(&str)) -> Membership {
        let mut object = Object::new(object, self.facts.now);
        if self.facts.subset.as_ref().is_some_and(|subset| !projects::is_selected(subset, object.json)) {
            return Membership::Excluded;
        }
        if let Some(membership) = self.facts.relation.as_ref().and_then(|it| self.judge_by_relation(it, object)) {
            return membership;
        }
        if self.target.ignore_generation == Some(true) {
            object.generation = None;
        }
        let variables = cel::Variables::new(object.json, self.facts);
        Evaluation { check: self, object, starting, variables, script: OnceCell::new() }.membership()
    }

    /// For an object that does not decode, of which only the type and metadata are known. It blocks the target,
    /// unless those are enough for `where` to leave it out.
    pub fn judge_undecodable(self, head: &Value, error: &str, starting: &dyn Fn(&str)) -> Membership {
        if let Some(filter) = self.target.filter.as_deref() {
            starting("where");
            if cel::reads_only_metadata(filter) && cel::Variables::new(head, self.facts).boolean(filter) == Ok(false) {
                return Membership::Excluded;
            }
        }
        Finding::progressing(format!("cannot decode the object: {error}")).into()
    }

    /// A workload stays Available on its old pods all through a broken rollout, so the condition alone will not do.
    pub(super) fn awaits_rollout(&self, object: &Value) -> bool {
        self.target.has_ready_condition() && kubernetes::wanted_pods(object).is_some()
    }

    /// When its TTL removes it, if it is a Job of a set and has ended.
    pub(super) fn job_expiry(&self, object: &Value) -> Option<Timestamp> {
        let is_of_set = self.target.is_set_of_jobs() && self.facts.relation.is_none();
        let ttl = object.number("spec.ttlSecondsAfterFinished").filter(|_| is_of_set)?;
        let is_end =
            |it: &&Value| ["Complete", "Failed", "FailureTarget"].contains(&it.text("type")) && it["status"] == "True";
        let ended = object.items("status.conditions").iter().rfind(is_end)?.time("lastTransitionTime");
        ended.unwrap_or(self.facts.now).checked_add(SignedDuration::from_secs(ttl)).ok()
    }

    /// `None` unless the target asks for a revision, or the object is a member that inherits one.
    pub(super) fn arrival(&self, object: Object<'_>) -> Option<Arrival> {
        let inherited = self.inherited_revision().filter(|wanted| {
            let sources = projects::applier(object.group_kind()).map(|it| it.sources(object.json, None));
            sources.into_iter().flatten().any(|source| wanted.sources.contains(&source))
        });
        let wanted = self.target.at_revision.as_deref().or(inherited.map(|it| it.revision.as_str()))?;
        Some(rules::revision_fields(object.group_kind())?.arrival(object, wanted))
    }

    /// The Lua that applies, and what messages call it.
    fn script(&self) -> Option<(&'static str, &str)> {
        let own = self.target.lua.as_deref().map(|source| ("lua", source));
        own.or(self.kind_script.map(|source| ("health.lua", source)))
    }
}

struct Evaluation<'a> {
    check: Check<'a>,
    object: Object<'a>,
    starting: &'a dyn Fn(&str),
    variables: cel::Variables<'a>,
    script: OnceCell<lua::ScriptResult>,
}

impl<'a> Evaluation<'a> {
    fn membership(&self) -> Membership {
        let Check { target, kind_script, .. } = self.check;
        let is_left_out = target.is_set()
            && self.check.facts.relation.is_none()
            && uses_kind_rule(target)
            && kind_script.is_none()
            && kubernetes::is_leaving_pod(self.object);
        let finding = match self.test("where", target.filter.as_deref()) {
            Some(Ok(true)) | None if is_left_out && !self.object.is_terminating() => {
                return Membership::Finished { has_failed: self.object.text("status.phase") == "Failed" };
            }
            _ if is_left_out => return Membership::Excluded,
            Some(Ok(false)) => return Membership::Excluded,
            Some(Err(error)) => error,
            Some(Ok(true)) | None => self.finding(),
        };
        let mut judgement = Judgement::from(finding);
        if judgement.verdict == Verdict::Ready {
            match self.captures() {
                Ok(captured) => judgement.captured = captured,
                Err(missing) => judgement = missing.into(),
            }
        }
        if let Some(result) = self.script() {
            judgement.lua_status.clone_from(&result.status);
            judgement.depends_on_time = result.read_clock;
        }
        judgement.depends_on_captures = self.variables.read_captures();
        let details = self.check.details(self.object, judgement.verdict);
        let judgement = judgement.with_details(details);
        let is_member = self.check.facts.relation.as_ref().is_some_and(Relation::leads_to_members);
        let judgement = match target.subject() {
            _ if is_member => self.check.as_member(self.object, judgement),
            Subject::Contents(_) => self.check.with_contents(self.object, judgement),
            _ => judgement,
        };
        Membership::Member(self.check.with_order(self.object.json, judgement))
    }

    fn finding(&self) -> Finding {
        let (target, object) = (self.check.target, self.object);
        match target.state() {
            State::Absent if object.is_terminating() => {
                return standard::terminating(object).with_why(Why::StillPresent);
            }
            State::Absent => return Finding::progressing("still exists").with_why(Why::StillPresent),
            State::Exists => {}
            // That deletes it in the foreground, which must not hide how it ended.
            _ if self.check.job_expiry(object.json).is_some() => {}
            State::Ready | State::Serving | State::Succeeded => {
                if let Some(not_yet_judgeable) = standard::not_yet_judgeable(object) {
                    return not_yet_judgeable;
                }
            }
        }
        if let Some(unmet) = self.expect("require", target.require.as_deref()).filter(|met| !met.is_ready()) {
            return unmet.with_why(Why::RequireUnmet);
        }
        match self.check.arrival(object) {
            Some(Arrival::NotYet(unmet, _)) => unmet,
            Some(Arrival::UnderWay(unmet)) => {
                Some(self.state_or_failure()).filter(|it| !it.is_ready()).unwrap_or(unmet)
            }
            Some(Arrival::Deployed) | None => self.state_or_failure(),
        }
    }

    fn state_or_failure(&self) -> Finding {
        let fail_when = self.check.target.fail_when.as_deref();
        match self.test("failWhen", fail_when) {
            Some(Ok(true)) => Finding::failed(self.explain("failWhen is true", fail_when.unwrap_or_default())),
            Some(Err(error)) => match self.state() {
                state if state.is_ready() => error,
                // While the object is not ready anyway, what it lacks says more than the error.
                state => Finding::new(state.verdict, state.message + "; " + &error.message),
            },
            Some(Ok(false)) | None => self.state(),
        }
    }

    fn state(&self) -> Finding {
        let target = self.check.target;
        if target.state() == State::Exists {
            return Finding::ready("exists");
        }
        let rule = || standard::rule(self.object, self.check.facts.kind_has_status);
        let own = [
            target.condition.as_deref().map(|wanted| self.condition(wanted)),
            self.check.awaits_rollout(self.object.json).then(rule),
            self.expect("cel", target.cel.as_deref()),
            self.script().map(|result| result.finding.clone()),
        ];
        match Finding::worst(own.into_iter().flatten()) {
            None if target.state() == State::Succeeded => kubernetes::to_succeed(self.object, rule()),
            None => rule(),
            Some(own) if own.is_ready() || !target.has_own_check() => own,
            // A failed pod in a set is one that its workload will replace.
            Some(own) if target.is_set() && kubernetes::is_leaving_pod(self.object) => own,
            Some(own) => Some(rule()).filter(|rule| rule.verdict == Verdict::Failed).unwrap_or(own),
        }
    }

    fn condition(&self, wanted: &str) -> Finding {
        let Some(wanted) = ConditionCheck::parse(wanted) else {
            return Finding::progressing(format!("{wanted:?} is not a condition"));
        };
        let conditions = self.object.conditions();
        let seen =
            if gate::is_gate(self.object) { gate::describe(self.object) } else { conditions.describe(wanted.kind) };
        Finding::ready_if(conditions.with(wanted.kind, wanted.status).is_some(), seen)
    }

    fn captures(&self) -> Result<BTreeMap<String, String>, Finding> {
        let capture = |(name, source): (&String, &String)| {
            let field = format!("capture.{name}");
            let value = self.variables(&field).text(source).map_err(|error| error.finding(&field))?;
            let flaw = if value.is_empty() {
                "has no value".to_owned()
            } else if value.len() > limits::CAPTURE_BYTES {
                format!("is too long: {} bytes, and the limit is {}", value.len(), limits::CAPTURE_BYTES)
            } else if Value::from(value.as_str()).to_string().len() > ENCODED_CAPTURE_BYTES + "\"\"".len() {
                format!("is too long: over {ENCODED_CAPTURE_BYTES} bytes once its control characters are escaped")
            } else {
                return Ok((name.clone(), value));
            };
            Err(Finding::progressing(format!("{field} {flaw}")))
        };
        self.check.target.capture.iter().flatten().map(capture).collect()
    }

    fn script(&self) -> Option<&lua::ScriptResult> {
        let (field, source) = self.check.script()?;
        Some(self.script.get_or_init(|| {
            (self.starting)(field);
            lua::run(field, source, self.object.json, self.object.now)
        }))
    }

    /// Ready if the expression is true.
    fn expect(&self, field: &str, source: Option<&str>) -> Option<Finding> {
        Some(match self.test(field, source)? {
            Ok(true) => Finding::ready(format!("{field} is true")),
            Ok(false) => Finding::progressing(self.explain(&format!("{field} is false"), source?)),
            Err(error) => error,
        })
    }

    fn test(&self, field: &str, source: Option<&str>) -> Option<Result<bool, Finding>> {
        source.map(|source| self.variables(field).boolean(source).map_err(|error| error.finding(field)))
    }

    /// `cel is false: status.phase == 'Done' (status.phase is "Running")`.
    fn explain(&self, result: &str, source: &str) -> String {
        let quoted = text::line(&source.split_whitespace().collect::<Vec<_>>().join(" "), QUOTED_BYTES);
        let seen = if gate::is_gate(self.object) {
            gate::describe(self.object)
        } else {
            cel::values_read(source, self.object.json, self.check.facts)
        };
        if seen.is_empty() { format!("{result}: {quoted}") } else { format!("{result}: {quoted} ({seen})") }
    }

    fn variables(&self, field: &str) -> &cel::Variables<'a> {
        (self.starting)(field);
        &self.variables
    }
}
