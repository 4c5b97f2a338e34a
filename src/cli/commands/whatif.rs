//! `berth whatif`.

use crate::analysis::nodes::change::NodeChange;
use crate::analysis::nodes::selection;
use crate::analysis::whatif::scenario::{Change, Drain};
use crate::analysis::whatif::{WhatIf, domains};
use crate::cli::args::load::ClusterArgs;
use crate::cli::args::nodes::NodeArgs;
use crate::cli::print::{self, Format};
use crate::cli::progress::Progress;
use crate::cli::{Exit, Failure, fail, note, output};
use crate::cluster::Wanted;
use crate::explain::words::count;
use crate::model::Family;

const NOT_A_DRAIN: [&str; 4] = ["taint", "label", "cordon", "remove"];

/// Show who a taint, label, cordon, drain or node removal would evict or strand; changes nothing
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true).multiple(true)), after_help = "\
Examples:
  berth whatif n1 --taint diskfull=true:NoExecute
  berth whatif -l pool=old --drain
  berth whatif --each topology.kubernetes.io/zone --remove
  berth whatif n1 n2 --label disk- --cordon --cluster prod.json")]
pub struct Args {
    /// The nodes to change
    #[arg(value_name = "NODE")]
    names: Vec<String>,
    #[command(flatten)]
    nodes: NodeArgs,
    /// Add key=value:Effect, or remove key[:Effect]-; repeatable
    #[arg(long, group = "change", value_parser = NodeChange::taint)]
    taint: Vec<NodeChange>,
    /// Set key=value, or remove key-; repeatable
    #[arg(long, group = "change", value_parser = NodeChange::label)]
    label: Vec<NodeChange>,
    /// Mark the nodes unschedulable
    #[arg(long, group = "change")]
    cordon: bool,
    /// Lose the nodes in an outage, in which the Node objects stay, unreachable
    #[arg(long, group = "change", conflicts_with_all = ["taint", "label", "cordon"])]
    remove: bool,
    /// Cordon the nodes, and evict their pods as kubectl drain does, within their disruption budgets
    #[arg(long, group = "change", conflicts_with_all = NOT_A_DRAIN)]
    drain: bool,
    /// With --drain: evict pods that have no controller too
    #[arg(long, requires = "drain", conflicts_with_all = NOT_A_DRAIN)]
    force: bool,
    /// With --drain: evict pods that have an emptyDir too
    #[arg(long, requires = "drain", conflicts_with_all = NOT_A_DRAIN)]
    delete_emptydir_data: bool,
    /// Accepted for kubectl's sake: a drain always leaves DaemonSets' pods
    #[arg(long, hide = true, requires = "drain")]
    ignore_daemonsets: bool,
    /// Try the change on the nodes with each value of this label in turn
    #[arg(long, value_name = "LABEL")]
    each: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

impl Args {
    fn change(&self) -> Change {
        if self.remove {
            Change::Remove
        } else if self.drain {
            Change::Drain(Drain { force: self.force, deletes_local_data: self.delete_emptydir_data })
        } else {
            Change::Edit(
                self.taint
                    .iter()
                    .chain(&self.label)
                    .cloned()
                    .chain(self.cordon.then_some(NodeChange::Cordon))
                    .collect(),
            )
        }
    }
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let names_no_node = args.names.is_empty() && args.nodes.is_empty();
    if names_no_node && args.each.is_none() {
        return fail("name the nodes to change, select them with -l, or try --each LABEL");
    }
    let (loaded, change) = (source.load(Wanted::Everything)?, args.change());
    let (inventory, before) = (&loaded.inventory, loaded.snapshot());
    let index = &before.cluster.nodes;
    let nodes = if names_no_node {
        index.each(index.all()).map(AsRef::as_ref).collect()
    } else {
        args.nodes.choose(&before, &args.names)?
    };
    if !inventory.has_read(Family::Pods) {
        return fail("the cluster file has no pods, so berth cannot tell what would be evicted: use `berth snapshot`");
    }
    if args.drain && inventory.ignored.contains(&Family::Budgets) {
        return fail(
            "you may not list poddisruptionbudgets, and a drain depends on them. The ClusterRole berth-reader grants that",
        );
    }

    let (what_if, progress) = (WhatIf::new(inventory, &before, &change), Progress::new());
    if let Some(label) = &args.each {
        let lacking = selection::lacking(label, &nodes)?;
        if lacking > 0 {
            note(format!("the label {label} is missing on {}, which no domain includes", count(lacking, "node")));
        }
        let all = domains::each(&what_if, label, &nodes, &|done, total| progress.tried("domains", done, total));
        drop(progress);
        output(|out| args.output.write(out, &all, |out| print::whatif::domains(out, &all, &change)))?;
        return Ok(Exit::found_if(all.domains.iter().any(|domain| !domain.effects.survives)));
    }
    let effects = what_if.on(&nodes, args.nodes.selector(), &|done, total| progress.tried("pods", done, total));
    drop(progress);
    output(|out| args.output.write(out, &effects, |out| print::whatif::outcome(out, &effects, &change)))?;
    Ok(Exit::found_if(!effects.survives))
}
