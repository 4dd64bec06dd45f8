//! `installgate wait`: blocks on a gate that the operator runs.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Connection, Error, Exit,
    exit::unless_signalled,
    flags,
    follow::{Timeouts, WaitState, follow},
    output::{self, Format},
    progress::ProgressView,
    remote::RemoteGate,
    render,
    reports::{ReportFiles, Reports},
};
use crate::{
    api::{self, Gate, LinkPhase, Phase},
    engine,
    observe::Probing,
    projects::rules::is_revision,
    sandbox::Sandbox,
};

const EXAMPLES: &str = "\
Examples:
  installgate wait storage -n storage
  installgate wait storage --revision \"$VERSION\" --timeout 45m
  installgate wait storage --link controller";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The gate's name
    #[arg(value_parser = flags::gate_name)]
    name: String,
    /// Return as soon as this link has passed or failed
    #[arg(long, value_name = "NAME")]
    link: Option<String>,
    /// Accept only a result for this spec.revision or source revision
    #[arg(long)]
    revision: Option<String>,
    /// Give up after this long; 0 looks once [default: as long as the gate's budgets allow]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    timeout: Option<Duration>,
    /// How long a gate that is missing or deleted has to appear
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "10s")]
    appear_within: Duration,
    /// With json, the gate is printed once it has answered, and progress goes to standard error
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    reports: ReportFiles,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    let (reports, mut last_seen) = (Reports::open(&args.reports)?, None);
    let result = super::block_on(async {
        let remote = unless_signalled(RemoteGate::open(connection, &args.name, args.timeout)).await?;
        let timeouts = Timeouts { timeout: args.timeout, appear_within: args.appear_within };
        let mut goal =
            Goal { link: args.link.as_deref(), revision: args.revision.as_deref(), has_seen_revision: false };
        let mut progress = ProgressView::new(args.output).saying_age();
        let sandbox = Sandbox::new(None).map_err(|error| Error::Failed(error.to_string()))?;
        let observers = engine::local_observers(&remote.api, sandbox, &remote.namespace, Probing::nothing());
        let following = follow(&remote, timeouts, Some(&mut progress), Some(&observers), |gate| goal.judge(gate));
        let result = unless_signalled(following).await;
        last_seen = progress.gate().cloned();
        progress.finish();
        let (exit, gate) = result?;
        match (args.output, &args.link) {
            (Format::Json, _) => output::print_json(&to_json(&gate))?,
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

struct Goal<'a> {
    link: Option<&'a str>,
    revision: Option<&'a str>,
    has_seen_revision: bool,
}

impl Goal<'_> {
    fn judge(&mut self, gate: &Gate) -> Result<WaitState, Error> {
        let status = &gate.status;
        if let Some(wanted) = self.revision {
            let spec = gate.spec.as_deref().ok();
            let own = spec.map_or(&status.revision, |spec| &spec.revision).as_deref();
            let source = spec.and_then(|spec| spec.source_revision.as_ref()).or(status.latest_source_revision());
            let is_wanted = own.unwrap_or("") == wanted || source.is_some_and(|it| is_revision(it, wanted));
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
        Goal { link, revision, has_seen_revision: false }.judge(gate).map_err(|error| error.exit())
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
        let mut goal = Goal { link: None, revision: Some("1.7.0"), has_seen_revision: false };
        assert_eq!(goal.judge(&fixtures::waiting()).unwrap(), WaitState::Running);
        let mut next = fixtures::passed();
        Arc::make_mut(next.spec.as_mut().unwrap()).revision = Some("1.8.0".into());
        assert_eq!(goal.judge(&next).unwrap_err().exit(), Exit::Failure);
    }
}
