//! `berth init`.

use crate::analysis::init::propose;
use crate::cli::args::load::ClusterArgs;
use crate::cli::{Exit, Failure, fail, note, output, print};
use crate::cluster::Wanted;
use crate::explain::words::count;
use crate::tenancy::Policy;

/// Print the chart's values for a running cluster: its groups, agents and settings; changes nothing
///
/// The mode is enforce only if that would deny, move and strand no running workload.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth init > values.yaml
  berth init --cluster prod.json")]
pub struct Args {}

pub fn run(source: &ClusterArgs) -> Result<Exit, Failure> {
    if source.policy.is_some() {
        return fail(
            "init writes a policy and reads none: leave out --policy, or try yours with `berth audit --policy`",
        );
    }
    let loaded = source.load(Wanted::Everything)?;
    let proposal = propose(&loaded.inventory, &source.berth_namespace)?;
    output(|out| print::init::values(out, &proposal))?;
    if loaded.policy != Policy::default() {
        note(
            "the cluster has a policy already, and these values take nothing from it: compare the two before you upgrade",
        );
    }
    if !proposal.obstacles.blocking.is_empty() {
        let obstacles = count(proposal.obstacles.blocking.len(), "obstacle");
        note(format!("the mode is audit, not enforce, because of {obstacles} that the file lists at its end"));
    }
    Ok(Exit::Passed)
}
