//! `KIND/NAME`, as kubectl takes it.

use crate::explain::words::shell;
use crate::model::custom::{DeclaredKind, UNLISTED};
use crate::model::{Kind, Object, group_of};

/// A pod or a workload.
pub struct Reference<'a> {
    pub kind: Kind,
    pub group: &'a str,
    pub kind_name: &'a str,
    pub resource: &'a str,
    pub name: &'a str,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidReference {
    #[error("{0} is not KIND/NAME, such as pod/web. For a file, use -f {file}", file = shell(.0))]
    Syntax(String),
    #[error("{kind} is not a pod or a workload kind. For a file, use -f {}", shell(.text))]
    Kind { kind: String, text: String },
}

impl<'a> Reference<'a> {
    /// Of kinds with one name, the built-in one is meant unless the text has a group: `job.batch.volcano.sh/train`.
    pub fn parse(text: &'a str, declared: &'a [DeclaredKind]) -> Result<Self, InvalidReference> {
        let (written, name) = text.split_once('/').ok_or_else(|| InvalidReference::Syntax(text.to_owned()))?;
        let (word, group) = written.split_once('.').unwrap_or((written, ""));
        let listed = Kind::all().filter(|kind| kind.has_pods()).map(|kind| {
            let info = kind.info();
            Self { kind, group: info.group(), kind_name: info.name, resource: info.plural, name }
        });
        let declared = declared.iter().map(|each| Self {
            kind: Kind::Workload(&UNLISTED),
            group: &each.group,
            kind_name: &each.kind,
            resource: &each.resource,
            name,
        });
        let is_named = |each: &Self| {
            let is_the_core_service = each.kind_name == "Service" && group.is_empty();
            let mut names = [each.kind_name, each.resource].into_iter().chain(each.kind.info().short_name);
            !is_the_core_service && names.any(|name| name.eq_ignore_ascii_case(word))
        };
        let best = listed.chain(declared).filter(is_named).min_by_key(|each| !group.ends_with(each.group));
        best.ok_or_else(|| InvalidReference::Kind { kind: written.to_owned(), text: text.to_owned() })
    }

    pub fn is(&self, object: &Object, namespace: &str) -> bool {
        let ((api_version, kind_name), metadata) = (object.type_name(), object.metadata());
        (group_of(api_version), kind_name, metadata.name.as_str()) == (self.group, self.kind_name, self.name)
            && (metadata.namespace == namespace || !self.kind.is_namespaced())
    }
}
