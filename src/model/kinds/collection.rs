//! What one list or watch covers.

use crate::model::{AUTOSCALER_STATUS, Home, Kind, NamedObject, POLICY, Watch};

/// All the objects of a kind, or one of them. The server keeps the health of each collection apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    pub kind: Kind,
    pub only: Option<NamedObject>,
}

impl Collection {
    pub const POLICY: Self = Self { kind: Kind::ConfigMap, only: Some(POLICY) };
    pub const AUTOSCALER_STATUS: Self = Self { kind: Kind::ConfigMap, only: Some(AUTOSCALER_STATUS) };

    pub const fn of(kind: Kind) -> Self {
        Self { kind, only: None }
    }

    /// But for the custom workload kinds, which only the commands look for.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for kind in Kind::all().filter(|kind| !kind.is_custom()) {
            match kind.info().only {
                [] => all.push(Self::of(kind)),
                objects => all.extend(objects.iter().map(|object| Self { kind, only: Some(*object) })),
            }
        }
        all
    }

    /// What a server with these flags watches.
    pub fn watched(flags: &[&str]) -> Vec<Self> {
        let is_watched = |collection: &Self| match collection.watch() {
            Watch::Required | Watch::Always | Watch::IfInstalled => true,
            Watch::UnderFlag(flag) => flags.contains(&flag),
            Watch::NotByTheServer | Watch::Never => false,
        };
        Self::all().into_iter().filter(is_watched).collect()
    }

    pub fn watch(self) -> Watch {
        self.only.map_or(self.kind.info().watch, |object| object.watch)
    }

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        self.only.map_or(self.kind.info().title, |object| object.name)
    }

    /// The one namespace that it is in, if there is one.
    pub fn namespace(self, berth_namespace: &str) -> Option<&str> {
        self.only.filter(|object| object.home == Home::Berth).map(|_| berth_namespace)
    }

    /// Where to look for it if looking everywhere is forbidden.
    pub fn usual_namespace(self) -> Option<&'static str> {
        match self.only?.home {
            Home::Anywhere { usually } => Some(usually),
            Home::Berth => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a chart template has a rule for a collection. The rules are written one list to a line.
    fn grants(template: &str, collection: Collection, verb: &str) -> bool {
        let path = format!("{}/manifests/chart/templates/{template}", env!("CARGO_MANIFEST_DIR"));
        let (text, info) = (std::fs::read_to_string(path).unwrap(), collection.kind.info());
        text.split("- apiGroups:").skip(1).any(|rule| {
            let rule = format!("apiGroups:{}", rule.split("---").next().unwrap());
            let list =
                |field: &str| rule.split_once(&format!("{field}:")).map(|(_, rest)| rest.split(']').next().unwrap());
            let has = |field, word| {
                list(field).is_some_and(|list| list.split([' ', ',', '[', '{', '\n']).any(|each| each == word))
            };
            has("apiGroups", if info.group().is_empty() { "\"\"" } else { info.group() })
                && has("resources", info.plural)
                && has("verbs", verb)
                && (list("resourceNames").is_none()
                    || collection.only.is_some_and(|only| has("resourceNames", only.name)))
        })
    }

    #[test]
    fn the_chart_grants_all_that_the_table_of_kinds_needs() {
        assert!(Collection::all().len() > 10);
        for collection in Collection::all() {
            assert!(grants("user-roles.yaml", collection, "list"), "berth-reader: {}", collection.name());
            let is_watched = !matches!(collection.watch(), Watch::NotByTheServer | Watch::Never);
            for verb in ["list", "watch"] {
                // The server lists these now and then, to count the outdated ones.
                let is_needed = is_watched || (verb == "list" && collection.kind.info().plural == "daemonsets");
                assert_eq!(grants("rbac.yaml", collection, verb), is_needed, "berth: {verb} {}", collection.name());
            }
        }
    }
}
