//! `installgate wait`: blocks on a gate that the operator runs, or hands anything else to `run`.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Connection, Error, Exit,
    exit::unless_signalled,
    flags,
    follow::{Timeouts, WaitState, follow},
    manifest,
    output::{self, Format},
    progress::ProgressView,
    remote::RemoteGate,
    render::{self, Detail},
    reports::Reports,
    run::{self, Common, Goal, Inputs},
};
use crate::{
    api::{self, Gate, LinkPhase, Phase},
    engine,
    observe::Probing,
    projects::rules::is_revision,
    sandbox::Sandbox,
};

const KUBECTL_TIMEOUT: Duration = Duration::from_secs(30);
const APPEAR_WITHIN: Duration = Duration::from_secs(10);

const EXAMPLES: &str = "\
A gate is run by the operator. Anything else is waited for here, as by `run`.

Examples:
  installgate wait storage -n storage
  installgate wait storage --revision \"$VERSION\" --timeout 45m
  installgate wait storage --link controller
  installgate wait deploy/web --for=condition=Available --timeout=5m
  installgate wait pods -l app=web --for=delete
  installgate wait -f manifests/";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_args = in_own_words)]
pub struct Args {
    /// For a gate: return as soon as this link has passed or failed
    #[arg(long, value_name = "NAME")]
    link: Option<String>,
    /// How long a gate that is missing or deleted has to appear [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    appear_within: Option<Duration>,
    #[command(flatten)]
    common: Common,
}

/// Some of `run`'s arguments mean more here.
fn in_own_words(argument: clap::Arg) -> clap::Arg {
    let help = match argument.get_id().as_str() {
        "names" => "A gate's name, or objects as kubectl names them: deploy/web, or a type with its names, -l or --all",
        "files" => "Wait for the objects in a file, a directory and those within it, or - for standard input",
        "revision" => {
            "For a gate, the spec.revision or source revision that its result must be for. Otherwise as in `run`"
        }
        "timeout" => {
            "Give up after this long; 0 looks once [default: for a gate, as its budgets allow; with --for, 30s; else 5m]"
        }
        _ => return argument,
    };
    argument.help(help)
}

pub fn run(args: &Args, flags: &Connection) -> Result<Exit, Error> {
    let (mut common, mut connection) = (args.common.clone(), flags.clone());
    common.words.is_recursive.get_or_insert(true);
    let inputs = Inputs::read(&common.words)?;
    if let Some((name, namespace)) = stored_gate(&common, &inputs) {
        let timings = &common.timings;
        if !timings.has_none_but_budget()
            || (timings.budget.is_some() && !timings.is_timeout)
            || common.log_lines.is_some()
        {
            return Err(Error::BadInput(
                "a gate has its own timings and logLines: only --timeout bounds the wait".into(),
            ));
        }
        // It would match any gate that has no revision.
        if common.words.links[0].revision.as_ref().is_some_and(|it| it.trim().is_empty()) {
            return Err(Error::BadInput(run::EMPTY_REVISION.into()));
        }
        flags.check_namespace(namespace.as_deref())?;
        if let Some(namespace) = namespace {
            connection.namespaces = vec![namespace];
        }
        return wait_for_gate(args, &name, &connection);
    }
    if args.link.is_some() || args.appear_within.is_some() {
        return Err(Error::BadInput("--link and --appear-within are for a gate".into()));
    }
    if common.words.links.iter().any(|link| !link.goals.is_empty()) && common.timings.of_link(0).member_budget.is_none()
    {
        common.timings.budget.get_or_insert(KUBECTL_TIMEOUT);
    }
    run::wait_for_objects(&common, inputs, &connection)
}

/// The name, and the namespace that its file gives, if what is waited for is that one gate passes.
fn stored_gate(common: &Common, inputs: &Inputs) -> Option<(String, Option<String>)> {
    let mut words = common.words.clone();
    words.links[0].revision = None;
    let means_ready = |goal: &Goal| matches!(goal, Goal::Condition(it) if ["ready", "ready=true"].contains(&it.to_lowercase().as_str()));
    words.links[0].goals.retain(|goal| !means_ready(goal));
    match (words.bare_targets()?, &inputs.documents().collect::<Vec<_>>()[..]) {
        ([_], [document]) if manifest::is_gate(&document.value) => {
            let namespace = document.value["metadata"]["namespace"].as_str().filter(|it| api::is_namespace(it));
            Some((flags::gate_name(manifest::name_of(&document.value)).ok()?, namespace.map(str::to_owned)))
        }
        _ => Some((words.gate_name()?, None)),
    }
}

fn wait_for_gate(
    Args { link, appear_within, common }: &Args,
    name: &str,
    connection: &Connection,
) -> Result<Exit, Error> {
    let (reports, mut last_seen) = (Reports::open(&common.reports)?, None);
    let result = super::block_on(async {
        let (timeout, revision) = (common.timings.budget, common.words.links[0].revision.as_deref());
        let remote = unless_signalled(RemoteGate::open(connection, name, timeout)).await?;
        let timeouts = Timeouts { timeout, appear_within: appear_within.unwrap_or(APPEAR_WITHIN) };
        let mut wanted = Wanted { link: link.as_deref(), revision, has_seen_revision: false };
        let mut progress = ProgressView::new(common.output, Detail::of(common.verbose));
        let observers = engine::local_observers(&remote.api, Sandbox::default(), &remote.namespace, Probing::nothing());
        let following = follow(&remote, timeouts, Some(&mut progress), Some(&observers), |gate| wanted.judge(gate));
        let result = unless_signalled(following).await;
        last_seen = progress.gate().cloned();
        progress.finish();
        let (exit, gate) = result?;
        match (common.output, link) {
            (format @ (Format::Json | Format::Yaml), _) => output::print_data(format, &to_json(&gate))?,
            (Format::Text, Some(link)) if exit == Exit::Success => {
                output::print(&format!("Link {link} has passed.\n"))?;
            }
            _ => {}
        }
        Ok(exit)
    });
    reports.write(last_seen.as_ref(), &result);
    result
}

