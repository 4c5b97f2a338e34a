//! `berth check`.

use std::path::{Path, PathBuf};

use super::load::{self, ClusterArgs, Extent, Loaded};
use super::{Exit, Failure, fail, note, output, print};
use crate::admission::Snapshot;
use crate::manifest::{self, Error, Input, Source};
use crate::model::{Kind, Object};
use crate::survey::check::{self, Checked};
use crate::survey::report::Report;

/// Dry-run admission of manifests, AdmissionReviews or a live object
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  berth check -f deploy/ --cluster prod.json
  helm template . | berth check -f - -n shop --cluster prod.json -o sarif
  berth check pod/web -n shop")]
pub struct Args {
    /// A live pod or workload, such as pod/web or deployment/api
    #[arg(value_name = "KIND/NAME", required_unless_present = "filenames", conflicts_with = "filenames", num_args = 1..=2)]
    object: Vec<String>,
    #[command(flatten)]
    manifests: ManifestArgs,
    /// yaml prints the pods as they would be stored
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    /// Exit 0 although a kind that berth does not know holds a pod template
    #[arg(long)]
    allow_unchecked: bool,
}

#[derive(clap::Args)]
pub struct ManifestArgs {
    /// A file, a folder (read recursively), or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    filenames: Vec<PathBuf>,
    /// The namespace of objects that name none [default: the context's, or `default`]
    #[arg(short, long, value_parser = load::namespace)]
    namespace: Option<String>,
    /// Accepted for kubectl's sake: folders are always read recursively
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
    Sarif,
    Junit,
}

impl ManifestArgs {
    pub fn load_cluster(&self, source: &ClusterArgs) -> Result<Loaded, Failure> {
        let paths = self.filenames.iter().chain(&source.files).chain(&source.policy);
        if paths.filter(|path| *path == Path::new("-")).count() > 1 {
            return fail("standard input can be read only once");
        }
        source.load(Extent::Decisions)
    }

    fn namespace<'a>(&'a self, loaded: &'a Loaded) -> &'a str {
        self.namespace.as_deref().unwrap_or(loaded.default_namespace())
    }

    /// Goes on past a bad file. An empty one is an error unless it is one of several in a folder: a step that failed
    /// earlier in a pipeline must not pass for a clean result.
    pub fn read(&self, loaded: &Loaded) -> Input {
        let mut input = Input::default();
        for argument in &self.filenames {
            let before = (input.documents, input.errors.len());
            let mut name = argument.display().to_string();
            for path in manifest::expand(argument) {
                match path.and_then(|path| Source::read(&path)) {
                    Ok(source) if argument.is_dir() => input.read(source, self.namespace(loaded)),
                    Ok(source) => {
                        name.clone_from(&source.name);
                        input.read(source, self.namespace(loaded));
                    }
                    Err(error) => input.errors.push(error),
                }
            }
            if before == (input.documents, input.errors.len()) {
                input.errors.push(Error::in_file(name, "it is empty: there are no objects to check"));
            }
        }
        input
    }
}

fn find(args: &Args, loaded: &Loaded) -> Result<Object, Failure> {
    let reference = args.object.join("/");
    let Some((kind, name)) = reference.split_once('/') else {
        return fail(format!("{reference} is not KIND/NAME, such as pod/web. For a file, use -f {reference}"));
    };
    let word = kind.split('.').next().unwrap_or(kind).to_ascii_lowercase();
    let mut kinds = Kind::ALL.into_iter().filter(|kind| matches!(kind, Kind::Pod | Kind::Workload(_)));
    let is_named = |kind: &Kind| {
        [kind.info().name, kind.info().plural, kind.info().short].iter().any(|name| name.eq_ignore_ascii_case(&word))
    };
    let Some(kind) = kinds.find(is_named).filter(|_| !word.is_empty()) else {
        return fail(format!("{kind} is not a pod or a workload kind. For a file, use -f {reference}"));
    };
    let namespace = args.manifests.namespace(loaded);
    let found = match (loaded.inventory.find(kind, namespace, name), &loaded.live) {
        (None, Some(live)) => live.runtime.block_on(live.api.read(kind, namespace, name))?,
        (found, _) => found.cloned(),
    };
    found.map_or_else(|| fail(format!("there is no {} {name} in namespace {namespace}", kind.info().name)), Ok)
}

pub fn run(args: &Args, source: &ClusterArgs) -> Result<Exit, Failure> {
    let loaded = args.manifests.load_cluster(source)?;
    if args.object.is_empty() {
        let input = args.manifests.read(&loaded);
        let snapshot = check::with_context(&loaded.snapshot(), &input);
        return report(args, &snapshot, &check::manifests(&snapshot, &input), &input.errors);
    }
    let object = find(args, &loaded)?;
    let (mut snapshot, is_listed) = (
        loaded.snapshot(),
        loaded.inventory.find(object.kind, &object.metadata().namespace, &object.metadata().name).is_some(),
    );
    if !is_listed && object.kind == Kind::Pod {
        // It is not among the residents, so there is no room of its own to give back.
        snapshot.cluster.residents = None;
    }
    match check::live(&snapshot, &object) {
        Some((snapshot, checked)) => report(args, &snapshot, &[checked], &[]),
        None => fail(format!("{} has no pod template", args.object.join("/"))),
    }
}

fn report(args: &Args, snapshot: &Snapshot, results: &[Checked], errors: &[Error]) -> Result<Exit, Failure> {
    errors.iter().for_each(note);
    if matches!(args.output, Format::Yaml) {
        for (checked, denial) in results.iter().filter_map(|checked| Some((checked, checked.decision.denial()?))) {
            note(format!("{} is left out: {}", checked.title(), denial.message().replace("\n  ", "; ")));
        }
    }
    output(|out| match args.output {
        Format::Text => print::text::results(out, snapshot, results, errors.len()),
        Format::Json => print::json(out, &Report::new(snapshot, results, errors)),
        Format::Yaml => {
            let mut pods = results.iter().filter(|checked| checked.decision.allowed()).filter_map(Checked::stored);
            pods.try_for_each(|pod| writeln!(out, "---").and_then(|()| print::yaml(out, &pod)))
        }
        Format::Sarif => print::json(out, &print::sarif::log(results, errors)),
        Format::Junit => print::junit::write(out, "berth check", results.iter().map(print::junit::Case::of), errors),
    })?;
    let passes = |checked: &Checked| checked.decision.allowed() || (args.allow_unchecked && checked.is_unchecked());
    Ok(if errors.is_empty() { Exit::found_if(!results.iter().all(passes)) } else { Exit::CouldNotEvaluate })
}
