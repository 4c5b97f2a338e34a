//! The API server to a snapshot: one-off lists for the commands, and watches and their health for the server.

mod api;
pub mod certificate;
mod connect;
mod custom;
mod fetch;
mod kubeconfig;
mod list;
mod registration;
mod watch;

pub use api::{Api, ApiError, Reply};
pub use fetch::{FetchError, Wanted};
pub use kubeconfig::Connection;
pub use registration::{REGISTRATION_NAME, REGISTRATIONS, Registration, TLS_SECRET, Webhook};
pub use watch::addresses::PodName;
pub use watch::barrier::{Barrier, Ticket};
pub use watch::follow_cluster;
pub use watch::policy_file::follow_policy_file;
pub use watch::store::{Store, WithoutPolicy};
