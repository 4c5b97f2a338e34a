//! `berth snapshot`.

use crate::cli::args::load::ClusterArgs;
use crate::cli::{Exit, Failure, output, print};
use crate::cluster::Wanted;
use crate::files::snapshot_file;

/// Print the cluster as berth sees it, for use with --cluster
///
/// It holds the policy and the time, and no Secret, environment, command, image or unrelated annotation.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth snapshot > prod.json
  berth snapshot --cluster dump.yaml --policy policy.yaml > small.json")]
pub struct Args {
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Json)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Yaml,
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let loaded = source.load(Wanted::Everything)?;
    loaded.require_its_policy()?;
    let file = snapshot_file(&loaded.inventory, &loaded.policy, loaded.taken_at);
    output(|out| match args.output {
        Format::Json => serde_json::to_writer(&mut *out, &file).map_err(Into::into).and_then(|()| writeln!(out)),
        Format::Yaml => print::yaml(out, &file),
    })?;
    Ok(Exit::Passed)
}
