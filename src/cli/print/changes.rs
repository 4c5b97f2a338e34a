//! The previews and the progress of `dedicate` and `repair`.

use std::io::{self, Write};

use super::lists::section;
use super::{DOUBTFUL, paint};
use crate::actions::evict::{Progress, title};
use crate::analysis::Diagnostic;
use crate::analysis::changes::dedicate::{self, Direction, Preview};
use crate::analysis::changes::impact::Impact;
use crate::analysis::changes::repair;
use crate::analysis::stored::daemon_sets::Repin;
use crate::explain::words::{count, inert, shell, some};
use crate::model::{Pod, Text};
use crate::scheduling::IndexedNode;
use crate::state::Inventory;
use crate::tenancy::{LabelAndTaint, MODE_LABEL};

fn line(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "{}", inert(text))
}

fn warn(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "{} {}", paint(DOUBTFUL, "warning:"), inert(text))
}

fn repins(out: &mut dyn Write, repins: &[Repin]) -> io::Result<()> {
    let list = |verb, nodes: &[Text]| {
        if nodes.is_empty() { String::new() } else { format!("; {verb} {}", some(nodes.iter(), 5)) }
    };
    for repin in repins {
        let name = format!("{}/{}", repin.daemon_set.metadata.namespace, repin.daemon_set.metadata.name);
        let (leaves, takes) = (list("leaves", &repin.loses), list("takes", &repin.gains));
        line(out, &format!("daemonset {name}: patch its template anew, which restarts its pods{leaves}{takes}"))?;
        for presumed in repin.presumed_additions() {
            line(out, &format!("  remove {presumed}, which looks like berth's, though no record says so"))?;
        }
    }
    Ok(())
}

fn impact(out: &mut dyn Write, impact: &Impact) -> io::Result<()> {
    let Impact { stranded, overfilled, daemon_evictions, outdated, waiting, misplaced, not_checked } = impact;
    section(out, "These keep running where they may not, and need a restart:", misplaced)?;
    section(out, "These would have to wait for their next pod:", waiting)?;
    section(out, "These need `berth repair` afterwards:", outdated)?;
    section(out, "These would be stranded:", stranded)?;
    section(out, "These would have too little room:", overfilled)?;
    section(out, "These DaemonSets would lose pods:", daemon_evictions)?;
    super::not_checked(out, "", not_checked)?;
    writeln!(
        out,
        "{} stranded, {} short of room, {} losing pods, {} to restart",
        stranded.len(),
        overfilled.len(),
        count(daemon_evictions.len(), "DaemonSet"),
        count(misplaced.len(), "pod")
    )
}

fn node_change(plan: &dedicate::Plan, old: &IndexedNode, new: &IndexedNode) -> String {
    let (label_and_taint @ LabelAndTaint { label_key, taint_key, .. }, mut steps) = (&plan.label_and_taint, Vec::new());
    if plan.direction == Direction::Release {
        for (what, had, has) in [
            (
                format!("label {label_key}"),
                label_and_taint.is_label_in(&old.labels),
                label_and_taint.is_label_in(&new.labels),
            ),
            (format!("taint {taint_key}"), label_and_taint.is_taint_on(old), label_and_taint.is_taint_on(new)),
        ] {
            if had {
                steps.push(format!("{} the {what}", if has { "keep" } else { "remove" }));
            }
        }
    } else if (&old.labels, &old.taints) != (&new.labels, &new.taints) {
        steps.push(format!(
            "label {label_key}={}, taint {}",
            new.labels.value(label_key).unwrap_or_default(),
            label_and_taint.taint()
        ));
    }
    if steps.is_empty() {
        "update berth's annotations, and change no label or taint".to_owned()
    } else {
        steps.join(", ")
    }
}

