//! The collections that berth reads, and reading one of them page by page.

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError};
use crate::admission::{AUTOSCALER_CONFIG_MAP, AUTOSCALER_NAMESPACE};
use crate::model::{Kind, Object, Text, names, nullable};
use crate::tenancy::POLICY_CONFIG_MAP;

/// Full-size nodes weigh over 10 kB each, and one page is in memory at a time.
const PAGE: &str = "100";

#[derive(Clone, Debug)]
pub struct Feed {
    pub kind: Kind,
    /// For a feed of one object: its namespace and name.
    pub only: Option<(Text, &'static str)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(borrow, default, deserialize_with = "nullable")]
    items: Vec<&'a RawValue>,
}

impl Feed {
    pub fn of(kind: Kind) -> Self {
        Self { kind, only: None }
    }

    pub fn policy(namespace: &str) -> Self {
        Self { kind: Kind::ConfigMap, only: Some((namespace.into(), POLICY_CONFIG_MAP)) }
    }

    /// Everything that a decision reads but the policy and the pods.
    pub fn cluster() -> impl Iterator<Item = Self> {
        let whole =
            Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::ConfigMap | Kind::Pod | Kind::Workload(_)));
        let autoscaler =
            Self { kind: Kind::ConfigMap, only: Some((AUTOSCALER_NAMESPACE.into(), AUTOSCALER_CONFIG_MAP)) };
        whole.map(Self::of).chain([autoscaler])
    }

    pub fn workloads() -> impl Iterator<Item = Self> {
        Kind::ALL.into_iter().filter(|kind| matches!(kind, Kind::Workload(_))).map(Self::of)
    }

    pub fn name(&self) -> &'static str {
        self.only.as_ref().map_or(self.kind.info().plural, |(_, name)| name)
    }

    pub fn is_policy(&self) -> bool {
        self.name() == POLICY_CONFIG_MAP
    }

    pub(super) fn url(&self, path: &str, parameters: &[(&str, &str)]) -> String {
        let selector = match &self.only {
            Some((_, name)) => Some(format!("metadata.name={name}")),
            None => (self.kind == Kind::Pod).then(|| "status.phase!=Succeeded,status.phase!=Failed".to_owned()),
        };
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        query.extend_pairs(selector.map(|selector| ("fieldSelector", selector)));
        format!("{path}?{}", query.finish())
    }
}

fn collection(prefix: &str, kind: Kind, namespace: Option<&str>) -> String {
    let scope =
        namespace.filter(|_| kind.is_namespaced()).map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("{prefix}{scope}/{}", kind.info().plural)
}

fn built_in_prefix(kind: Kind) -> String {
    format!("/{}/{}", if kind.info().group.is_empty() { "api" } else { "apis" }, kind.api_version())
}

/// A node or a namespace counts by its labels even if the rest of it is beyond reading.
pub(super) fn decode(kind: Kind, raw: &RawValue) -> Result<Object, serde_json::Error> {
    Object::decode(kind, raw).or_else(|error| {
        let Some(whole) =
            matches!(kind, Kind::Node | Kind::Namespace).then(|| serde_json::from_str::<serde_json::Value>(raw.get()))
        else {
            return Err(error);
        };
        let metadata = &whole?["metadata"];
        Object::decode(kind, serde_json::json!({"metadata": {"name": metadata["name"], "labels": metadata["labels"]}}))
    })
}

impl Api {
    /// The path of one object of a built-in kind.
    pub fn path(kind: Kind, namespace: &str, name: &str) -> String {
        format!("{}/{name}", collection(&built_in_prefix(kind), kind, Some(namespace)))
    }

    /// Names come from requests, so one that no object could have is never put into a URL.
    pub async fn read(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>, ApiError> {
        if !names::is_subdomain(name) || (kind.is_namespaced() && !names::is_namespace_name(namespace)) {
            return Ok(None);
        }
        let raw: Option<Box<RawValue>> = self.get(&Self::path(kind, namespace, name)).await?;
        Ok(raw.map(|raw| decode(kind, &raw)).transpose()?)
    }

    /// Where a feed is served, most preferred version first. Discovery is open to everyone, so an absent custom
    /// resource is told from a forbidden one.
    async fn paths(&self, feed: &Feed) -> Result<Vec<String>, ApiError> {
        use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
        let path = |prefix: String| {
            collection(&prefix, feed.kind, feed.only.as_ref().map(|(namespace, _)| namespace.as_str()))
        };
        if !feed.kind.is_custom() {
            return Ok(vec![path(built_in_prefix(feed.kind))]);
        }
        let group: Option<APIGroup> = self.get(&format!("/apis/{}", feed.kind.info().group)).await?;
        Ok(group
            .into_iter()
            .flat_map(|group| group.versions)
            .map(|v| path(format!("/apis/{}", v.group_version)))
            .collect())
    }

    /// Calls `each` with every object. Returns the path and the version to watch from, or `None` where the cluster
    /// has no such kind.
    pub(super) async fn list_raw(
        &self,
        feed: &Feed,
        mut each: impl FnMut(&RawValue),
    ) -> Result<Option<(String, String)>, ApiError> {
        'paths: for path in self.paths(feed).await? {
            let mut token = String::new();
            loop {
                let reply =
                    self.send(Method::GET, &feed.url(&path, &[("limit", PAGE), ("continue", &token)]), None).await?;
                if reply.status == StatusCode::NOT_FOUND
                    && token.is_empty()
                    && !matches!(feed.kind, Kind::Node | Kind::Namespace)
                {
                    continue 'paths;
                }
                let body = reply.success()?;
                let page: Page = serde_json::from_slice(&body)?;
                page.items.into_iter().for_each(&mut each);
                match page.metadata.r#continue.filter(|token| !token.is_empty()) {
                    Some(next) => token = next,
                    None => return Ok(Some((path, page.metadata.resource_version))),
                }
            }
        }
        Ok(None)
    }

    pub async fn list(
        &self,
        feed: &Feed,
        mut each: impl FnMut(Result<Object, serde_json::Error>),
    ) -> Result<(), ApiError> {
        self.list_raw(feed, |raw| each(decode(feed.kind, raw))).await.map(drop)
    }
}
