//! The one gate that a command passes before it changes a cluster: the harms that it stops at, and the question.

use std::io::Write;

use super::load::{ClusterArgs, Live, Loaded};
use crate::analysis::changes::impact::Impact;
use crate::cli::{Failure, fail, note, output};
use crate::explain::words::count;
use crate::model::Family;

#[derive(clap::Args)]
pub struct Consent {
    /// Apply without asking
    #[arg(short, long)]
    yes: bool,
    /// Only preview
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Go ahead although a workload or a pod would be left with no node that can run it
    #[arg(long)]
    allow_stranded: bool,
    /// Go ahead although running pods would have no room on the nodes that are left to them
    #[arg(long)]
    allow_overfill: bool,
    /// Go ahead although a DaemonSet would lose pods
    #[arg(long)]
    pub allow_daemon_evictions: bool,
}

impl Consent {
    pub fn check(&self, source: &ClusterArgs) -> Result<(), Failure> {
        if self.yes && !source.files.is_empty() {
            return fail("a cluster file can only be previewed: drop --yes or --cluster");
        }
        Ok(())
    }

    /// Whether a flag accepts each harm that the change would do. Where none does, this says so. A preview is held to
    /// the same, so that it tells what the real run will do. On a live cluster, a harm that berth could not check for
    /// counts too.
    pub fn accepts(&self, impact: &Impact, loaded: &Loaded) -> bool {
        let harms = [
            (&impact.stranded, self.allow_stranded, "strand", "workload", "--allow-stranded"),
            (&impact.overfilled, self.allow_overfill, "leave too little room for", "workload", "--allow-overfill"),
            (
                &impact.daemon_evictions,
                self.allow_daemon_evictions,
                "take pods from",
                "DaemonSet",
                "--allow-daemon-evictions",
            ),
        ];
        let mut accepts = true;
        for (harmed, is_allowed, harm, noun, flag) in harms {
            if !harmed.is_empty() && !is_allowed {
                note(format!(
                    "nothing was changed: this would {harm} {}. To accept that, give {flag}",
                    count(harmed.len(), noun)
                ));
                accepts = false;
            }
        }
        if loaded.live.is_none() {
            return accepts;
        }
        for family in &impact.not_checked {
            let (is_allowed, flag) = match family {
                Family::Pods => (self.allow_overfill, "--allow-overfill"),
                _ => (self.allow_stranded, "--allow-stranded"),
            };
            if !is_allowed {
                note(format!(
                    "nothing was changed: berth could not read the {}, so it cannot tell that this is safe. To go \
                     ahead unchecked, give {flag}",
                    family.as_str()
                ));
                accepts = false;
            }
        }
        accepts
    }

    /// The cluster to change. Where there is none, this says so.
    pub fn target<'a>(&self, loaded: &'a Loaded) -> Result<Option<&'a Live>, Failure> {
        let target = loaded.live.as_ref().filter(|_| !self.dry_run);
        if target.is_none() {
            output(|out| writeln!(out, "\npreview only: nothing was changed"))?;
        } else if loaded.has_lost_its_policy {
            return fail("nothing was changed: apply the chart again to bring the policy back, or give --policy FILE");
        }
        Ok(target)
    }

    pub fn is_given(&self, question: &str) -> bool {
        if self.yes {
            return true;
        }
        let _ = write!(std::io::stderr(), "\n{question} [y/N] ");
        let mut answer = String::new();
        let is_given = std::io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        if !is_given {
            note("nothing was changed: answer y, or give --yes");
        }
        is_given
    }
}
