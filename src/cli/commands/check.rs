//! `berth check`.

use std::path::{Path, PathBuf};

use crate::actions::dry_run;
use crate::admission::Purpose;
use crate::analysis::baseline::{self, Baseline, Fault};
use crate::analysis::check::reference::Reference;
use crate::analysis::check::scale::Scale;
use crate::analysis::check::{self, faults, strict};
use crate::analysis::{Diagnostic, Level};
use crate::cli::args::load::{ClusterArgs, Loaded};
use crate::cli::args::manifests::ManifestArgs;
use crate::cli::print::ReportFormat;
use crate::cli::print::check::CheckReport;
use crate::cli::{Exit, Failure, conclude, fail, note};
use crate::cluster::{FetchError, Wanted};
use crate::explain::words::count;
use crate::files::{Error, Source};
use crate::model::{Code, Kind, Object};
use crate::state::Inventory;

/// Dry-run admission of manifests, AdmissionReviews or a live object
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth check -f deploy/ --cluster prod.json
  berth check -k overlays/prod --cluster prod.json
  berth check -f . --render --cluster prod.json --strict --baseline known.json -o github
  helm template . | berth check -f - -n shop --server
  berth check deployment/web -n shop --replicas 40
  berth check pod/web -n shop")]
pub struct Args {
    /// A live pod or workload, such as pod/web, deploy/api or job.batch.volcano.sh/train
    #[arg(value_name = "KIND/NAME", num_args = 1..=2)]
    #[arg(required_unless_present_any = ["filenames", "kustomizations"])]
    #[arg(conflicts_with_all = ["filenames", "kustomizations", "render", "exclude"])]
    object: Vec<String>,
    #[command(flatten)]
    manifests: ManifestArgs,
    /// yaml prints the pods as they would be stored
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Text)]
    output: ReportFormat,
    /// List every object with its file, and fold no findings together
    #[arg(short, long)]
    verbose: bool,
    /// Exit 0 although an object has scheduling fields that berth cannot place
    #[arg(long)]
    allow_unchecked: bool,
    /// Judge as enforce mode does, and fail unless everything was checked and will run
    #[arg(long, conflicts_with = "allow_unchecked")]
    strict: bool,
    /// Fail only on findings that are not in this file, which --write-baseline or `-o json` has made
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record today's findings in this file, and pass
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// Try this many replicas, of an object's largest pod set or of the one that is named; repeatable
    #[arg(long, value_name = "[NAME=]N")]
    replicas: Vec<Scale>,
    /// Send each pod to the API server as a dry run, which needs only the right to create pods in its namespace
    #[arg(long, conflicts_with_all = ["object", "strict", "replicas"])]
    server: bool,
}

fn find(args: &Args, loaded: &Loaded) -> Result<Object, Failure> {
    let (text, namespace) = (args.object.join("/"), args.manifests.namespace(loaded));
    let reference = Reference::parse(&text, &loaded.policy.workload_kinds)?;
    let Reference { kind, group, kind_name, resource, name } = reference;
    let mut found = match (loaded.inventory.objects.iter().find(|object| reference.is(object, namespace)), &loaded.live)
    {
        (None, Some(live)) if kind.is_custom() => {
            let mut read = Inventory::default();
            let scope = kind.is_namespaced().then_some(namespace);
            if let Some(json) = live.runtime.block_on(live.api.read_custom(group, resource, scope, name))? {
                read.insert_custom(json.get(), &loaded.policy).or_else(fail)?;
            }
            read.objects.pop()
        }
        (None, Some(live)) => live.runtime.block_on(live.api.read(kind, namespace, name))?,
        (found, _) => found.cloned(),
    };
    if let Some(Object::Workload(workload)) = &mut found
        && let Some(target) =
            workload.reference.as_ref().and_then(|to| loaded.workload(Kind::Workload(to.kind), namespace, &to.name))
    {
        workload.resolve(&target);
    }
    found.map_or_else(|| fail(format!("there is no {kind_name} {name} in namespace {namespace}")), Ok)
}

fn load(args: &Args, source: &ClusterArgs) -> Result<Loaded, Failure> {
    if !args.server {
        return source.load(Wanted::Decisions).or_else(|failure| match failure {
            Failure::Fetch(FetchError::Forbidden(..)) => {
                fail(format!("{failure}. With only the right to create pods, use `berth check --server -f FILE`"))
            }
            other => Err(other),
        });
    }
    if !source.files.is_empty() {
        return fail("--server asks a live cluster, so it cannot go with --cluster");
    }
    if args.output == ReportFormat::Yaml {
        return fail("--server does not print the pods: use `kubectl apply --dry-run=server -o yaml`");
    }
    source.connect_only()
}

