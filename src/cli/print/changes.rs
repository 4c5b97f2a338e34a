//! The previews and the progress of `dedicate` and `repair`.

use std::io::{self, Write};

use super::analysis::{effects, problems};
use super::{DOUBTFUL, paint};
use crate::actions::evict::{Move, Progress, title};
use crate::analysis::daemon_sets::Repin;
use crate::analysis::dedicate::{self, Direction, Outcome};
use crate::analysis::whatif::Effects;
use crate::analysis::{Problem, repair};
use crate::explain::words::{count, inert, shell, some};
use crate::model::{Pod, Text};
use crate::tenancy::MODE_LABEL;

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
    repins.iter().try_for_each(|Repin { daemon_set, loses, gains, .. }| {
        let name = format!("{}/{}", daemon_set.metadata.namespace, daemon_set.metadata.name);
        line(
            out,
            &format!(
                "daemonset {name}: patch its template anew, which restarts its pods{}{}",
                list("leaves", loses),
                list("takes", gains)
            ),
        )
    })
}

pub fn dedication(out: &mut dyn Write, plan: &dedicate::Plan, outcome: &Outcome) -> io::Result<()> {
    let (key, group, marks, after) = (&plan.before.policy().key, &plan.group, &plan.marks, &outcome.after);
    for node in &plan.nodes {
        let change = match plan.direction {
            Direction::Release if plan.removes_the_label() => {
                format!("remove the label {}, remove the taint {}", marks.label_key, marks.taint_key)
            }
            Direction::Release => format!("remove the taint {}", marks.taint_key),
            _ => format!(
                "label {}={}, taint {}",
                marks.label_key,
                node.labels.value(&marks.label_key).unwrap_or_default(),
                marks.taint()
            ),
        };
        line(out, &format!("node {}: {change}", node.name))?;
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
    if plan.leaves_the_label() {
        warn(
            out,
            &format!(
                "the nodes keep the label {}, so they are the group's until it leaves the policy",
                marks.label_text()
            ),
        )?;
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
    effects(out, &outcome.effects)
}

/// `stuck` are the pods that `repair` would then leave where they are.
pub fn after_a_move(out: &mut dyn Write, outcome: &Outcome, stuck: &[Problem]) -> io::Result<()> {
    if !outcome.effects.misplaced.is_empty() {
        writeln!(out, "\nThe running pods stay until they are restarted, or `berth repair --evict` moves them.")?;
    }
    problems(out, "It could not move these:", stuck)
}

/// `unasked` is how many pods `--evict` would move.
pub fn repair(
    out: &mut dyn Write,
    plan: &repair::Plan,
    moves: &[Move],
    changes: &Effects,
    unasked: usize,
) -> io::Result<()> {
    problems(out, "Left as they are:", &plan.left)?;
    for (node, group) in &plan.taints {
        line(out, &format!("node {node}: taint {}", plan.after.tenancy.marks(group).taint()))?;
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
    for Move { pod, .. } in moves.iter().filter(|each| each.loses_data) {
        warn(out, &format!("pod {} will lose what is in its emptyDir volumes", title(pod)))?;
    }
    if !changes.is_empty() {
        writeln!(out).and_then(|()| effects(out, changes))?;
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
            held => format!("; a disruption budget holds {held}, so run this again later"),
        };
        writeln!(out, "moved {} of {}{held}", self.moved, count(self.all, "pod"))
    }
}
