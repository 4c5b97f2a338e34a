//! How the API serves a kind, and when berth reads it.

pub const POLICY_CONFIG_MAP: &str = "berth-policy";
pub const WATCH_PODS_FLAG: &str = "--watch-pods";
pub const WATCH_CLAIMS_FLAG: &str = "--watch-claims";

/// How the API serves a kind, and what berth reads of it.
#[derive(Clone, Copy, Debug)]
pub struct KindInfo {
    /// The version that berth writes. It reads every version alike.
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    /// Its name in logs and metrics: the plural, unless another kind has that too.
    pub title: &'static str,
    pub short_name: Option<&'static str>,
    pub scope: Scope,
    pub watch: Watch,
    pub field_selector: Option<&'static str>,
    /// Where this is not empty, berth reads these objects of the kind and no other.
    pub only: &'static [NamedObject],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespaced,
}

/// When the server watches a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watch {
    /// Isolation depends on it, so the server is not ready until it has read it.
    Required,
    Always,
    /// A custom resource, whose definition may come and go.
    IfInstalled,
    /// Only under this flag of `berth serve`. The commands do without it where they may not list it.
    UnderFlag(&'static str),
    /// Only the commands read it, and do without it where they may not list it.
    NotByTheServer,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedObject {
    pub home: Home,
    pub name: &'static str,
    pub watch: Watch,
}

/// The namespace of a named object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Berth,
    /// Any. Whoever may not look in them all looks in this one.
    Anywhere {
        usually: &'static str,
    },
}

pub const POLICY: NamedObject = NamedObject { home: Home::Berth, name: POLICY_CONFIG_MAP, watch: Watch::Required };
pub const AUTOSCALER_STATUS: NamedObject = NamedObject {
    home: Home::Anywhere { usually: "kube-system" },
    name: "cluster-autoscaler-status",
    watch: Watch::Always,
};

impl KindInfo {
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str, scope: Scope) -> Self {
        Self {
            api_version,
            name,
            plural,
            title: plural,
            scope,
            short_name: None,
            watch: Watch::Never,
            field_selector: None,
            only: &[],
        }
    }

    pub const fn short_name(self, short_name: &'static str) -> Self {
        Self { short_name: Some(short_name), ..self }
    }

    pub const fn title(self, title: &'static str) -> Self {
        Self { title, ..self }
    }

    pub const fn watch(self, watch: Watch) -> Self {
        Self { watch, ..self }
    }

    pub const fn field_selector(self, selector: &'static str) -> Self {
        Self { field_selector: Some(selector), ..self }
    }

    pub const fn only(self, only: &'static [NamedObject]) -> Self {
        Self { only, ..self }
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
