//! The command line: arguments, and one file for each command.

pub mod args;
pub mod commands;
mod print;
mod progress;
#[cfg(test)]
mod reference;

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use args::load;
use commands::{audit, check, dedicate, doctor, init, repair, serve, snapshot, test, whatif};
use print::{Report, ReportFormat};

use crate::analysis::{Diagnostic, Level};
use crate::cluster::ApiError;
use crate::explain::words::inert;
use crate::tenancy::Policy;

/// Refuses pods that no node can ever run, and keeps tenants on their dedicated nodes.
#[derive(Parser)]
#[command(
    name = "berth",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  berth init > values.yaml
  berth check -f deploy/ --cluster prod.json
  berth check pod/web -n shop
  berth audit

Exit status: 0 passed, 1 something would be denied or was found, 2 could not evaluate."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: load::ClusterArgs,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Init(init::Args),
    Check(check::Args),
    Test(test::Args),
    Snapshot(snapshot::Args),
    Audit(audit::Args),
    Whatif(whatif::Args),
    Dedicate(dedicate::Args),
    Repair(repair::Args),
    Doctor(doctor::Args),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(berth completion bash)\n  berth completion zsh > ~/.zfunc/_berth")]
    Completion {
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the policy file
    #[command(after_help = "Examples:\n  berth policy-schema > policy.schema.json")]
    PolicySchema,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Passed = 0,
    Found = 1,
    CouldNotEvaluate = 2,
}

impl Exit {
    fn of(diagnostics: &[Diagnostic]) -> Self {
        match diagnostics.iter().map(Diagnostic::weight).max() {
            None | Some(Level::Warning) => Self::Passed,
            Some(Level::Error) => Self::Found,
            Some(Level::Fatal) => Self::CouldNotEvaluate,
        }
    }

    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Passed }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The arguments ask for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
    #[error(transparent)]
    File(#[from] crate::files::Error),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Server(#[from] crate::server::Error),
    #[error(transparent)]
    Fetch(#[from] crate::cluster::FetchError),
    #[error(transparent)]
    Reference(#[from] crate::analysis::check::reference::InvalidReference),
    #[error(transparent)]
    Selection(#[from] crate::analysis::nodes::selection::SelectionError),
    #[error(transparent)]
    Plan(#[from] crate::analysis::changes::dedicate::PlanError),
    #[error(transparent)]
    Edit(#[from] crate::actions::edit::EditError),
    #[error(transparent)]
    Evict(#[from] crate::actions::evict::EvictError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn fail<T>(message: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Usage(message.into()))
}

/// A line on standard error. If that is closed, there is nobody to tell.
fn note(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "berth: {}", inert(&message.to_string()));
}

/// Prints a command's output. A reader that has had enough, as `head` has, changes nothing, the exit status included.
fn output(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), Failure> {
    let mut out = std::io::BufWriter::with_capacity(64 << 10, std::io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Output(error)),
        _ => Ok(()),
    }
}

/// Prints the result of `check`, `test` or `audit`, and returns the exit status that it calls for.
fn conclude(format: ReportFormat, report: &impl Report) -> Result<Exit, Failure> {
    // GitHub would look for commands in the notes too.
    if format != ReportFormat::Github {
        for diagnostic in report.diagnostics().iter().filter(|each| each.weight() == Level::Fatal) {
            note(diagnostic.text());
        }
    }
    if !matches!(format, ReportFormat::Text | ReportFormat::Github) {
        report.notices().iter().for_each(note);
    }
    output(|out| format.write(out, report))?;
    Ok(Exit::of(report.diagnostics()))
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let is_plugin = std::env::args_os()
        .next()
        .is_some_and(|program| Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-berth"));
    let matches = Cli::command().bin_name(if is_plugin { "kubectl berth" } else { "berth" }).get_matches();
    let Cli { command, cluster } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match command {
        Command::Serve(args) => serve::run(args, &cluster),
        Command::Init(_) => init::run(&cluster),
        Command::Check(args) => check::run(&args, &cluster),
        Command::Test(args) => test::run(&args, &cluster),
        Command::Snapshot(args) => snapshot::run(&args, &cluster),
        Command::Audit(args) => audit::run(&args, &cluster),
        Command::Whatif(args) => whatif::run(&args, &cluster),
        Command::Dedicate(args) => dedicate::run(&args, &cluster),
        Command::Repair(args) => repair::run(&args, &cluster),
        Command::Doctor(args) => doctor::run(&args, &cluster),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
            output(|out| out.write_all(&script)).map(|()| Exit::Passed)
        }
        Command::PolicySchema => output(|out| print::json(out, &schemars::schema_for!(Policy))).map(|()| Exit::Passed),
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        note(failure);
        Exit::CouldNotEvaluate
    }) as u8)
}
