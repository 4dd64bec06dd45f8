//! Hands a shared list's objects to the reads for verdicts.

use std::collections::HashMap;

use tokio::sync::oneshot;

use super::Waiter;
use crate::cluster::{ApiError, Page, Pages, Query};

/// Gets its objects and the list's resource version. If it is dropped, the caller lists for itself.
pub type VerdictWaiter = oneshot::Sender<Result<(Page, Option<u64>), ApiError>>;

impl Waiter for VerdictWaiter {
    /// The objects are held until each gate has judged them, so only a list of bounded size is shared: a merged one,
    /// or one page for a name. Any other read is left to its caller, which judges it a page at a time.
    async fn answer(reads: &mut Vec<(Query, Self)>, mut list: Pages) -> Result<(), ApiError> {
        if !list.is_merged() && (reads.len() == 1 || list.query().name().is_none()) {
            return Ok(());
        }
        let mut all = Page::default();
        while let Some(page) = list.next().await? {
            if !list.is_merged() && !list.is_finished() {
                return Ok(());
            }
            all.objects.extend(page.objects);
            all.charges.extend(page.charges);
        }
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for object in &all.objects {
            by_name.entry(object.key.name()).or_default().push(object.clone());
        }
        for (query, waiter) in reads.drain(..) {
            let objects = match query.name() {
                Some(name) => by_name.get(name).cloned().unwrap_or_default(),
                None => all.objects.iter().filter(|object| query.selects(object)).cloned().collect(),
            };
            let _ = waiter.send(Ok((Page { objects, charges: all.charges.clone() }, list.resource_version())));
        }
        Ok(())
    }

    fn fail(self, error: ApiError) {
        let _ = self.send(Err(error));
    }
}
