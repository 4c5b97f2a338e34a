//! `berth audit`.

use std::path::PathBuf;

use crate::analysis::audit::audit;
use crate::analysis::baseline::Baseline;
use crate::cli::args::load::ClusterArgs;
use crate::cli::print::ReportFormat;
use crate::cli::{Exit, Failure, conclude};
use crate::cluster::Wanted;
use crate::files::Source;

/// List the groups, and all that breaks isolation or can never run; changes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth audit
  berth audit --cluster prod.json -o json > known.json
  berth audit --baseline known.json --policy next.yaml -o sarif")]
pub struct Args {
    /// The output format
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Text)]
    output: ReportFormat,
    /// Fail only on findings that are not in this earlier output of `berth audit -o json`
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let baseline = args.baseline.as_ref().map(|path| Baseline::of_audit(&Source::read(path)?)).transpose()?;
    let loaded = source.load(Wanted::Everything)?;
    let mut audit = audit(&loaded.inventory, &loaded.snapshot());
    if let Some(baseline) = baseline {
        audit.diagnostics.iter_mut().filter(|each| each.fails()).for_each(|each| baseline.mark(each, false));
    }
    conclude(args.output, &audit)
}
