//! Slim views of Kubernetes objects: only the fields that berth reads, decoded the way Go decodes them.
//!
//! Everything else in an object is skipped unread, which is what keeps environment variables and commands out of
//! memory, logs and snapshots. Objects are never written back through these types: changes are JSON Patches.

/// Declares structs in which a missing field, a `null` and a zero value all mean the same, as they do in Go.
///
/// `check` finds misspelt fields by their JSON Schema. `#[schemars(deny_unknown_fields)]` says that a struct lists
/// every field that Kubernetes has, those that berth does not read as [`Skipped`].
macro_rules! api_structs {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
        #[derive(schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", expecting = "a mapping")]
        $(#[$meta])*
        pub struct $name {$(
            #[serde(default, deserialize_with = "crate::model::nullable")]
            #[serde(skip_serializing_if = "crate::model::is_default")]
            $(#[$field_meta])*
            pub $field: $type,
        )*}
    )*};
}

/// Declares a string enum that keeps values it does not know, since a newer Kubernetes may add them.
macro_rules! open_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($variant:ident),* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
        #[serde(from = "crate::model::Text", into = "crate::model::Text")]
        pub enum $name {
            #[default]
            Unset,
            $($variant,)*
            Other(crate::model::Text),
        }

        impl $name {
            pub fn as_str(&self) -> &str {
                match self {
                    Self::Unset => "",
                    $(Self::$variant => stringify!($variant),)*
                    Self::Other(text) => text,
                }
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$(stringify!($variant)),*]})
            }
        }

        impl From<crate::model::Text> for $name {
            fn from(text: crate::model::Text) -> Self {
                match text.as_str() {
                    "" => Self::Unset,
                    $(stringify!($variant) => Self::$variant,)*
                    _ => Self::Other(text),
                }
            }
        }

        impl From<$name> for crate::model::Text {
            fn from(value: $name) -> Self {
                value.as_str().into()
            }
        }
    };
}

pub mod api;
mod code;
pub mod decode;
pub mod inverted_index;
mod kinds;
pub mod workloads;

pub use api::affinity::*;
pub use api::devices::*;
pub use api::field::Field;
pub use api::int_or_string::CountOrPercent;
pub use api::kind_info::*;
pub use api::map::{Labels, Map};
pub use api::meta::*;
pub use api::names;
pub use api::objects::*;
pub use api::patch::Operation;
pub use api::platform::Platform;
pub use api::pod::*;
pub use api::priority::PriorityClass;
pub use api::quantity::{Quantity, Resources};
pub use api::resources::ResourceRequirements;
pub use api::scaling::*;
pub use api::skipped::Skipped;
pub use api::storage::*;
pub use api::taint::*;
pub use code::Code;
pub use decode::Decoder;
pub use decode::{limits, raw, stored};
pub use kinds::collection::Collection;
pub use kinds::family::Family;
pub use kinds::lookup::Lookup;
pub use kinds::store::ObjectStore;
pub use kinds::*;
pub use workloads::codec::at_once;
pub use workloads::custom;
pub use workloads::kinds::*;
pub use workloads::origins::{Form, Origin, Origins};
pub use workloads::pod_set::{Amendment, PodSet, Reach};
pub use workloads::workload::*;

/// A string that is stored inline when short and shared when long, so a clone never allocates.
pub type Text = smol_str::SmolStr;

pub fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    <Option<T> as serde::Deserialize>::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
