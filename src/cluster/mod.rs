//! The API server: the connection, discovery, lists, shared watches and access reviews.

mod access;
mod api;
mod cache;
mod discovery;
mod error;
mod gates;
mod list;
mod list_queue;
pub mod merge;
mod object;
mod openapi;
mod port_forward;
mod query;
mod reader;
pub mod transport;
mod type_name;
mod view_role;
mod watch;

pub use access::{Principal, Tenancy};
pub use api::{Api, USER_AGENT, collection, metadata_only};
pub use cache::{SingleFlightCache, ago};
pub use discovery::{Discovery, Resolution, ServedKind};
pub use error::{ApiError, ReadError, with_causes};
pub use gates::{GateFilter, watch_gates};
pub use list::{ListVersion, Page, Pages};
pub use type_name::resolve_name;
pub use object::PartialObject;
pub use port_forward::PortForward;
pub use query::{Filter, Query, Resource};
pub use reader::{Cluster, Reader};
pub use watch::{Change, Subscription, WatchGauges, WatchLoss, Watches};
