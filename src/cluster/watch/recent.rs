//! The groups as they were a moment ago. The mutating webhook may have patched a pod by those.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::Namespace;
use crate::tenancy::Tenancy;

/// Longer than a pod takes from one of berth's webhooks to the other.
const MOMENT: Duration = Duration::from_secs(5);
const MOST_NAMESPACES: usize = 1024;
/// Of one namespace, and of the groups as a whole.
const MOST_VERSIONS: usize = 3;

/// Each version with when it was replaced, the latest first.
#[derive(Default)]
pub struct Recent {
    namespaces: VecDeque<(Instant, Arc<Namespace>)>,
    tenancies: VecDeque<(Instant, Tenancy)>,
}

fn within_a_moment<T>(versions: &VecDeque<(Instant, T)>) -> impl Iterator<Item = &T> {
    versions.iter().take_while(|(replaced, _)| replaced.elapsed() < MOMENT).map(|(_, version)| version)
}

fn note<T>(versions: &mut VecDeque<(Instant, T)>, most: usize, former: T) {
    versions.truncate(within_a_moment(versions).count().min(most - 1));
    versions.push_front((Instant::now(), former));
}

impl Recent {
    pub(super) fn note_namespace(&mut self, former: Arc<Namespace>) {
        note(&mut self.namespaces, MOST_NAMESPACES, former);
    }

    pub(super) fn note_tenancy(&mut self, former: Tenancy) {
        note(&mut self.tenancies, MOST_VERSIONS, former);
    }

    pub fn versions_of(&self, namespace: &str) -> Vec<Arc<Namespace>> {
        let versions = within_a_moment(&self.namespaces).filter(|version| version.metadata.name == namespace);
        versions.take(MOST_VERSIONS).cloned().collect()
    }

    pub fn tenancies(&self) -> Vec<Tenancy> {
        within_a_moment(&self.tenancies).cloned().collect()
    }
}
