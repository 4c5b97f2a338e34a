//! `berth doctor`.

mod access;
mod probes;
mod setup;

use serde::Serialize;

use super::load::{self, ClusterArgs};
use super::print::{BAD, DOUBTFUL, Format, GOOD, paint};
use super::{Exit, Failure, fail, output};
use crate::cluster::{Api, Feed};
use crate::explain::words::inert;
use crate::manifest::Inventory;
use crate::model::Kind;

/// Prove through the API server that berth is reached and enforcing; stores nothing
///
/// A webhook that a firewall blocks and that fails open looks healthy by every other sign.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth doctor
  berth doctor -n shop --context prod")]
pub struct Args {
    /// Probe in these namespaces [default: one shared and one tenant namespace]
    #[arg(short, long = "namespace", value_name = "NAMES", value_delimiter = ',', value_parser = load::namespace)]
    namespaces: Vec<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It could not be checked, or is unusual.
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    message: String,
    remedy: String,
}

#[derive(Default, Serialize)]
struct Report {
    checks: Vec<Check>,
}

impl Report {
    fn ok(&mut self, name: &'static str, message: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Ok, message: message.into(), remedy: String::new() });
    }

    fn warn(&mut self, name: &'static str, message: impl Into<String>, remedy: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Warning, message: message.into(), remedy: remedy.into() });
    }

    fn fail(&mut self, name: &'static str, message: impl Into<String>, remedy: impl Into<String>) {
        self.checks.push(Check { name, status: Status::Failed, message: message.into(), remedy: remedy.into() });
    }

    fn failures(&self) -> usize {
        self.checks.iter().filter(|check| check.status == Status::Failed).count()
    }

    fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        for Check { name, status, message, remedy } in &self.checks {
            let word = match status {
                Status::Ok => paint(GOOD, "ok  "),
                Status::Warning => paint(DOUBTFUL, "warn"),
                Status::Failed => paint(BAD, "FAIL"),
            };
            writeln!(out, "{word} {name}: {}", inert(message))?;
            if !remedy.is_empty() {
                writeln!(out, "     remedy: {}", inert(remedy))?;
            }
        }
        writeln!(out, "\n{} of {} checks failed", self.failures(), self.checks.len())
    }
}

async fn examine(api: &Api, args: &Args, source: &ClusterArgs) -> Result<Report, Failure> {
    let (mut report, home) = (Report::default(), source.berth_namespace.as_str());
    let mut inventory = Inventory::default();
    for feed in [Feed::of(Kind::Namespace), Feed::policy(home)] {
        api.list(&feed, |object| object.into_iter().for_each(|object| inventory.insert(object))).await?;
    }
    let given = source.policy_file()?.map(|(policy, _)| policy);
    let policy = given.map_or_else(|| inventory.policy(home), Ok).inspect(|policy| {
        report.ok("policy", format!("valid, in {} mode", policy.mode.as_str()));
    });
    let policy = policy.unwrap_or_else(|error| {
        report.fail(
            "policy",
            error.to_string(),
            "mend it: running replicas keep the last good policy, and new ones stay unready",
        );
        Default::default()
    });
    let webhooks = setup::registrations(api, &policy, home, &mut report).await?;
    setup::certificates(api, &webhooks, home, &mut report).await;
    setup::namespace_guard(api, &mut report).await?;
    access::check(api, home, &mut report).await;
    probes::run(api, &inventory.snapshot(policy, false), &args.namespaces, home, &mut report).await?;
    Ok(report)
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    if !source.files.is_empty() {
        return fail("doctor tests a real API server, so it cannot use --cluster");
    }
    let live = source.connect()?;
    let report = live.runtime.block_on(examine(&live.api, args, source))?;
    output(|out| args.output.write(out, &report, |out| report.write(out)))?;
    Ok(Exit::found_if(report.failures() > 0))
}
