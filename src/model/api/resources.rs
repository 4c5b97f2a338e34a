//! What a container, a pod or a volume claim requests.

use crate::model::{Resources, Skipped};

api_structs! {
    #[schemars(deny_unknown_fields)]
    pub struct ResourceRequirements {
        pub requests: Resources,
        pub limits: Resources,
        pub claims: Skipped<()>,
    }
}
