//! All reading from the cluster: discovery, lists, shared watches, access reviews and evidence.

mod access;
mod api;
mod backoff;
mod batch;
mod discovery;
mod error;
pub mod evidence;
mod gates;
mod list;
mod object;
mod query;
mod reader;
mod shared;
pub mod transport;
mod view_role;
mod watch;

pub use access::{Tenancy, Viewer};
pub use api::Api;
pub use backoff::Backoff;
pub use discovery::Resolution;
pub use error::{ApiError, ReadError};
pub use gates::{GateFilter, watch_gates};
pub use list::Pages;
pub use query::{Pick, Query, Resource};
pub use reader::{Cluster, Reader};
pub use watch::{Change, Loss, Subscription, WatchGauges, Watches};