pub fn dedication(out: &mut dyn Write, plan: &dedicate::Plan, outcome: &Preview) -> io::Result<()> {
    let (key, group, label_and_taint, after) =
        (&plan.before.policy().key, &plan.group, &plan.label_and_taint, &outcome.after);
    for new in &plan.nodes {
        let old = plan.before.node(&new.name).unwrap_or(new);
        line(out, &format!("node {}: {}", new.name, node_change(plan, old, new)))?;
    }
    for name in plan.namespaces.iter().map(|namespace| &namespace.metadata.name) {
        let change = match (plan.direction, plan.before.access(name).group, after.access(name).group) {
            (Direction::Release, _, Some(next)) => format!("remove the label {key}, which leaves it in group {next}"),
            (Direction::Release, _, None) => format!("remove the label {key}"),
            (Direction::Move, Some(former), _) => format!("label {key}={group}, which takes it from group {former}"),
            _ => format!("label {key}={group}"),
        };
        line(out, &format!("namespace {name}: {change}"))?;
    }
    repins(out, &outcome.repins)?;

    if after.tenancy.is_guarded(group) && after.tenancy.nodes_of(&after.cluster.nodes, [group]).is_clear() {
        warn(out, &format!("group {group} will be guarded, and will have no node"))?;
    }
    if plan.direction == Direction::Release {
        if after.policy().names(group) && plan.nodes.iter().any(|node| label_and_taint.is_label_in(&node.labels)) {
            let label = label_and_taint.label_text();
            warn(
                out,
                &format!("the nodes keep the label {label}, so they are the group's until it leaves the policy"),
            )?;
        }
        if plan.nodes.iter().any(|node| label_and_taint.is_taint_on(node)) {
            let taint = label_and_taint.taint();
            warn(
                out,
                &format!(
                    "the nodes keep the taint {taint}, which berth has no record of adding. Without berth, a pod needs its own toleration there"
                ),
            )?;
        }
    }
    for (name, mode) in &outcome.unpatched {
        let text = format!(
            "namespace {name} is in {} mode, which adds no toleration, so its new pods cannot use the nodes of {group} \
             unless they have their own. First go to permissive mode: kubectl label namespace {} {MODE_LABEL}=permissive --overwrite",
            mode.as_str(),
            shell(name)
        );
        warn(out, &text)?;
    }
    writeln!(out)?;
    impact(out, &outcome.impact)
}

/// `stuck` are the pods that `repair` would then leave where they are.
pub fn after_a_move(out: &mut dyn Write, outcome: &Preview, stuck: &[Diagnostic]) -> io::Result<()> {
    if !outcome.impact.misplaced.is_empty() {
        writeln!(out, "\nThe running pods stay until they are restarted, or `berth repair --evict` moves them.")?;
    }
    section(out, "It could not move these:", stuck)
}

/// `unasked` is how many pods `--evict` would move.
pub fn repair(
    out: &mut dyn Write,
    inventory: &Inventory,
    plan: &repair::Plan,
    changes: &Impact,
    unasked: usize,
) -> io::Result<()> {
    section(out, "Left as they are:", &plan.left)?;
    for (node, group) in &plan.taints {
        line(out, &format!("node {node}: taint {}", plan.after.tenancy.label_and_taint(group).taint()))?;
    }
    repins(out, &plan.repins)?;
    for pod in &plan.evictions {
        let place = if pod.spec.node_name.is_empty() {
            "while it is Pending".to_owned()
        } else {
            format!("from {}", pod.spec.node_name)
        };
        line(out, &format!("pod {}: evict {place}", title(pod)))?;
    }
    for pod in plan.evictions.iter().filter(|pod| !pod.spec.node_name.is_empty()) {
        if let Some(volume) = pod.spec.volumes.local_data() {
            warn(out, &format!("pod {} will lose the data in {volume}", title(pod)))?;
        }
        if inventory.controller_of(pod).is_some_and(|workload| workload.replicas() == 1) {
            warn(
                out,
                &format!("pod {} is the only replica, so it is down until its replacement is Ready", title(pod)),
            )?;
        }
    }
    if !plan.is_empty() && !changes.is_empty() {
        writeln!(out).and_then(|()| impact(out, changes))?;
    }
    if unasked > 0 {
        writeln!(out, "{} in the wrong place: give --evict to move them", count(unasked, "pod"))?;
    }
    Ok(())
}

/// How far the evictions have come.
pub struct Tally {
    all: usize,
    moved: usize,
    gone: usize,
    pub held: usize,
}

impl Tally {
    pub fn of(all: usize) -> Self {
        Self { all, moved: 0, gone: 0, held: 0 }
    }

    pub fn tell(&mut self, out: &mut dyn Write, pod: &Pod, progress: Progress) -> io::Result<()> {
        let text = match progress {
            Progress::Evicted => "evicted".to_owned(),
            Progress::Replaced { node } => {
                self.moved += 1;
                format!("replaced on {node}")
            }
            Progress::Gone => {
                self.gone += 1;
                "gone already".to_owned()
            }
            Progress::Held(why) => {
                self.held += 1;
                format!("stays: {why}")
            }
        };
        line(out, &format!("[{}/{}] pod {}: {text}", self.moved + self.gone + self.held, self.all, title(pod)))
    }

    pub fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let held = match self.held {
            0 => String::new(),
            held => format!("; {held} had to stay, so run this again later"),
        };
        writeln!(out, "moved {} of {}{held}", self.moved, count(self.all, "pod"))
    }
}
