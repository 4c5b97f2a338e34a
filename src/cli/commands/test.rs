//! `berth test`.

use crate::admission::Purpose;
use crate::analysis::check;
use crate::analysis::check::expect::Suite;
use crate::cli::args::load::ClusterArgs;
use crate::cli::args::manifests::ManifestArgs;
use crate::cli::print::ReportFormat;
use crate::cli::print::test::TestReport;
use crate::cli::{Exit, Failure, conclude, fail};
use crate::cluster::Wanted;

/// Check manifests against their `berth.dev/expect` annotations
///
/// The annotation lists words that must all be true of the result: allowed, denied, a verdict, or a finding's code.
#[derive(clap::Args)]
#[command(mut_arg("filenames", |arg| arg.required_unless_present("kustomizations")), after_help = "\
Examples:
  berth test -f examples/suite --cluster examples/cluster.yaml --policy examples/policy.yaml
  berth test -f suite/ --cluster prod.json -o junit > report.xml")]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Text)]
    output: ReportFormat,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    args.manifests.check_standard_input(source, None)?;
    let loaded = source.load(Wanted::Decisions)?;
    loaded.require_its_policy()?;
    let input = args.manifests.read(source, &loaded)?;
    let snapshot = check::with_context(&loaded.snapshot(), &input);
    let results = check::manifests(&loaded.inventory, &snapshot, &input, Purpose::DryRun);
    let suite = Suite::of(&results, &input);
    if suite.expectations.is_empty() && suite.diagnostics.is_empty() {
        return fail("no object has a berth.dev/expect annotation, so nothing was tested");
    }
    conclude(args.output, &TestReport { suite, passed_over: &input.passed_over })
}
