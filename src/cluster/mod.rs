//! The API server to a snapshot: one-off lists for the commands, and watches and their health for the server.

mod api;
mod list;
mod registration;
mod store;
mod watch;

pub use api::{Api, ApiError, Connection, Reply};
pub use list::Feed;
pub use registration::{REGISTRATION_NAME, REGISTRATIONS, Registration, TLS_SECRET, Webhook};
pub use store::Store;
pub use watch::{follow_cluster, follow_policy_file};
