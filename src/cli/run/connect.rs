//! Waits for the cluster to answer. The engine would spend a whole budget on a wrong address or on expired credentials.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::Draft;
use crate::{
    api::{Link, Status},
    cli::{Connection, DefaultNamespace, Error, connection::FIRST_CONTACT, output},
    cluster::{Api, ApiError},
    concurrency::Backoff,
    text,
};

const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// With a `limit`, the cluster is taken to be in the making: its kubeconfig is read again after any failure.
pub async fn within(connection: &Connection, limit: Option<Duration>) -> Result<Api, Error> {
    let (end, mut last_told) = (Instant::now() + limit.unwrap_or(FIRST_CONTACT), String::new());
    let mut tell = |why: &str| {
        if limit.is_some() && last_told != why {
            output::eprint(&format!("waiting for the cluster: {}\n", text::line(why, 1024)));
            why.clone_into(&mut last_told);
        }
    };
    loop {
        while connection.lacks_kubeconfig(limit.is_some()) && Instant::now() < end {
            tell("there is no kubeconfig yet");
            sleep(LOOK_AGAIN).await;
        }
        match attempt(connection, end.min(Instant::now() + FIRST_CONTACT)).await {
            Err(error) if limit.is_some() && Instant::now() < end => tell(&error.to_string()),
            result => return result,
        }
        sleep(4 * LOOK_AGAIN).await;
    }
}

/// The connection of a gate whose first link needs no cluster, so that there may be none yet.
pub struct LaterConnection<'a> {
    /// Unconnected at first.
    pub api: Api,
    connection: &'a Connection,
    /// The first link that needs the cluster, and how long the cluster has from that link's start.
    needed_by: Option<(usize, Duration)>,
    /// The gate's namespace is whichever the kubeconfig names.
    follows_context: bool,
}

impl<'a> LaterConnection<'a> {
    pub fn new(connection: &'a Connection, draft: &Draft, limit: Option<Duration>) -> Result<Self, Error> {
        let spec = &draft.spec;
        let needed_by = spec.links.iter().position(Link::needs_cluster).map(|index| {
            let budget = spec.budget_of(&spec.links[index]).unsigned_abs();
            (index, limit.unwrap_or(budget.max(FIRST_CONTACT)))
        });
        let loaded = needed_by.map(|_| connection.config(DefaultNamespace::OfPod));
        if let Some(Err(error)) = &loaded {
            output::eprint(&format!(
                "warning: {}; it is read again while the gate runs\n",
                text::line(&error.to_string(), 1024)
            ));
        }
        let of_context = loaded.and_then(Result::ok);
        let namespace = connection.namespace_or(of_context.as_ref().map_or("default", |config| &config.namespace));
        let api = Api::unconnected(namespace).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Self { api, connection, needed_by, follows_context: draft.namespace.is_none() })
    }

    /// Tries from the start, so that later links' Jobs are followed as early as can be.
    pub async fn establish(self, mut status: watch::Receiver<Arc<Status>>) -> Result<(), Error> {
        let Some((link, limit)) = self.needed_by else {
            self.api.set_connection(Err("no link needs a cluster, so none was connected to"));
            return Ok(());
        };
        let mut why = String::from("the API server has not answered");
        let too_late = async {
            let _ = status.wait_for(|it| it.links.get(link).is_some_and(|link| link.started_at.is_some())).await;
            sleep(limit).await;
        };
        let connected = async {
            loop {
                let attempted = if self.connection.lacks_kubeconfig(true) {
                    Err(Error::Unreachable("there is no kubeconfig yet".into()))
                } else {
                    attempt(self.connection, Instant::now()).await
                };
                match attempted {
                    Ok(api) => return api,
                    Err(error) => why = error.to_string(),
                }
                self.api.set_connection(Err(&why));
                sleep(4 * LOOK_AGAIN).await;
            }
        };
        let api = tokio::select! {
            api = connected => api,
            () = too_late => return Err(Error::Unreachable(why)),
        };
        let (assumed, named) = (self.api.default_namespace(), api.default_namespace());
        if self.follows_context && assumed != named {
            return Err(Error::BadInput(format!(
                "the run began in namespace {assumed}, and the kubeconfig now names {named}: choose one with -n"
            )));
        }
        self.api.set_connection(Ok(&api));
        Ok(())
    }
}

async fn attempt(connection: &Connection, end: Instant) -> Result<Api, Error> {
    let (api, mut backoff) =
        (connection.open(connection.config(DefaultNamespace::OfPod)?, None).await?, Backoff::default());
    loop {
        match api.ping().await {
            Ok(()) | Err(ApiError::Refused { code: 403, .. }) => return Ok(api),
            Err(error) if error.code() == Some(401) || Instant::now() >= end => {
                return Err(Error::Unreachable(error.to_string()));
            }
            Err(error) => sleep(backoff.next_wait(Duration::from_secs(1), error.retry_after())).await,
        }
    }
}
