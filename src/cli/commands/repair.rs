//! `berth repair`.

use std::time::Duration;

use crate::actions::evict::{self, EvictError, Move, Pace};
use crate::actions::repair::apply;
use crate::analysis::changes::impact::Impact;
use crate::analysis::changes::repair::{LocalData, Plan};
use crate::cli::args::consent::Consent;
use crate::cli::args::load::{ClusterArgs, Live};
use crate::cli::args::values;
use crate::cli::{Exit, Failure, note, output, print};
use crate::cluster::Wanted;
use crate::explain::words::count;

/// Correct what audit finds: preview, then taint labelled nodes, re-pin DaemonSets, and with --evict move misplaced pods
///
/// It is safe to interrupt, and running it twice changes nothing more.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth repair --dry-run
  berth repair --yes
  berth repair --evict --batch 5")]
pub struct Args {
    /// Evict each misplaced pod that has a controller, if its replacement would be admitted and would fit
    #[arg(long)]
    evict: bool,
    /// Also evict pods that have an emptyDir, hostPath, ephemeral or writable inline CSI volume, whose data is lost
    #[arg(long, requires = "evict")]
    delete_local_data: bool,
    /// How many pods, each of another workload, to evict before waiting for their replacements
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..), requires = "evict")]
    batch: u16,
    /// How long to wait for a replacement to be Ready, or for a disruption budget to recover
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = values::duration, requires = "evict")]
    timeout: Duration,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    args.consent.check(source)?;
    let loaded = source.load(Wanted::Everything)?;
    let before = loaded.snapshot();
    let local_data = if args.delete_local_data { LocalData::Delete } else { LocalData::Keep };
    let mut plan = Plan::new(&loaded.inventory, &before, local_data);
    let mut moves = Vec::new();
    if args.evict
        && let Some(live) = &loaded.live
    {
        moves = live.runtime.block_on(evict::vet(&live.api, &loaded.inventory, &mut plan))?;
    }
    let unasked = if args.evict { 0 } else { std::mem::take(&mut plan.evictions).len() };
    let impact = Impact::of(&loaded.inventory, &before, &plan.after, &plan.repins);
    output(|out| print::changes::repair(out, &loaded.inventory, &plan, &impact, unasked))?;
    if plan.is_empty() {
        return output(|out| writeln!(out, "nothing to change")).map(|()| Exit::Passed);
    }
    if !args.consent.accepts(&impact, &loaded) {
        return Ok(Exit::Found);
    }
    let Some(live) = args.consent.target(&loaded)? else { return Ok(Exit::Passed) };
    if !args.consent.is_given("Apply?") {
        return Ok(Exit::Found);
    }
    live.runtime.block_on(apply(&live.api, &before, &plan))?;
    output(|out| {
        writeln!(
            out,
            "\ntainted {} and patched {}",
            count(plan.taints.len(), "node"),
            count(plan.repins.len(), "DaemonSet")
        )
    })?;
    if moves.is_empty() { Ok(Exit::Passed) } else { move_pods(args, live, &plan, moves) }
}

fn move_pods(args: &Args, live: &Live, plan: &Plan, moves: Vec<Move>) -> Result<Exit, Failure> {
    let (pace, mut tally) =
        (Pace { at_once: args.batch.into(), timeout: args.timeout }, print::changes::Tally::of(moves.len()));
    let tell = |pod: &_, progress: evict::Progress| drop(output(|out| tally.tell(out, pod, progress)));
    let outcome = live.runtime.block_on(evict::run(&live.api, &plan.after, moves, &pace, tell));
    output(|out| tally.summary(out))?;
    match outcome {
        Ok(()) => Ok(Exit::found_if(tally.held > 0)),
        Err(error @ EvictError::Api(..)) => Err(error.into()),
        Err(stopped) => {
            note(stopped);
            Ok(Exit::Found)
        }
    }
}
