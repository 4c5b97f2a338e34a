//! The flags that name manifests, which `check` and `test` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::load::{ClusterArgs, Loaded};
use super::values;
use crate::cli::{Failure, fail};
use crate::files::{self, Input, Reading, Selection};

#[derive(clap::Args)]
pub struct ManifestArgs {
    /// A file, a folder (read recursively), or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    filenames: Vec<PathBuf>,
    /// A folder with a kustomization, to build as kubectl does; repeatable
    #[arg(short = 'k', long = "kustomize", value_name = "DIR")]
    kustomizations: Vec<PathBuf>,
    /// Render the kustomizations, the Helm charts, and what Flux and Argo CD objects deploy from this repository
    #[arg(long)]
    render: bool,
    /// How long one run of kubectl, kustomize or helm may take
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = values::duration)]
    render_timeout: Duration,
    /// Pass over the files in folders that match this pattern, written as in a .gitignore; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The namespace of objects that name none [default: their kustomization's, the context's, or `default`]
    #[arg(short, long, value_parser = values::namespace)]
    namespace: Option<String>,
    /// Accepted for kubectl's sake: folders are always read recursively
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,
}

impl ManifestArgs {
    /// `other` is one more file that the command reads.
    pub fn check_standard_input(&self, source: &ClusterArgs, other: Option<&PathBuf>) -> Result<(), Failure> {
        let paths = self.filenames.iter().chain(&source.files).chain(&source.policy).chain(other);
        if paths.filter(|path| *path == Path::new("-")).count() > 1 {
            return fail("standard input can be read only once");
        }
        Ok(())
    }

    pub fn namespace<'a>(&'a self, loaded: &'a Loaded) -> &'a str {
        self.namespace.as_deref().unwrap_or(loaded.default_namespace())
    }

    pub fn read(&self, source: &ClusterArgs, loaded: &Loaded) -> Result<Input, Failure> {
        let selection = Selection {
            paths: &self.filenames,
            kustomizations: &self.kustomizations,
            renders: self.render,
            time_limit: self.render_timeout,
            excluded: &self.exclude,
            cluster_files: &source.files,
            follows_namespaces: self.namespace.is_none(),
        };
        let reading = Reading {
            namespace: self.namespace(loaded),
            imposed_namespace: None,
            declared: &loaded.policy.workload_kinds,
        };
        let mut input = files::read_manifests(&selection, reading)?;
        input.resolve(|kind, namespace, name| loaded.workload(kind, namespace, name));
        Ok(input)
    }
}
