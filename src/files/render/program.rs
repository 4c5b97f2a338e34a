//! Running the user's own `kubectl`, `kustomize` and `helm`: with no shell, no plugins and a time limit.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::explain::words::shorten;

const MOST_BYTES: u64 = 256 << 20;
const LONGEST_MESSAGE: usize = 1000;
const POLL: Duration = Duration::from_millis(5);

/// Every path here is canonical, so none can be taken for a flag, a URL or a repository's chart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Job {
    Kustomize(Overlay),
    Helm(Chart),
}

/// A folder, and what a release lays over it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Overlay {
    pub folder: PathBuf,
    pub components: Vec<PathBuf>,
    pub patches: Vec<Value>,
    /// Each has a workload's `name`, and its `count`.
    pub replicas: Vec<Value>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Chart {
    pub folder: PathBuf,
    pub release_name: String,
    pub namespace: String,
    /// The text of each values file. A later one overrides an earlier one.
    pub values: Vec<String>,
    /// Such as `--set=a=b`.
    pub settings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not on the PATH")]
    Missing(&'static str),
    #[error("{0} took more than {limit}: see --render-timeout", limit = humantime::format_duration(*.1))]
    TooSlow(&'static str, Duration),
    #[error("{0} printed more than {limit} MiB", limit = MOST_BYTES >> 20)]
    TooLong(&'static str),
    #[error("{0} says: {1}")]
    Refused(&'static str, String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Overlay {
    pub fn adds_nothing(&self) -> bool {
        self.components.is_empty() && self.patches.is_empty() && self.replicas.is_empty()
    }

    fn build(&self, scratch: &Path, limit: Duration) -> Result<String, Failure> {
        let mut folder = self.folder.as_path();
        if !self.adds_nothing() {
            // kustomize takes no absolute path.
            let to_the_root = "../".repeat(scratch.canonicalize()?.components().count() - 1);
            let relative =
                |path: &PathBuf| format!("{to_the_root}{}", path.display().to_string().trim_start_matches('/'));
            let components: Vec<_> = self.components.iter().map(relative).collect();
            let own = json!({
                "resources": [relative(&self.folder)], "components": components, "patches": self.patches, "replicas": self.replicas,
            });
            fs::write(scratch.join("kustomization.yaml"), own.to_string())?;
            folder = scratch;
        }
        let with = |program, verb: &str| run(program, &[verb.into(), folder.into()], scratch, limit);
        match with("kubectl", "kustomize") {
            Err(Failure::Missing(_)) => with("kustomize", "build").map_err(|failure| match failure {
                Failure::Missing(_) => Failure::Missing("kubectl or kustomize"),
                other => other,
            }),
            outcome => outcome,
        }
    }
}

impl Chart {
    fn render(&self, scratch: &Path, limit: Duration) -> Result<String, Failure> {
        let mut arguments: Vec<OsString> = vec!["template".into(), format!("--namespace={}", self.namespace).into()];
        for (at, text) in self.values.iter().enumerate() {
            let name = format!("values-{at}.yaml");
            fs::write(scratch.join(&name), text)?;
            arguments.extend(["--values".into(), scratch.join(name).into()]);
        }
        arguments.extend(self.settings.iter().map(OsString::from));
        arguments.extend(["--".into(), self.release_name.clone().into(), self.folder.clone().into()]);
        run("helm", &arguments, scratch, limit)
    }
}

impl Job {
    fn run(&self, limit: Duration) -> Result<String, Failure> {
        let scratch = tempfile::tempdir()?;
        match self {
            Self::Kustomize(overlay) => overlay.build(scratch.path(), limit),
            Self::Helm(chart) => chart.render(scratch.path(), limit),
        }
    }
}

/// Its output goes to files, which unlike pipes can be read whole once it has been killed, whatever it has started.
fn run(program: &'static str, arguments: &[OsString], scratch: &Path, limit: Duration) -> Result<String, Failure> {
    let [out, err, no_plugins] = ["out", "err", "no-plugins"].map(|name| scratch.join(name));
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(File::create(&out)?).stderr(File::create(&err)?);
    command.env("HELM_PLUGINS", no_plugins).env("HELM_NO_PLUGINS", "1").env("GIT_TERMINAL_PROMPT", "0");
    let mut child = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Failure::Missing(program)),
        spawned => spawned?,
    };
    let started = Instant::now();
    let status = loop {
        let status = child.try_wait()?;
        let is_too_long = out.metadata()?.len() + err.metadata()?.len() > MOST_BYTES;
        match status {
            Some(status) if !is_too_long => break status,
            None if !is_too_long && started.elapsed() < limit => thread::sleep(POLL),
            _ => {
                child.kill()?;
                child.wait()?;
                return Err(if is_too_long { Failure::TooLong(program) } else { Failure::TooSlow(program, limit) });
            }
        }
    };
    if status.success() {
        return Ok(fs::read_to_string(out)?);
    }
    let said = fs::read_to_string(err)?;
    let lines = said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("# Warning"));
    let message = lines.collect::<Vec<_>>().join(" ");
    let message = if message.is_empty() { status.to_string() } else { shorten(&message, LONGEST_MESSAGE).into_owned() };
    Err(Failure::Refused(program, message))
}

/// One at a time on each core.
pub fn run_all(jobs: Vec<&Job>, limit: Duration) -> Vec<(Job, Result<String, Failure>)> {
    jobs.into_par_iter().map(|job| (job.clone(), job.run(limit))).collect()
}
