//! The arguments that say what to look at, which `run`, `wait` and `why` share.

use std::time::Duration;

use super::{
    Draft,
    build::Request,
    connect,
    file::Inputs,
    helm_variables,
    timings::Timings,
    words::{Word, Words},
};
use crate::{
    api::Problem,
    cli::{Connection, Error, exit::unless_signalled, manifest::pitfalls, output},
    cluster::Api,
    sandbox::{Owner, Sandbox},
    text,
};

pub struct Source<'a> {
    pub name: Option<&'a str>,
    pub words: &'a Words,
    pub timings: &'a Timings,
    pub connect_within: Option<Duration>,
    /// As for `kubectl wait`: a gate in a file is an object like any other, and one that is deleted may be replaced.
    pub is_kubectl_wait: bool,
}

pub struct Drafted {
    pub draft: Draft,
    /// To the cluster that its targets are in.
    pub connection: Connection,
    /// Set if the names of types had to be looked up.
    pub api: Option<Api>,
}

impl Source<'_> {
    /// `None` if a file has problems, which have then been printed. A mistake in the input is reported even where there
    /// is no cluster.
    pub async fn draft(&self, inputs: Inputs, flags: &Connection, sandbox: &Sandbox) -> Result<Option<Drafted>, Error> {
        let mut drafted = if inputs.has_gate() && !self.is_kubectl_wait {
            self.check_only_files()?;
            let Some(draft) = inputs.draft(self.name, flags, sandbox).await? else { return Ok(None) };
            Drafted { connection: helm_variables::connection_for(&draft.spec, flags)?, draft, api: None }
        } else {
            let request = Request::read(self, inputs)?;
            let connection = helm_variables::connection_for(&request.spec, flags)?;
            if request.spec.targets().any(|(index, target)| index.link == 0 && target.helm_release.is_some()) {
                sandbox.expect_release();
            }
            let api = if request.needs_cluster() { Some(self.connect(&connection).await?) } else { None };
            let draft = unless_signalled(request.into_draft(api.as_ref())).await?;
            let mut warnings = pitfalls::warnings(&draft.spec);
            for mistake in sandbox.mistakes(Owner::COMMAND, &draft.spec).await {
                if mistake.is_fatal {
                    return Err(Error::BadInput(mistake.problem.message));
                }
                warnings.push(mistake.problem);
            }
            warn(warnings);
            Drafted { draft, connection, api }
        };
        helm_variables::apply(&mut drafted.draft, &drafted.connection)?;
        Ok(Some(drafted))
    }

    pub async fn connect(&self, connection: &Connection) -> Result<Api, Error> {
        unless_signalled(connect::within(connection, self.connect_within)).await
    }

    fn check_only_files(&self) -> Result<(), Error> {
        let has_only_files =
            self.words.bare_targets().is_some_and(|all| all.iter().all(|it| matches!(it, Word::File(_))));
        if has_only_files && self.timings.budget.is_none() && self.timings.has_none_but_budget() {
            return Ok(());
        }
        let advice = "write those in the gate, or give --manifests to wait for the file's objects";
        Err(Error::BadInput(format!("a gate in a file cannot be used with other targets, timings or Helm: {advice}")))
    }
}

/// For a gate that has no file, and so no lines.
pub fn warn(problems: impl IntoIterator<Item = Problem>) {
    for problem in problems {
        output::eprint(&format!("warning: {}\n", text::line(&problem.message, 2048)));
    }
}
