//! `berth doctor`.

use crate::actions::doctor;
use crate::cli::args::load::ClusterArgs;
use crate::cli::args::values;
use crate::cli::print::{self, Format};
use crate::cli::{Exit, Failure, fail, output};

/// Prove through the API server that berth is reached and enforcing; stores nothing
///
/// A webhook that a firewall blocks and that fails open looks healthy by every other sign.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth doctor
  berth doctor -n shop --context prod")]
pub struct Args {
    /// Probe in these namespaces [default: one shared namespace, and one for each way of being a tenant]
    #[arg(short, long = "namespace", value_name = "NAMES", value_delimiter = ',', value_parser = values::namespace)]
    namespaces: Vec<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    if !source.files.is_empty() {
        return fail("doctor tests a real API server, so it cannot use --cluster");
    }
    let (live, policy) = (source.connect()?, source.policy_file()?.map(|file| file.policy));
    let report =
        live.runtime.block_on(doctor::examine(&live.api, &source.berth_namespace, policy, &args.namespaces))?;
    output(|out| args.output.write(out, &report, |out| print::doctor::report(out, &report)))?;
    Ok(Exit::found_if(report.failures() > 0))
}
