//! Reading the custom resources that make pods, in whichever version the cluster serves.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;
use serde_json::value::RawValue;

use super::{Api, ApiError};
use crate::model::custom::CUSTOM_KINDS;
use crate::model::{Family, Kind, names};
use crate::state::Inventory;
use crate::tenancy::Policy;

/// The most preferred first.
fn versions<'a>(served: &'a APIGroupList, group: &'a str) -> impl Iterator<Item = &'a str> {
    served
        .groups
        .iter()
        .filter(move |each| each.name == group)
        .flat_map(|each| &each.versions)
        .map(|version| version.group_version.as_str())
}

impl Api {
    async fn served_groups(&self) -> Result<APIGroupList, ApiError> {
        Ok(self.get("/apis").await?.unwrap_or_default())
    }

    /// Adds every object of the kinds that berth knows and that the policy declares. Returns what is left out, and why.
    pub async fn fetch_custom(
        &self,
        inventory: &mut Inventory,
        policy: &Policy,
        mut progress: impl FnMut(&str, usize),
    ) -> Result<Vec<String>, ApiError> {
        let (served, mut left_out) = (self.served_groups().await?, Vec::new());
        let listed = CUSTOM_KINDS.iter().map(|kind| (kind.info.group(), kind.info.plural));
        let declared = policy
            .workload_kinds
            .iter()
            .filter(|kind| !kind.pod_sets.is_empty() && Kind::find(&kind.group, &kind.kind).is_none());
        for (group, resource) in listed.chain(declared.map(|kind| (kind.group.as_str(), kind.resource.as_str()))) {
            for version in versions(&served, group) {
                let url = |parameters: &[(&str, &str)]| {
                    format!(
                        "/apis/{version}/{resource}?{}",
                        form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish()
                    )
                };
                let (before, mut starts) = (inventory.objects.len(), 0);
                let listed = loop {
                    let mut add = |json: &str| {
                        left_out.extend(inventory.insert_custom(json, policy).err());
                        progress(resource, inventory.objects.len());
                    };
                    match self.pages(url, &mut add).await {
                        Err(error) if error.calls_for_a_new_list(&mut starts) => inventory.truncate(before),
                        listed => break listed,
                    }
                };
                match listed {
                    Ok(_) => break,
                    Err(error) if error.code() == Some(404) => {}
                    // A 500 is most likely from the kind's own conversion webhook.
                    Err(error) if matches!(error.code(), Some(403 | 500)) => {
                        inventory.missed.push(Family::Workloads);
                        left_out.push(format!("cannot list {resource}.{group}, so they are left out: {error}"));
                        break;
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(left_out)
    }

    /// The JSON of one custom resource.
    pub async fn read_custom(
        &self,
        group: &str,
        resource: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Box<RawValue>>, ApiError> {
        if !names::is_subdomain(name) || !namespace.is_none_or(names::is_namespace_name) {
            return Ok(None);
        }
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        for version in versions(&self.served_groups().await?, group) {
            if let Some(object) = self.get(&format!("/apis/{version}{scope}/{resource}/{name}")).await? {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }
}
