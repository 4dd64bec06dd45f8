//! Waits for the cluster to answer. The engine would spend a whole budget on a wrong address or on expired credentials.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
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
