//! The flags that choose nodes.

use crate::analysis::nodes::selection;
use crate::cli::Failure;
use crate::model::LabelSelector;
use crate::scheduling::IndexedNode;
use crate::state::Snapshot;

#[derive(clap::Args)]
pub struct NodeArgs {
    /// Nodes by name, separated by commas
    #[arg(long, visible_alias = "node", value_name = "NAMES", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Nodes by label, as in kubectl: pool=a,zone in (x,y)
    #[arg(short = 'l', long, value_parser = selection::selector)]
    selector: Option<LabelSelector>,
}

impl NodeArgs {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.selector.is_none()
    }

    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }

    /// `more` are the names given as plain arguments.
    pub fn choose<'a>(&self, snapshot: &'a Snapshot, more: &[String]) -> Result<Vec<&'a IndexedNode>, Failure> {
        Ok(selection::choose(&snapshot.cluster.nodes, &[&self.nodes, more].concat(), self.selector.as_ref())?)
    }
}
