//! The API server to a snapshot: one-off lists for the commands, and watches and their health for the server.

mod addresses;
mod api;
mod barrier;
pub mod certificate;
mod connect;
mod custom;
mod events;
mod fetch;
mod kubeconfig;
mod list;
mod mirror;
mod policy_file;
mod recent;
mod registration;
mod store;
mod watch;

pub use addresses::PodName;
pub use api::{Api, ApiError, Reply};
pub use barrier::Barrier;
pub use fetch::{FetchError, Wanted};
pub use kubeconfig::Connection;
pub use policy_file::follow_policy_file;
pub use registration::{REGISTRATION_NAME, REGISTRATIONS, Registration, TLS_SECRET, Webhook};
pub use store::{Store, WithoutPolicy};
pub use watch::follow_cluster;
