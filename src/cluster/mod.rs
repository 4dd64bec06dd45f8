//! The API server: the connection, discovery, lists, shared watches and access reviews.
//!
//! `transport` sends, bounds and retries each request, and `Api` is the handle on it. A `Cluster` holds what all gates
//! share, and gives each gate a `Reader`, which checks the gate's `access` before it reveals anything. A read starts
//! with `discovery`, which turns a kind into a `Resource`. A `Query` of that resource may `merge` with others, waits
//! in the `list_queue`, and arrives as `Pages`. A `watch` then goes on from the list's version. Every object from a
//! list or a watch enters through `object`, where Secrets lose their values.

mod access;
mod api;
mod cache;
mod discovery;
mod error;
mod gates;
mod list;
mod list_queue;
mod merge;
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
pub use gates::{GateChange, GateFilter, gate_collection, watch_gates};
pub use list::{ListVersion, Page, Pages};
pub use merge::{Merger, Waiter};
pub use object::PartialObject;
pub use port_forward::PortForward;
pub use query::{Filter, Query, Resource};
pub use reader::{Cluster, Reader};
pub use type_name::resolve_name;
pub use watch::{Change, Subscription, WatchGauges, WatchLoss, Watches};
