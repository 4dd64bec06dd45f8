//! Answers all who want something of one kind in one namespace at about the same time, with as few lists as will do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    lines::Lines,
    pace::Pace,
    stream::{Asker, Listing},
};
use crate::{
    cluster::{
        Pick, Query, Reader, Resolution, Resource, Viewer,
        shared::{Shared, ago},
    },
    diagnose::{Answer, Failure, Sample, Want, Which},
};

/// For how long discovery and access reviews are answered without a request.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(20);
/// For how long a capture takes a kind to be unserved.
const MISS_LIFETIME: Duration = Duration::from_secs(1);
/// Fewer lists than this are made as they were asked for.
const SMALLEST_MERGE: usize = 5;
const LISTS_PER_BATCH: usize = 4;
const MOST_PAGES: usize = 200;
/// A search leaves the rest of a long list unread, or it would use up everyone's rate.
const MOST_PACED_PAGES: usize = 20;

type Batch = HashMap<Which, watch::Sender<Answer<Sample>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    viewer: Viewer,
    place: Query,
    /// Those who need the whole list do not hold up those who need a few objects.
    is_unfiltered: bool,
}

/// A request that `Reader` makes now and then on a read's behalf.
#[derive(PartialEq, Eq, Hash)]
enum Lookup {
    Discovery(String),
    Review(Viewer, Query),
}

pub struct Lists {
    pace: Option<Arc<Pace>>,
    /// The batches that have not begun.
    open: Mutex<HashMap<Key, Batch>>,
    of_key: Lines<Key, 2>,
    of_resource: Lines<Arc<Resource>, 8>,
    paid_for: Shared<Lookup, ()>,
}

impl Lists {
    pub fn new(pace: Option<Arc<Pace>>) -> Self {
        Self {
            pace,
            open: Mutex::default(),
            of_key: Lines::default(),
            of_resource: Lines::default(),
            paid_for: Shared::default(),
        }
    }

    /// From a list that begins after this call. `progress` is shown what there is after each page.
    pub async fn read(self: &Arc<Self>, reader: &Reader, want: &Want, progress: impl Fn(&Sample)) -> Answer<Sample> {
        let query = self.authorized(reader, want).await?;
        let mut answer = self.join(reader, &query, &want.which);
        while answer.changed().await.is_ok() {
            if let Ok(sample) = &*answer.borrow() {
                progress(sample);
            }
        }
        answer.borrow().clone()
    }

    /// The narrowest query for `want`, if the gate may make it.
    pub async fn authorized(&self, reader: &Reader, want: &Want) -> Answer<Query> {
        self.pay_for(Lookup::Discovery(want.api_version.clone())).await;
        let mut resolution = reader.glance(&want.api_version, &want.kind, LOOKUP_LIFETIME).await?;
        if self.pace.is_none() && !matches!(resolution, Resolution::Served(_)) {
            resolution = reader.glance(&want.api_version, &want.kind, MISS_LIFETIME).await?;
        }
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolution else {
            return Err(Failure::Unserved);
        };
        let query = Query::new(resource, want.namespace.as_deref(), pick(&want.which));
        if matches!(reader.viewer(), Viewer::Account { .. }) {
            self.pay_for(Lookup::Review(reader.viewer().clone(), query.widened())).await;
        }
        reader.authorize(&query).await?;
        Ok(query)
    }

    fn join(self: &Arc<Self>, reader: &Reader, query: &Query, which: &Which) -> watch::Receiver<Answer<Sample>> {
        let key =
            Key { viewer: reader.viewer().clone(), place: query.widened(), is_unfiltered: query.pick == Pick::All };
        let mut open = self.open.lock();
        let batch = open.entry(key.clone()).or_default();
        if batch.is_empty() {
            tokio::spawn(self.clone().serve(reader.clone(), key));
        }
        batch.entry(which.clone()).or_insert_with(|| watch::Sender::new(Err(Failure::Pending))).subscribe()
    }

    async fn serve(self: Arc<Self>, reader: Reader, key: Key) {
        // The batch grows for as long as it waits.
        let _places = [self.of_key.enter(key.clone()).await, self.of_resource.enter(key.place.resource.clone()).await];
        if let Some(pace) = &self.pace {
            pace.take(1).await;
        }
        let mut groups: HashMap<Pick, Vec<Asker>> = HashMap::new();
        for (which, sender) in self.open.lock().remove(&key).unwrap_or_default() {
            groups.entry(pick(&which)).or_default().push((which, sender));
        }
        let listing = |pick, is_paid| Listing {
            reader: &reader,
            query: Query { pick, ..key.place.clone() },
            pace: self.pace.as_deref(),
            is_paid,
        };
        let most_pages = if self.pace.is_some() { MOST_PACED_PAGES } else { MOST_PAGES };
        let is_merged = groups.len() >= SMALLEST_MERGE;
        // The namespace may hold too much to be worth listing, or the gates may be allowed single names only.
        if is_merged
            && listing(Pick::All, true)
                .try_whole(groups.values().flatten().collect(), most_pages.min(groups.len() / 2))
                .await
        {
            return;
        }
        let lists = groups
            .into_iter()
            .enumerate()
            .map(|(index, (pick, askers))| listing(pick, index == 0 && !is_merged).answer(askers, most_pages));
        let lists: Vec<_> = lists.collect();
        stream::iter(lists).buffer_unordered(LISTS_PER_BATCH).count().await;
    }

    async fn pay_for(&self, lookup: Lookup) {
        if let Some(pace) = &self.pace {
            let pay = || async {
                pace.take(1).await;
                Ok(())
            };
            let _ = self.paid_for.get(lookup, ago(LOOKUP_LIFETIME), pay).await;
        }
    }
}

fn pick(which: &Which) -> Pick {
    match which {
        Which::Named(name) => Pick::Name(name.clone()),
        Which::Labelled(selector, _) => Pick::Labels(selector.clone()),
        Which::About { kind, name } => {
            Pick::Fields(vec![("involvedObject.kind", kind.clone()), ("involvedObject.name", name.clone())])
        }
        Which::Among(_) | Which::Released(_) | Which::Producing(_) | Which::Survey(_) => Pick::All,
    }
}
