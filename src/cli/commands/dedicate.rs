//! `berth dedicate`.

use crate::actions::dedicate::{Unpatchable, apply};
use crate::analysis::changes::dedicate::{Direction, Plan};
use crate::analysis::changes::repair;
use crate::cli::args::consent::Consent;
use crate::cli::args::load::ClusterArgs;
use crate::cli::args::nodes::NodeArgs;
use crate::cli::args::values;
use crate::cli::{Exit, Failure, fail, note, output, print};
use crate::cluster::Wanted;
use crate::explain::words::count;
use crate::model::Text;

/// Give a tenant its nodes: preview, then label and taint nodes and label namespaces
///
/// The taint is NoSchedule, so running pods stay where they are: `berth repair --evict` moves them. Running it twice
/// changes nothing more.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth dedicate team-a --nodes n1,n2 --namespaces shop
  berth dedicate team-a -l pool=a -n shop --yes
  berth dedicate team-b -n shop --move
  berth dedicate team-a --undo")]
pub struct Args {
    /// The group's name, a label value
    #[arg(value_parser = values::group)]
    group: Text,
    #[command(flatten)]
    nodes: NodeArgs,
    /// The tenant's namespaces, separated by commas
    #[arg(short, long, visible_alias = "namespace", value_name = "NAMES", value_delimiter = ',', value_parser = values::namespace)]
    namespaces: Vec<String>,
    /// Release the nodes and namespaces named, or with none named, all of the group's
    #[arg(long)]
    undo: bool,
    /// Take the namespaces from the group that they are in, and their DaemonSets with them
    #[arg(long = "move", conflicts_with = "undo", requires = "namespaces")]
    take: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    if !args.undo && args.nodes.is_empty() && args.namespaces.is_empty() {
        return fail("name what to dedicate: --nodes, -l or --namespaces");
    }
    args.consent.check(source)?;
    let loaded = source.load(Wanted::Everything)?;
    let before = loaded.snapshot();
    let direction = match (args.undo, args.take) {
        (true, _) => Direction::Release,
        (_, true) => Direction::Move,
        _ => Direction::Dedicate,
    };
    let (nodes, namespaces) = (args.nodes.choose(&before, &[])?, args.namespaces.iter().map(Into::into).collect());
    let plan = Plan::new(&before, &args.group, direction, nodes, namespaces)?;
    let outcome = plan.preview(&loaded.inventory);
    if plan.nodes.is_empty() && plan.namespaces.is_empty() && outcome.repins.is_empty() {
        return output(|out| writeln!(out, "nothing to change")).map(|()| Exit::Passed);
    }
    output(|out| print::changes::dedication(out, &plan, &outcome))?;
    if direction == Direction::Move {
        let mut stuck = repair::Plan::new(&loaded.inventory, &outcome.after, repair::LocalData::Keep).left;
        stuck.retain(|left| {
            left.object.kind == "Pod" && args.namespaces.iter().any(|name| *name == left.object.namespace)
        });
        output(|out| print::changes::after_a_move(out, &outcome, &stuck))?;
    }
    if !args.consent.accepts(&outcome.impact, &loaded) {
        return Ok(Exit::Found);
    }
    let Some(live) = args.consent.target(&loaded)? else { return Ok(Exit::Passed) };
    let again = "Nothing will add the toleration to the tenant's pods. Apply all the same?";
    if !args.consent.is_given("Apply?") || (!outcome.unpatched.is_empty() && !args.consent.is_given(again)) {
        return Ok(Exit::Found);
    }
    let unpatchable =
        if args.undo && args.consent.allow_daemon_evictions { Unpatchable::Skip } else { Unpatchable::Stop };
    let patched = live.runtime.block_on(apply(&live.api, &plan, &outcome, unpatchable))?;
    if patched < outcome.repins.len() {
        note("you may not patch some of the DaemonSets above: have someone who may run `berth repair`");
    }
    let changed = format!("{} and {}", count(plan.nodes.len(), "node"), count(plan.namespaces.len(), "namespace"));
    let repinned = match patched {
        0 => String::new(),
        some => format!(", and patched {}", count(some, "DaemonSet")),
    };
    output(|out| writeln!(out, "\nchanged {changed}{repinned}")).map(|()| Exit::Passed)
}
