//! Keeps a list of some names from fetching the other objects in the namespace, which may be large.
//!
//! A field selector cannot ask for several names, but it can rule out any number. So this learns which names there are
//! from a table, which holds no objects, and rules out those that nobody asked for. A table that is out of date can
//! only let more objects through, so it never changes a result.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::should_split;
use crate::cluster::{
    ApiError, Filter, Query, Reader, SingleFlightCache, ago,
    api::{accepting, get_request},
    list::PageMetadata,
    list_queue::ListQueue,
    query::field_term,
};

const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
const TABLE_LIFETIME: Duration = Duration::from_secs(30);
const MOST_ROWS: &str = "1000";
const LARGEST_TABLE_BYTES: usize = 1024 * 1024;
/// Escaped, a selector of this length still fits in a URL of 64 KiB.
const LONGEST_SELECTOR: usize = 40 * 1024;

#[derive(Deserialize)]
struct Table {
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(deserialize_with = "Option::deserialize")]
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Row {
    /// The name comes first.
    cells: Vec<Value>,
}

/// The names of a kind in a namespace, by tenant. `None` if there are too many, or the server will not tell.
#[derive(Default)]
pub struct Exclusions(SingleFlightCache<(String, Query), Option<Arc<[String]>>>);

impl Exclusions {
    /// The field selector to add to a query with `Filter::Names`. `None` for any other, or if there is no such selector.
    pub async fn selector(
        &self,
        reader: &Reader,
        queue: &ListQueue,
        query: &Query,
    ) -> Result<Option<String>, ApiError> {
        let Filter::Names(wanted) = &query.filter else { return Ok(None) };
        let fetch = || async {
            queue.wait_for_rate(reader.tenant()).await;
            let _turn = queue.wait_for_turn(reader.page_account(), &query.resource, 0).await?;
            names(reader, &query.widened())
                .await
                .or_else(|error| if should_split(&error) { Ok(None) } else { Err(error) })
        };
        let names = self.0.get((reader.tenant().into(), query.widened()), ago(TABLE_LIFETIME), fetch).await?;
        Ok(names.map(|names| excluding(names.iter().filter(|name| !wanted.contains(*name)))))
    }
}

async fn names(reader: &Reader, unfiltered: &Query) -> Result<Option<Arc<[String]>>, ApiError> {
    let request = accepting(TABLE, get_request(&unfiltered.path(&[("limit", MOST_ROWS), ("includeObject", "None")]))?);
    let body = reader.api().get_while(request, |bytes| bytes <= LARGEST_TABLE_BYTES).await?;
    let Table { metadata, rows } = serde_json::from_slice(&body)?;
    let names: Arc<[String]> =
        rows.iter().flatten().filter_map(|row| Some(row.cells.first()?.as_str()?.into())).collect();
    Ok((metadata.next.is_empty() && excluding(names.iter()).len() <= LONGEST_SELECTOR).then_some(names))
}

fn excluding<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| field_term("metadata.name", "!=", name)).collect::<Vec<_>>().join(",")
}