struct Wanted<'a> {
    link: Option<&'a str>,
    revision: Option<&'a str>,
    has_seen_revision: bool,
}

impl Wanted<'_> {
    fn judge(&mut self, gate: &Gate) -> Result<WaitState, Error> {
        let status = &gate.status;
        if let Some(wanted) = self.revision {
            let spec = gate.spec.as_deref().ok();
            let own = spec.map_or(&status.revision, |spec| &spec.revision).as_deref();
            let source = spec.and_then(|spec| spec.source_revision.as_ref()).or(status.latest_source_revision());
            let is_wanted = own == Some(wanted) || source.is_some_and(|it| is_revision(it, wanted));
            let revision = own.or(source.map(String::as_str)).unwrap_or("");
            if !is_wanted && self.has_seen_revision {
                return Err(Error::Failed(format!(
                    "revision {wanted:?} was replaced by {revision:?} before a verdict"
                )));
            } else if !is_wanted {
                return Ok(WaitState::NotYet(format!("its revision is {revision:?}, not {wanted:?}")));
            }
            self.has_seen_revision = true;
        }
        if let Some(why) = render::staleness(gate) {
            return Ok(WaitState::NotYet(why));
        }
        let link = self.link.filter(|_| status.phase != Some(Phase::Invalid)).map(|name| {
            status.links.iter().find(|link| link.name == name).ok_or_else(|| {
                let names: Vec<_> = status.links.iter().map(|link| link.name.as_str()).collect();
                Error::BadInput(format!("the gate has no link {name:?}: its links are {}", names.join(", ")))
            })
        });
        Ok(match (link.transpose()?.map(|link| &link.phase), &status.phase) {
            _ if status.recheck.is_some() && status.has_result() => WaitState::Running,
            (Some(LinkPhase::Passed), _) | (None, Some(Phase::Passed)) => WaitState::Done(Exit::Success),
            (Some(LinkPhase::Failed), _) | (_, Some(Phase::Failed | Phase::Invalid)) => WaitState::Done(Exit::Failure),
            _ => WaitState::Running,
        })
    }
}

/// The very state that gave the answer. Reading the gate again could give a later one.
fn to_json(gate: &Gate) -> Value {
    let Gate { name, namespace, uid, generation, resource_version, .. } = gate;
    let metadata = json!({
        "name": name, "namespace": namespace, "uid": uid, "generation": generation, "resourceVersion": resource_version,
    });
    let (spec, status) = (gate.spec.as_ref().ok(), &gate.status);
    json!({"apiVersion": api::API_VERSION, "kind": api::KIND, "metadata": metadata, "spec": spec, "status": status})
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{render::fixtures, *};

    fn judge(link: Option<&str>, revision: Option<&str>, gate: &Gate) -> Result<WaitState, Exit> {
        Wanted { link, revision, has_seen_revision: false }.judge(gate).map_err(|error| error.exit())
    }

    #[test]
    fn only_a_current_verdict_counts() {
        for (gate, exit) in [(fixtures::passed(), Exit::Success), (fixtures::failed(), Exit::Failure)] {
            assert_eq!(judge(None, Some("1.7.0"), &gate), Ok(WaitState::Done(exit)));
            assert!(matches!(judge(None, Some("1.8.0"), &gate), Ok(WaitState::NotYet(_))));
            let edited = Gate { generation: gate.generation + 1, ..gate.clone() };
            let retried = Gate { retry: Some("again".into()), ..gate.clone() };
            for (link, gate) in [(None, &edited), (None, &retried), (Some("release"), &edited)] {
                assert!(matches!(judge(link, None, gate), Ok(WaitState::NotYet(_))));
            }
        }
    }

    #[test]
    fn a_link_answers_for_itself_unless_it_cannot_start() {
        let (waiting, failed) = (fixtures::waiting(), fixtures::failed());
        assert_eq!(judge(Some("release"), None, &failed), Ok(WaitState::Done(Exit::Success)));
        assert_eq!(judge(Some("controller"), None, &waiting), Ok(WaitState::Running));
        assert_eq!(judge(Some("satellites"), None, &failed), Ok(WaitState::Done(Exit::Failure)));
        assert_eq!(judge(Some("typo"), None, &waiting), Err(Exit::BadInput));

        let mut continued = fixtures::passed();
        Arc::make_mut(&mut continued.status).links[1].phase = LinkPhase::Failed;
        assert_eq!(judge(Some("controller"), None, &continued), Ok(WaitState::Done(Exit::Failure)));
    }

    #[test]
    fn a_revision_that_is_replaced_ends_the_wait() {
        let mut goal = Wanted { link: None, revision: Some("1.7.0"), has_seen_revision: false };
        assert_eq!(goal.judge(&fixtures::waiting()).unwrap(), WaitState::Running);
        let mut next = fixtures::passed();
        Arc::make_mut(next.spec.as_mut().unwrap()).revision = Some("1.8.0".into());
        assert_eq!(goal.judge(&next).unwrap_err().exit(), Exit::Failure);
    }
}