/// Replaces only an earlier baseline.
fn record(path: &Path, diagnostics: &[Diagnostic]) -> Result<Baseline, Failure> {
    let is_another_file =
        path.metadata().is_ok_and(|file| file.len() > 0) && Baseline::of_check(&Source::read(path)?).is_err();
    if is_another_file || path == Path::new("-") {
        return fail(format!("{} is no baseline, so it was not overwritten", path.display()));
    }
    let faults = Fault::all_of(diagnostics);
    std::fs::write(path, baseline::file_of(&faults)).map_err(|error| Error::in_file(path.display(), error))?;
    note(format!("recorded {} in {}", count(faults.len(), "finding"), path.display()));
    Ok(Baseline::new(faults, false))
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    args.manifests.check_standard_input(source, args.baseline.as_ref())?;
    let baseline = args.baseline.as_ref().map(|path| Baseline::of_check(&Source::read(path)?)).transpose()?;
    let loaded = load(args, source)?;
    // A live cluster may be asked why a pod is Pending while its policy is gone.
    if loaded.live.is_none() || args.strict {
        loaded.require_its_policy()?;
    }
    let mut input = args.manifests.read(source, &loaded)?;
    let mut object = (!args.object.is_empty()).then(|| find(args, &loaded)).transpose()?;
    for scale in &args.replicas {
        let live = object
            .iter_mut()
            .filter_map(|object| if let Object::Workload(workload) = object { Some(workload.as_mut()) } else { None });
        let mut scaled = false;
        input.workloads_mut().chain(live).for_each(|workload| scaled |= scale.apply(workload));
        if !scaled && input.errors.is_empty() {
            return fail("--replicas finds no such pod set to scale: a pod and a DaemonSet have no replicas");
        }
    }
    let mut snapshot = check::with_context(&loaded.snapshot(), &input);
    if args.strict {
        snapshot = strict::enforcing(&snapshot);
    }

    let purpose = if args.strict { Purpose::StrictDryRun } else { Purpose::DryRun };
    let mut untried = Vec::new();
    let mut results = match (&object, &loaded.live) {
        (Some(object), _) => match check::stored(&loaded.inventory, &snapshot, object) {
            Some(checked) => vec![checked],
            None => return fail(format!("{} has no pod template", args.object.join("/"))),
        },
        (None, Some(live)) if args.server => {
            let (results, errors) = live.runtime.block_on(dry_run::manifests(&live.api, &input))?;
            untried = errors;
            // Nothing is read in this way, so there is no point in saying so of each pod.
            snapshot.cluster.unread.clear();
            results
        }
        (None, _) => check::manifests(&loaded.inventory, &snapshot, &input, purpose),
    };
    if args.strict {
        strict::tighten_all(&snapshot, &mut results);
    }
    let about_files = check::about_files(&input).chain(untried.iter().map(Diagnostic::unreadable));
    let mut diagnostics: Vec<_> = check::diagnostics(&results).chain(about_files).collect();
    diagnostics.iter_mut().for_each(|diagnostic| weigh(args, diagnostic));
    let may_be_a_baseline = args.write_baseline.is_some() || args.output == ReportFormat::Json;
    if (baseline.is_some() || may_be_a_baseline) && !args.server {
        faults::add_hidden(&loaded.inventory, &snapshot, &results, purpose, &mut diagnostics);
    }
    let mut gone = Vec::new();
    if let Some(mut baseline) =
        args.write_baseline.as_ref().map(|path| record(path, &diagnostics)).transpose()?.or(baseline)
    {
        if baseline.goes_by_field {
            note("this baseline has no files or values, so it may accept a new fault: record it again");
        }
        diagnostics = baseline.apply(diagnostics, args.strict);
        gone = baseline.gone();
    }
    let (passed_over, is_verbose) = (&input.passed_over, args.verbose);
    let report = CheckReport {
        snapshot: &snapshot,
        results: &results,
        diagnostics: &diagnostics,
        passed_over,
        gone: &gone,
        is_verbose,
    };
    conclude(args.output, &report)
}

/// Gives a diagnostic the level that the flags ask for.
fn weigh(args: &Args, diagnostic: &mut Diagnostic) {
    if args.output == ReportFormat::Yaml && diagnostic.fails() && !diagnostic.is_about_a_file() {
        note(format!("{} is left out: {}", diagnostic.object, diagnostic.finding.message().replace("\n  ", "; ")));
    }
    if args.allow_unchecked && diagnostic.code() == Code::Unchecked {
        diagnostic.level = Level::Warning;
    }
    if args.strict && diagnostic.is_about_a_file() {
        diagnostic.level = diagnostic.level.max(Level::Error);
    }
}
