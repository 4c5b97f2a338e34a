//! `init`: the chart's values for a running cluster, with a policy that breaks nothing that runs there.

mod agents;
pub mod entry;
mod groups;
mod labels;
pub mod obstacles;
mod pools;
mod settings;

use std::sync::Arc;

use serde_json::json;

use crate::explain::words::count;
use crate::files::{self, Source};
use crate::state::{CachedObject, Inventory, Snapshot};
use crate::tenancy::Policy;
use entry::{Entry, value_of};
use obstacles::Obstacles;
use settings::PlatformValues;

pub struct Proposal {
    pub values: Vec<Entry>,
    pub obstacles: Obstacles,
}

/// Each step sees the cluster under the entries so far, read as `--policy` will read them.
pub fn propose(inventory: &Inventory, berth_namespace: &str) -> Result<Proposal, files::Error> {
    let cluster = inventory.snapshot(Policy::default());
    let under = |policy: Policy| cluster.with([CachedObject::Policy(Arc::new(policy))]);
    let with = |entries: &[Entry]| -> Result<Snapshot, files::Error> {
        let values = Source::new("the proposed values", json!({"policy": value_of(entries)}).to_string());
        files::policy::parse(&values, berth_namespace).map(under)
    };

    let platform = PlatformValues::of(inventory)?;
    let mut policy = platform.policy_entries(inventory);
    let mut honouring = with(&policy)?.policy().clone();
    honouring.legacy_annotations = true;
    policy.extend(settings::legacy_annotations(inventory, &under(honouring)));
    let without_groups = with(&policy)?;
    policy.push(Entry::of("groups", groups::propose(inventory, &without_groups)));
    let with_groups = with(&policy)?;
    policy.push(Entry::of("agents", agents::propose(inventory, &with_groups)));
    // The proposed pools repeat today's nodes without their sizes, so they could only hide an obstacle.
    let obstacles = obstacles::find(inventory, &without_groups, &with(&policy)?);
    policy.extend(pools::propose(&with_groups));

    let mode = match obstacles.blocking.len() {
        0 => Entry::value("mode", json!("enforce")).because("No running workload would be denied, moved or stranded."),
        many => Entry::value("mode", json!("audit"))
            .because(format!(
                "berth changes and denies nothing, because of {} at the end of this file.",
                count(many, "obstacle")
            ))
            .because("When `berth audit` is clean, go to permissive and then to enforce. See docs/guides/adopt.md."),
    };
    policy.insert(0, mode);

    let image = Entry::value("image", json!({"repository": "registry.example.com/berth"}))
        .because("No image is published. Name the one that you have built, here or with --set.");
    let mut values = vec![image.sure_if(false), Entry::of("policy", policy)];
    values.extend(platform.chart_entries().chain(settings::own_tolerations(&with_groups)));
    Ok(Proposal { values, obstacles })
}
