//! The arguments that say what to look at, which `run` and `why` share.

use std::{path::PathBuf, time::Duration};

use super::{
    Draft,
    build::{Request, Settings},
    connect, file, helm,
    words::Words,
};
use crate::{
    cli::{Connection, Error, exit::unless_signalled},
    cluster::Api,
    sandbox::{Owner, Sandbox},
};

pub struct Source<'a> {
    pub files: &'a [PathBuf],
    pub name: Option<&'a str>,
    pub words: &'a Words,
    pub settings: &'a Settings,
    pub connect_within: Option<Duration>,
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
    pub async fn draft(&self, flags: &Connection, sandbox: &Sandbox) -> Result<Option<Drafted>, Error> {
        let mut drafted = if self.files.is_empty() {
            let request = Request::read(self.words, self.settings)?;
            let connection = helm::connection_for(request.spec(), flags)?;
            let api = if request.has_type_names() { Some(self.connect(&connection).await?) } else { None };
            let draft = unless_signalled(request.into_draft(api.as_ref(), self.name)).await?;
            if let Some(mistake) = sandbox.mistakes(Owner::COMMAND, &draft.spec).await.pop() {
                return Err(Error::BadInput(mistake.problem.message));
            }
            Drafted { draft, connection, api }
        } else {
            let Some(draft) = file::draft(self, flags, sandbox).await? else { return Ok(None) };
            Drafted { connection: helm::connection_for(&draft.spec, flags)?, draft, api: None }
        };
        helm::apply_namespace(&mut drafted.draft, &drafted.connection)?;
        Ok(Some(drafted))
    }

    pub async fn connect(&self, connection: &Connection) -> Result<Api, Error> {
        unless_signalled(connect::within(connection, self.connect_within)).await
    }
}
