//! Choosing nodes by name or by selector.

use super::{Failure, fail};
use crate::explain::near;
use crate::model::LabelSelector;
use crate::scheduling::{IndexedNode, NodeIndex};
use crate::survey::change;

#[derive(clap::Args)]
pub struct NodeArgs {
    /// Nodes by name, separated by commas
    #[arg(long, visible_alias = "node", value_name = "NAMES", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Nodes by label, as in kubectl: pool=a,zone in (x,y)
    #[arg(short = 'l', long, value_parser = change::selector)]
    selector: Option<LabelSelector>,
}

impl NodeArgs {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.selector.is_none()
    }

    /// A name or a selector that finds nothing is an error, since a typo must not read as "no effect".
    pub fn choose<'a>(&self, index: &'a NodeIndex, more: &[String]) -> Result<Vec<&'a IndexedNode>, Failure> {
        let all = || index.each(index.all()).map(AsRef::as_ref);
        let mut chosen: Vec<&IndexedNode> =
            self.selector.iter().flat_map(|s| all().filter(|node: &&IndexedNode| s.matches(&node.labels))).collect();
        if self.selector.is_some() && chosen.is_empty() {
            return fail("the selector matches no node");
        }
        for name in self.nodes.iter().chain(more) {
            let name = ["node/", "nodes/", "no/"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
            let Some(node) = index.get(name) else {
                let meant = near::nearest(name, all().map(|node| node.name.as_str()));
                return fail(format!(
                    "there is no node {name}{}",
                    meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default()
                ));
            };
            chosen.push(node);
        }
        chosen.sort_by_key(|node| &node.name);
        chosen.dedup_by_key(|node| &node.name);
        Ok(chosen)
    }
}
