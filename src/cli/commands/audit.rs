//! `berth audit`.

use std::path::PathBuf;

use crate::analysis::audit::audit;
use crate::analysis::baseline::Baseline;
use crate::cli::args::load::ClusterArgs;
use crate::cli::args::values;
use crate::cli::print::ReportFormat;
use crate::cli::{Exit, Failure, conclude, fail};
use crate::cluster::Wanted;
use crate::files::Source;
use crate::model::Text;

/// List the groups, how full they are, and all that breaks isolation or can never run; changes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth audit
  berth audit -n shop
  berth audit --cluster prod.json -o json > known.json
  berth audit --baseline known.json --policy next.yaml -o sarif")]
pub struct Args {
    /// Only these namespaces, and their groups
    #[arg(short, long = "namespace", value_name = "NAMES", value_delimiter = ',', value_parser = values::namespace)]
    namespaces: Vec<String>,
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
    let (snapshot, namespaces) = (loaded.snapshot(), args.namespaces.iter().map(Text::from).collect::<Vec<_>>());
    let has_objects = |name: &Text| loaded.inventory.objects.iter().any(|object| object.metadata().namespace == *name);
    if let Some(unknown) = namespaces.iter().find(|name| snapshot.namespace(name).is_none() && !has_objects(name)) {
        return fail(format!("there is no namespace {unknown}"));
    }
    let mut audit = audit(&loaded.inventory, &snapshot, &namespaces);
    if let Some(mut baseline) = baseline {
        audit.diagnostics.iter_mut().filter(|each| each.fails()).for_each(|each| baseline.mark(each, false));
    }
    conclude(args.output, &audit)
}
