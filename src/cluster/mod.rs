//! All reading from the cluster: discovery, lists, shared watches, access reviews and evidence.

mod access;
mod api;
mod backoff;
mod batch;
mod cache;
mod discovery;
mod error;
pub mod evidence;
mod gates;
mod list;
mod object;
mod query;
mod reader;
pub mod transport;
mod view_role;
mod watch;

pub use access::{Principal, Tenancy};
pub use api::Api;
pub use backoff::Backoff;
pub use discovery::Resolution;
pub use error::{ApiError, ReadError};
pub use gates::{GateFilter, watch_gates};
pub use list::Pages;
pub use query::{Filter, Query, Resource};
pub use reader::{Cluster, Reader};
pub use watch::{Change, Subscription, WatchGauges, WatchLoss, Watches};
