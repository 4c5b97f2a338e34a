//! `berth check`.

use std::path::PathBuf;

use crate::actions::dry_run;
use crate::admission::Purpose;
use crate::analysis::baseline::Baseline;
use crate::analysis::check::reference::Reference;
use crate::analysis::check::scale::Scale;
use crate::analysis::check::{self, strict};
use crate::analysis::{Diagnostic, Level};
use crate::cli::args::load::{ClusterArgs, Loaded};
use crate::cli::args::manifests::ManifestArgs;
use crate::cli::print::ReportFormat;
use crate::cli::print::check::CheckReport;
use crate::cli::{Exit, Failure, conclude, fail, note};
use crate::cluster::{FetchError, Wanted};
use crate::files::Source;
use crate::model::{Code, Kind, Object};
use crate::state::Inventory;

/// Dry-run admission of manifests, AdmissionReviews or a live object
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth check -f deploy/ --cluster prod.json
  berth check -f . --cluster prod.json --strict --baseline known.json -o github
  helm template . | berth check -f - -n shop --server
  berth check deployment/web -n shop --replicas 40
  berth check pod/web -n shop")]
pub struct Args {
    /// A live pod or workload, such as pod/web or deployment/api
    #[arg(value_name = "KIND/NAME", required_unless_present = "filenames", conflicts_with = "filenames", num_args = 1..=2)]
    object: Vec<String>,
    #[command(flatten)]
    manifests: ManifestArgs,
    /// yaml prints the pods as they would be stored
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Text)]
    output: ReportFormat,
    /// Exit 0 although an object has scheduling fields that berth cannot place
    #[arg(long)]
    allow_unchecked: bool,
    /// Judge as enforce mode does, and fail on any pod that can never run and on anything that was not checked
    #[arg(long, conflicts_with = "allow_unchecked")]
    strict: bool,
    /// Fail only on findings that are not in this earlier output of `berth check -o json`
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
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

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    args.manifests.check_standard_input(source, args.baseline.as_ref())?;
    let baseline = args.baseline.as_ref().map(|path| Baseline::of_check(&Source::read(path)?)).transpose()?;
    let loaded = load(args, source)?;
    let mut input = args.manifests.read(source, &loaded);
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

    let mut errors = input.errors.clone();
    let mut results = match (&object, &loaded.live) {
        (Some(object), _) => match check::stored(&loaded.inventory, &snapshot, object) {
            Some(checked) => vec![checked],
            None => return fail(format!("{} has no pod template", args.object.join("/"))),
        },
        (None, Some(live)) if args.server => {
            let (results, untried) = live.runtime.block_on(dry_run::manifests(&live.api, &input))?;
            errors.extend(untried);
            // Nothing is read in this way, so there is no point in saying so of each pod.
            snapshot.cluster.unread.clear();
            results
        }
        (None, _) => {
            let purpose = if args.strict { Purpose::StrictDryRun } else { Purpose::DryRun };
            check::manifests(&loaded.inventory, &snapshot, &input, purpose)
        }
    };
    if args.strict {
        results.iter_mut().for_each(|checked| strict::tighten(&snapshot, checked));
    }
    let mut diagnostics: Vec<_> =
        check::diagnostics(&results).chain(errors.iter().map(Diagnostic::unreadable)).collect();
    if args.strict {
        diagnostics.extend(strict::unrendered(&input.passed_over));
    }
    for diagnostic in &mut diagnostics {
        if args.output == ReportFormat::Yaml && diagnostic.fails() && !diagnostic.is_about_a_file() {
            note(format!("{} is left out: {}", diagnostic.object, diagnostic.finding.message().replace("\n  ", "; ")));
        }
        if args.allow_unchecked && diagnostic.code() == Code::Unchecked {
            diagnostic.level = Level::Warning;
        }
        if let Some(baseline) = &baseline {
            baseline.mark(diagnostic, args.strict);
        }
    }
    let passed_over = &input.passed_over;
    conclude(
        args.output,
        &CheckReport { snapshot: &snapshot, results: &results, diagnostics: &diagnostics, passed_over },
    )
}
