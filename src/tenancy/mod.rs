//! Who may use which nodes: the policy, groups, the pin, the fence and the invariant.
//!
//! The invariant: every node that an admitted pod could ever be placed on is one that its namespace may use.

mod access;
mod additions;
mod agents;
mod confine;
mod groups;
mod invariant;
mod label_and_taint;
pub mod legacy;
mod members;
mod mode;
mod node_record;
mod open_values;
mod policy;
mod policy_rules;
mod renewal;
mod unrecorded;

pub use access::NamespaceAccess;
pub use additions::Additions;
pub use confine::Origin;
pub use groups::Tenancy;
pub use invariant::Breach;
pub use label_and_taint::LabelAndTaint;
pub use members::Membership;
pub use mode::{MODE_LABEL, Mode};
pub use node_record::Removable;
pub use policy::{DEFAULT_NAMESPACE, Deny, Policy};
pub use renewal::{RECORD_ANNOTATION, Renewal, is_trusted, without_recorded};
