//! berth's decisions as a library.

use crate::admission::{MatchedSelector, Phase, Purpose, Review};
use crate::analysis::check;
use crate::analysis::check::report::Report;
use crate::files::{self, ClusterFiles, Input, Maker, Reading, Source};
use crate::state::{Inventory, Snapshot};
use crate::tenancy::DEFAULT_NAMESPACE;

/// Input that berth cannot read. Its message names the cause, and the line where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// A cluster that does not change, and the decisions that berth makes on it.
pub struct Offline {
    inventory: Inventory,
    snapshot: Snapshot,
}

impl Offline {
    /// `cluster` is what `--cluster` reads. `policy` overrides the one in it, as `--policy` does.
    pub fn new(cluster: &str, policy: Option<&str>) -> Result<Self, Error> {
        let mut read = ClusterFiles::default();
        read.read(Source::new("cluster", cluster.to_owned()).stream(), |_, _| {}).map_err(error)?;
        let mut inventory = read.inventory;
        let policy = match policy {
            Some(text) => files::policy::parse(&Source::new("policy", text.to_owned()), DEFAULT_NAMESPACE),
            None => files::policy::of_cluster(&inventory, DEFAULT_NAMESPACE),
        };
        let policy = policy.map_err(error)?;
        inventory.settle(&policy);
        Ok(Self { snapshot: inventory.snapshot(policy), inventory })
    }

    /// What `berth check -o json` prints for these manifests. Fails if any of them cannot be read.
    pub fn check(&self, manifests: &str) -> Result<serde_json::Value, Error> {
        let mut input = Input::default();
        input.read(
            &Source::new("manifests", manifests.to_owned()).into(),
            Maker::Unknown,
            Reading { namespace: "default", imposed_namespace: None, declared: &self.snapshot.policy().workload_kinds },
        );
        input.resolve(|kind, namespace, name| self.inventory.find(kind, namespace, name)?.downcast().cloned());
        input.errors.first().map_or(Ok(()), |first| Err(error(first)))?;
        let snapshot = check::with_context(&self.snapshot, &input);
        let results = check::manifests(&self.inventory, &snapshot, &input, Purpose::DryRun);
        let diagnostics: Vec<_> = check::diagnostics(&results).chain(check::about_files(&input)).collect();
        serde_json::to_value(Report::new(&snapshot, &results, &diagnostics, &[], &[])).map_err(error)
    }

    /// The body that `POST /mutate` answers this AdmissionReview with.
    pub fn mutate(&self, review: &[u8]) -> Result<Vec<u8>, Error> {
        self.answer(review, Phase::Mutate)
    }

    /// The body that `POST /validate` answers this AdmissionReview with.
    pub fn validate(&self, review: &[u8]) -> Result<Vec<u8>, Error> {
        self.answer(review, Phase::Validate)
    }

    fn answer(&self, review: &[u8], phase: Phase) -> Result<Vec<u8>, Error> {
        let review = Review::parse(review).map_err(error)?;
        Ok(review.respond(&review.decide(
            &self.snapshot,
            phase,
            MatchedSelector::Any,
            None,
            &self.snapshot.cluster.review_budget(),
        )))
    }
}
