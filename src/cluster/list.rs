//! Reading a collection page by page, or one object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError};
use crate::files::{Part, Splitter};
use crate::model::{Collection, Kind, Object, Text, Watch, names, stored};

/// Each page costs the API server a fixed amount beside its objects. berth holds one object at a time, whatever this is.
const PAGE: &str = "2000";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListMeta {
    pub resource_version: Text,
    pub r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: ListMeta,
}

/// The URL of a list or a watch of a collection that is served at `path`.
pub(super) fn url(collection: Collection, path: &str, parameters: &[(&str, &str)]) -> String {
    let selector = match collection.only {
        Some(object) => Some(format!("metadata.name={}", object.name)),
        None => collection.kind.info().field_selector.map(str::to_owned),
    };
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
    query.extend_pairs(selector.map(|selector| ("fieldSelector", selector)));
    format!("{path}?{}", query.finish())
}

fn path_of(kind: Kind, api_version: &str, namespace: Option<&str>) -> String {
    let root = if kind.info().group().is_empty() { "api" } else { "apis" };
    match namespace {
        Some(namespace) if kind.is_namespaced() => {
            format!("/{root}/{api_version}/namespaces/{namespace}/{}", kind.info().plural)
        }
        _ => format!("/{root}/{api_version}/{}", kind.info().plural),
    }
}

/// Where a list ended, and so where a watch goes on from.
#[derive(Clone, Debug)]
pub(super) struct Cursor {
    pub path: Text,
    pub resource_version: Text,
}

/// A node or a namespace counts by its metadata even if the rest of it is beyond reading.
pub(super) fn decode(kind: Kind, raw: &str) -> Result<Object, serde_json::Error> {
    stored::from_json(kind, raw).or_else(|error| {
        if !matches!(kind, Kind::Node | Kind::Namespace) {
            return Err(error);
        }
        let whole: serde_json::Value = serde_json::from_str(raw)?;
        let metadata = &whole["metadata"];
        let guarded = serde_json::json!({"berth.dev/guarded": metadata["annotations"]["berth.dev/guarded"]});
        let metadata =
            serde_json::json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": guarded});
        Object::decode(kind, serde_json::json!({"metadata": metadata}))
    })
}

impl Api {
    /// The path of one object of a built-in kind.
    pub fn path(kind: Kind, namespace: &str, name: &str) -> String {
        format!("{}/{name}", path_of(kind, kind.info().api_version, Some(namespace)))
    }

    /// Names come from requests, so one that no object could have is never put into a URL.
    pub async fn read(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>, ApiError> {
        if !names::is_subdomain(name) || (kind.is_namespaced() && !names::is_namespace_name(namespace)) {
            return Ok(None);
        }
        let raw: Option<Box<RawValue>> = if kind.is_custom() {
            self.read_custom(kind.info().group(), kind.info().plural, kind.is_namespaced().then_some(namespace), name)
                .await?
        } else {
            self.get(&Self::path(kind, namespace, name)).await?
        };
        Ok(raw.map(|raw| decode(kind, raw.get())).transpose()?)
    }

    /// Where a collection is served, most preferred first. Discovery is open to everyone, so an absent custom
    /// resource is told from a forbidden one.
    async fn paths(&self, collection: Collection, berth_namespace: &str) -> Result<Vec<String>, ApiError> {
        let kind = collection.kind;
        let path = |api_version: &str| path_of(kind, api_version, collection.namespace(berth_namespace));
        let is_in_any_version =
            collection.watch() == Watch::IfInstalled || matches!(kind, Kind::PodGroup | Kind::DeviceTaintRule);
        if !is_in_any_version {
            let usual = collection.usual_namespace().map(|usual| path_of(kind, kind.info().api_version, Some(usual)));
            return Ok([path(kind.info().api_version)].into_iter().chain(usual).collect());
        }
        let group: Option<APIGroup> = self.get(&format!("/apis/{}", kind.info().group())).await?;
        Ok(group.into_iter().flat_map(|group| group.versions).map(|version| path(&version.group_version)).collect())
    }

    /// Decodes each object as it arrives, while the API server is still writing the next.
    async fn page(&self, url: &str, each: &mut impl FnMut(&str)) -> Result<Page, ApiError> {
        let (mut stream, mut splitter, mut page) = (self.stream(url).await?, Splitter::default(), None);
        while let Some(data) = stream.next().await? {
            let used = splitter.feed(&data, |part, text| match part {
                Part::Item => str::from_utf8(&text.bytes).map(&mut *each).map_err(serde::de::Error::custom),
                Part::Document => serde_json::from_slice(&text.bytes).map(|rest| page = Some(rest)),
            })?;
            if used < data.len() {
                return Err(ApiError::Decode(serde::de::Error::custom("it is not a list in JSON")));
            }
        }
        page.ok_or_else(|| ApiError::Transport("a list broke off".to_owned()))
    }

    /// Calls `each` with every object of every page, and returns the list's resource version.
    pub(super) async fn pages(
        &self,
        url: impl Fn(&[(&str, &str)]) -> String,
        each: &mut impl FnMut(&str),
    ) -> Result<Text, ApiError> {
        let mut token = String::new();
        loop {
            let Page { metadata } = self.page(&url(&[("limit", PAGE), ("continue", &token)]), each).await?;
            match metadata.r#continue.filter(|token| !token.is_empty()) {
                Some(next) => token = next,
                None => return Ok(metadata.resource_version),
            }
        }
    }

    /// Calls `each` with every object. `None` where the cluster has no such kind.
    pub(super) async fn list_raw(
        &self,
        collection: Collection,
        berth_namespace: &str,
        mut each: impl FnMut(&str),
    ) -> Result<Option<Cursor>, ApiError> {
        let may_be_absent = !matches!(collection.kind, Kind::Node | Kind::Namespace);
        let mut paths = self.paths(collection, berth_namespace).await?.into_iter();
        while let Some(path) = paths.next() {
            let has_a_fallback = collection.usual_namespace().is_some() && paths.len() > 0;
            match self.pages(|parameters| url(collection, &path, parameters), &mut each).await {
                Ok(resource_version) => return Ok(Some(Cursor { path: path.into(), resource_version })),
                Err(error) if error.code() == Some(404) && may_be_absent => {}
                Err(error) if error.code() == Some(403) && has_a_fallback => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// From the API server's cache, which has an index of pods by node. What cannot be decoded is passed over.
    pub async fn list_pending_pods_and_daemon_sets(&self, mut each: impl FnMut(Object)) -> Result<(), ApiError> {
        let daemon_sets = Kind::find("apps", "DaemonSet").map(|kind| (kind, ""));
        for (kind, selector) in [(Kind::Pod, "spec.nodeName%3D,status.phase%3DPending")].into_iter().chain(daemon_sets)
        {
            let url =
                format!("{}?resourceVersion=0&fieldSelector={selector}", path_of(kind, kind.info().api_version, None));
            self.page(&url, &mut |raw| decode(kind, raw).into_iter().for_each(&mut each)).await?;
        }
        Ok(())
    }

    /// Returns whether the cluster has the kind.
    pub async fn list(
        &self,
        collection: Collection,
        berth_namespace: &str,
        mut each: impl FnMut(Result<Object, serde_json::Error>),
    ) -> Result<bool, ApiError> {
        self.list_raw(collection, berth_namespace, |raw| each(decode(collection.kind, raw)))
            .await
            .map(|cursor| cursor.is_some())
    }
}
