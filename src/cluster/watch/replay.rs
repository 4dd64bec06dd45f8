//! Short watches of the recent past, each over a connection of its own.

use std::{sync::Arc, time::Duration};

use super::{
    Change, Mailbox,
    events::{self, WatchEvent, WatchEventType},
    mailbox::Delivery,
};
use crate::{
    cluster::{Api, ApiError, ListVersion},
    concurrency::ByteAccount,
};

/// The shortest watch that the server offers.
const REPLAY: Duration = Duration::from_secs(1);

/// Puts every change after `since` into `mailbox`.
pub(super) async fn replay(api: &Api, mailbox: &Mailbox, since: u64) -> Result<(), ApiError> {
    let query = mailbox.query();
    let watch = events::open(api, query, since, REPLAY).await?;
    let opened = watch.sent_at;
    let deliver = |event: &WatchEvent| {
        if event.kind != WatchEventType::Bookmark && query.name().is_none_or(|name| name == event.name) {
            mailbox.put(&mut Delivery::new(query, event, true)?);
        }
        Ok(())
    };
    events::follow(watch, deliver).await?;
    if opened.elapsed() < REPLAY / 2 {
        return Err(ApiError::Unreachable("the watch was closed early".into()));
    }
    Ok(())
}

pub async fn changes_between(
    api: &Api,
    account: Arc<ByteAccount>,
    since: u64,
    list: &ListVersion,
) -> Result<Vec<Change>, ApiError> {
    let mailbox = Mailbox::new(list, since, account);
    replay(api, &mailbox, since).await?;
    match mailbox.loss() {
        None => Ok(mailbox.take_up_to(list)),
        Some(_) => Err(ApiError::Malformed("it sent more changes than there is room for".into())),
    }
}
