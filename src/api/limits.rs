//! The sizes that a gate may reach. docs/reference.md lists them for users.

use jiff::SignedDuration;

pub const LINKS: usize = 64;
pub const TARGETS_PER_LINK: usize = 32;
/// For a gate that is not stored. `status.jobs` numbers targets in one byte.
pub const UNSTORED_TARGETS_PER_LINK: usize = 256;
/// The entries of all a gate's `objects`.
pub const OBJECTS: usize = 1000;
pub const EXCEPTIONS: usize = 64;
/// What a whole install may expand to: members, levels of appliers, and pairs of kind and namespace.
pub const INSTALL_MEMBERS: usize = 5000;
pub const INSTALL_LEVELS: usize = 8;
pub const INSTALL_COLLECTIONS: usize = 256;
/// The hashes in all of a gate's `status.links[].versions`. An object takes up to four.
pub const VERSION_HASHES: usize = 4096;
/// Entries of `status.members.active`, of a link's `criticalPath`, and of `status.otherCauses`.
pub const ACTIVE_MEMBERS: usize = 16;
pub const CRITICAL_PATH: usize = 32;
pub const OTHER_CAUSES: usize = 4;
/// `status.members.clocks`.
pub const CLOCKS_BYTES: usize = 48 * 1024;
/// Entries of `status.memberJobs`.
pub const MEMBER_JOBS: usize = 64;
/// The lines of a link's `warnings`, those of all links together, and the length of one.
pub const WARNINGS_PER_LINK: usize = 10;
pub const WARNINGS: usize = 80;
pub const WARNING_BYTES: usize = 200;
/// A Helm release record, unpacked.
pub const RELEASE_BYTES: usize = 32 * 1024 * 1024;
/// Helm's own limit.
pub const RELEASE_NAME_CHARS: usize = 53;
pub const CEL_BYTES: usize = 4 * 1024;
pub const LUA_BYTES: usize = 32 * 1024;
pub const CAPTURES: usize = 32;
pub const CAPTURE_BYTES: usize = 1024;
pub const SPEC_BYTES: usize = 256 * 1024;
pub const STATUS_BYTES: usize = 128 * 1024;
pub const SET_MEMBERS: usize = 50_000;
pub const DURATION: SignedDuration = SignedDuration::from_hours(720);
pub const DURATION_CHARS: usize = 32;
pub const REVISION_CHARS: usize = 4096;
pub const NAME_CHARS: usize = 253;
pub const LABEL_CHARS: usize = 63;
pub const SELECTOR_TERMS: usize = 64;
pub const DIAGNOSTIC_EVENTS: usize = 200;
pub const DIAGNOSTIC_LOG_LINES: usize = 500;
pub const DIAGNOSTIC_NAMESPACES: usize = 16;
/// Runs kept in `status.history`.
pub const HISTORY: usize = 5;
/// A link's message, and a cause's.
pub const MESSAGE_BYTES: usize = 512;
/// The server rejects an Event with a longer note.
pub const NOTE_BYTES: usize = 1024;
/// The log beside a cause.
pub const CAUSE_LOG_BYTES: usize = 1024;
/// A probe's URL, path, address or wanted text.
pub const URL_CHARS: usize = 4096;
pub const HEADERS: usize = 32;
/// What a probe reads of a response's body.
pub const BODY_BYTES: usize = 64 * 1024;
