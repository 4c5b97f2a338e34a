//! `berth dedicate`.

use std::io::Write;

use serde_json::{Value, json};

use super::load::{self, ClusterArgs, Extent};
use super::nodes::NodeArgs;
use super::{Exit, Failure, fail, note, output, print};
use crate::admission::Snapshot;
use crate::cluster::{Api, ApiError};
use crate::explain::words::count;
use crate::model::{Kind, Text, names};
use crate::survey::dedicate::Plan;
use crate::survey::whatif::effects;

const ATTEMPTS: usize = 5;

/// Give a tenant its nodes: preview, then label and taint nodes and label namespaces
///
/// The taint is NoSchedule, so running pods stay where they are. Running it twice changes nothing more.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth dedicate team-a --nodes n1,n2 --namespaces shop
  berth dedicate team-a -l pool=a -n shop --yes
  berth dedicate team-a --undo")]
pub struct Args {
    /// The group's name, a label value
    #[arg(value_parser = group)]
    group: Text,
    #[command(flatten)]
    nodes: NodeArgs,
    /// The tenant's namespaces, separated by commas
    #[arg(short, long, visible_alias = "namespace", value_name = "NAMES", value_delimiter = ',', value_parser = load::namespace)]
    namespaces: Vec<String>,
    /// Release the nodes and namespaces named, or with none named, all of the group's
    #[arg(long)]
    undo: bool,
    /// Apply without asking
    #[arg(short, long)]
    yes: bool,
    /// Go ahead although a DaemonSet would stop selecting a node, and so have its pod there deleted
    #[arg(long)]
    allow_daemon_evictions: bool,
    /// Only preview
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

fn group(text: &str) -> Result<Text, &'static str> {
    (!text.is_empty() && names::is_label_value(text)).then(|| text.into()).ok_or("not a valid label value")
}

fn plan(args: &Args, snapshot: &Snapshot) -> Result<Plan, Failure> {
    let (index, key) = (&snapshot.cluster.nodes, &snapshot.policy().key);
    let mut nodes = args.nodes.choose(index, &[])?;
    let mut namespaces: Vec<Text> = args.namespaces.iter().map(Into::into).collect();
    if nodes.is_empty() && namespaces.is_empty() {
        let members =
            index.each(index.all()).filter(|node| snapshot.tenancy.groups_of(node).any(|group| *group == args.group));
        nodes = members.map(AsRef::as_ref).collect();
        let tenants = snapshot
            .cluster
            .namespaces
            .iter()
            .filter(|(_, namespace)| namespace.metadata.labels.get(key) == Some(&args.group));
        namespaces = tenants.map(|(name, _)| name.clone()).collect();
    }
    namespaces.sort();
    namespaces.dedup();
    Plan::new(snapshot, &args.group, args.undo, &nodes, &namespaces).map_err(Failure::Message)
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    if !args.undo && args.nodes.is_empty() && args.namespaces.is_empty() {
        return fail("name what to dedicate: --nodes, -l or --namespaces");
    }
    if args.yes && !source.files.is_empty() {
        return fail("a cluster file can only be previewed: drop --yes or --cluster");
    }
    let loaded = source.load(Extent::Everything)?;
    let before = loaded.snapshot();
    let plan = plan(args, &before)?;
    if plan.is_empty() {
        return output(|out| writeln!(out, "nothing to change")).map(|()| Exit::Passed);
    }
    let after = plan.outcome(&before);
    let effects = effects(&loaded.inventory, &before, &after);
    output(|out| print::survey::plan(out, &plan, &after, &effects))?;
    let Some(live) = loaded.live.as_ref().filter(|_| !args.dry_run) else {
        return output(|out| writeln!(out, "\npreview only: nothing was changed")).map(|()| Exit::Passed);
    };
    if !effects.evictions.is_empty() && !args.allow_daemon_evictions {
        note(
            "nothing was changed: a DaemonSet's controller would delete the pods above. To accept that, give --allow-daemon-evictions",
        );
        return Ok(Exit::Found);
    }
    if !args.yes && !confirmed() {
        note("nothing was changed: answer y, or give --yes");
        return Ok(Exit::Found);
    }
    live.runtime.block_on(apply(&live.api, &plan))?;
    let changed = format!("{} and {}", count(plan.nodes.len(), "node"), count(plan.namespaces.len(), "namespace"));
    output(|out| writeln!(out, "\nchanged {changed}")).map(|()| Exit::Passed)
}

fn confirmed() -> bool {
    let _ = write!(std::io::stderr(), "\nApply? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Nodes come before namespaces, and go after them, so that a tenant is never pinned to a group with no node. Every
/// change is tried as a dry run first, so that a missing permission leaves nothing half done.
async fn apply(api: &Api, plan: &Plan) -> Result<(), Failure> {
    let nodes = plan.nodes.iter().map(|node| (Kind::Node, &node.name));
    let mut steps: Vec<_> =
        nodes.chain(plan.namespaces.iter().map(|namespace| (Kind::Namespace, &namespace.metadata.name))).collect();
    if plan.undo {
        steps.reverse();
    }
    for (query, state) in [
        ("?dryRun=All", "Nothing was changed"),
        ("", "The changes before it are made: run the command again to finish"),
    ] {
        for (kind, name) in &steps {
            if let Err(error) = change(api, plan, &Api::path(*kind, "", name), *kind, query).await {
                return fail(format!("cannot change {} {name}: {error}. {state}", kind.info().name));
            }
        }
    }
    Ok(())
}

/// A node's taints are replaced as a whole list, so the patch names the version that it was made from.
async fn change(api: &Api, plan: &Plan, path: &str, kind: Kind, query: &str) -> Result<(), ApiError> {
    let mut attempts = 0;
    loop {
        let object: Value = api.get(path).await?.unwrap_or_default();
        let metadata = &object["metadata"];
        if let Some(other) = metadata["labels"][plan.key.as_str()].as_str().filter(|other| *other != plan.group) {
            return Err(ApiError::Status {
                code: 409,
                message: format!("it has joined group {other} since the preview"),
            });
        }
        let mut patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "labels": {plan.key.as_str(): plan.label()}}});
        if kind == Kind::Node {
            patch["spec"] =
                json!({"taints": plan.taints(object["spec"]["taints"].as_array().map_or(&[], Vec::as_slice))});
        }
        attempts += 1;
        match api.patch(&format!("{path}{query}"), &patch).await?.success() {
            Err(error) if error.code() == Some(409) && attempts < ATTEMPTS => {}
            outcome => return outcome.map(drop),
        }
    }
}
