//! Prometheus metrics. No label takes its value from a request: `group` is from the cache.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use arc_swap::ArcSwap;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::certificates::tls::Tls;
use super::memory::Memory;
use crate::admission::{Decision, Phase, Review};
use crate::analysis::audit::capacity::Capacity;
use crate::analysis::audit::drift::Drift;
use crate::cluster::Store;
use crate::model::{Collection, Text};
use crate::scheduling::Budget;

/// A group's or a resource's name. Kubernetes limits those, but a file may hold anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Escaped(Text);

impl EncodeLabelValue for Escaped {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        encoder.write_str(&self.0.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct GroupDecision {
    group: Escaped,
    phase: &'static str,
    outcome: &'static str,
    dry_run: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct DriftKind {
    code: &'static str,
    group: Escaped,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ResourceOfNodes {
    nodes: &'static str,
    group: Escaped,
    resource: Escaped,
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

const BUCKETS: [f64; 12] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 3.0];

/// Whether series name their group. Any pod can read the metrics, and the groups are the tenants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupLabels {
    Named,
    /// Each series is the sum over all groups.
    Empty,
}

impl GroupLabels {
    fn of(self, group: &Text) -> Escaped {
        Escaped(if self == Self::Named { group.clone() } else { Text::default() })
    }
}

pub struct Metrics {
    group_labels: GroupLabels,
    registry: Registry,
    decisions: Family<Labels<7>, Counter>,
    group_decisions: Family<GroupDecision, Counter>,
    node_repairs: Family<Labels<1>, Counter>,
    pub drift: ArcSwap<Drift>,
    /// The drift in Pending pods and DaemonSets.
    pub outdated: ArcSwap<Drift>,
    /// `None` stands for the shared nodes.
    pub capacity: ArcSwap<Vec<(Option<Text>, Capacity)>>,
    durations: Family<Labels<1>, Histogram>,
    refusals: Family<Labels<1>, Counter>,
    live_reads: Family<Labels<1>, Counter>,
    confirmations: Family<Labels<1>, Counter>,
    costly: Family<Labels<1>, Counter>,
}

const OK: Labels<1> = [("result", "ok")];
const ERROR: Labels<1> = [("result", "error")];

const WITHIN: Labels<1> = [("budget", "within")];
const SPENT: Labels<1> = [("budget", "spent")];

fn flag(set: bool) -> Gauge {
    let gauge = Gauge::default();
    gauge.set(set.into());
    gauge
}

impl Metrics {
    pub fn new(group_labels: GroupLabels) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(BUCKETS);
        let mut metrics = Self {
            group_labels,
            registry: Registry::with_prefix("berth"),
            decisions: Family::default(),
            group_decisions: Family::default(),
            node_repairs: Family::default(),
            drift: ArcSwap::default(),
            outdated: ArcSwap::default(),
            capacity: ArcSwap::default(),
            durations: Family::new_with_constructor(histogram),
            refusals: Family::default(),
            live_reads: Family::default(),
            confirmations: Family::default(),
            costly: Family::default(),
        };
        let Self {
            registry,
            decisions,
            group_decisions,
            node_repairs,
            durations,
            refusals,
            live_reads,
            confirmations,
            costly,
            ..
        } = &mut metrics;
        registry.register("decisions", "Reviews answered", decisions.clone());
        registry.register(
            "group_decisions",
            "Reviews answered, by the group of their namespace",
            group_decisions.clone(),
        );
        registry.register(
            "node_repairs",
            "Taints added under repairNodes, and patches of nodes that failed",
            node_repairs.clone(),
        );
        registry.register("request_duration_seconds", "Time from a review's headers to its answer", durations.clone());
        registry.register("refused_requests", "Requests and connections refused without a review", refusals.clone());
        registry.register(
            "live_reads",
            "Reads of a namespace or node that the cache could not answer",
            live_reads.clone(),
        );
        registry.register(
            "cache_confirmations",
            "Denials that waited for the cache to be confirmed current",
            confirmations.clone(),
        );
        registry.register("costly_reviews", "Reviews that took turns on the thread for costly work", costly.clone());
        // A counter that first appears at 1 shows no increase, so an alert would miss the first failure.
        for result in [OK, ERROR] {
            live_reads.get_or_create(&result).inc_by(0);
            confirmations.get_or_create(&result).inc_by(0);
            node_repairs.get_or_create(&result).inc_by(0);
        }
        for budget in [WITHIN, SPENT] {
            costly.get_or_create(&budget).inc_by(0);
        }
        metrics
    }

    pub fn decided(&self, phase: Phase, review: &Review, group: Option<&Text>, decision: &Decision, took: Duration) {
        let (outcome, dry_run) = (decision.outcome(), if review.dry_run { "true" } else { "false" });
        let labels = [
            ("phase", phase.as_str()),
            ("kind", review.kind),
            ("verdict", decision.verdict().map_or("none", |verdict| verdict.as_str())),
            ("code", decision.code().map_or("none", |code| code.as_str())),
            ("mode", decision.mode.as_str()),
            ("outcome", outcome),
            ("dry_run", dry_run),
        ];
        self.decisions.get_or_create(&labels).inc();
        let group = self.group_labels.of(group.unwrap_or(&Text::default()));
        self.group_decisions.get_or_create(&GroupDecision { group, phase: phase.as_str(), outcome, dry_run }).inc();
        self.durations.get_or_create(&[("phase", phase.as_str())]).observe(took.as_secs_f64());
    }

    pub fn costly(&self, budget: &Budget) {
        self.costly.get_or_create(if budget.has_refused() { &SPENT } else { &WITHIN }).inc();
    }

    pub fn confirmation(&self, behind: &[Collection]) {
        self.confirmations.get_or_create(if behind.is_empty() { &OK } else { &ERROR }).inc();
    }

    pub fn node_repair(&self, is_ok: bool) {
        self.node_repairs.get_or_create(if is_ok { &OK } else { &ERROR }).inc();
    }

    pub fn refused(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn live_read(&self, is_ok: bool) {
        self.live_reads.get_or_create(if is_ok { &OK } else { &ERROR }).inc();
    }

    pub fn render(&self, store: &Store, tls: &Tls, memory: &Memory) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode_registry(&mut text, &self.registry);
        let _ = encode_registry(&mut text, &current_state(store, tls, memory, self.group_labels));
        let knows_the_pods = store.snapshot().is_some_and(|snapshot| snapshot.cluster.bound_pods.is_some());
        let _ = encode_registry(&mut text, &self.last_counts(knows_the_pods));
        let _ = encode_eof(&mut text);
        text
    }

    fn last_counts(&self, knows_the_pods: bool) -> Registry {
        let mut registry = Registry::with_prefix("berth");
        let findings = Family::<DriftKind, Gauge>::default();
        for ((code, group), count) in self.drift.load().iter().chain(self.outdated.load().iter()) {
            let kind = DriftKind { code: code.as_str(), group: self.group_labels.of(group) };
            findings.get_or_create(&kind).inc_by(*count as i64);
        }
        registry.register("drift", "Findings of `berth audit` that the server can see", findings);

        let [requested, allocatable, ratios] =
            [(); 3].map(|()| Family::<ResourceOfNodes, Gauge<f64, AtomicU64>>::default());
        for (group, Capacity(resources)) in self.capacity.load().iter() {
            for (resource, usage) in resources {
                let labels = ResourceOfNodes {
                    nodes: if group.is_some() { "dedicated" } else { "shared" },
                    group: self.group_labels.of(group.as_ref().unwrap_or(&Text::default())),
                    resource: Escaped(resource.clone()),
                };
                let [taken, whole] = usage.amounts(resource);
                requested.get_or_create(&labels).inc_by(taken);
                allocatable.get_or_create(&labels).inc_by(whole);
                // Where the groups are not named, a sum would hide the one that is full.
                let fullest = ratios.get_or_create(&labels);
                fullest.set(fullest.get().max(usage.ratio()));
            }
        }
        registry.register("capacity_allocatable", "What the nodes of a group, or the shared ones, offer", allocatable);
        if knows_the_pods {
            registry.register("capacity_requested", "What the pods on those nodes request", requested);
            registry.register("capacity_requested_ratio", "The share that is requested, in the fullest group", ratios);
        }
        registry
    }
}

/// Read at each scrape, so that a group that is gone leaves no series behind.
fn current_state(store: &Store, tls: &Tls, memory: &Memory, group_labels: GroupLabels) -> Registry {
    let (health, snapshot) = (store.health(), store.snapshot());
    let mut registry = Registry::with_prefix("berth");

    let ages = Family::<Labels<1>, Gauge<f64, AtomicU64>>::default();
    for (resource, age) in health.ages() {
        ages.get_or_create(&[("resource", resource)]).set(age.as_secs_f64());
    }
    registry.register("cache_age_seconds", "Time since the API server last spoke on a watch", ages);
    let stale = snapshot.as_ref().is_none_or(|snapshot| !snapshot.cluster.stale.is_empty());
    registry.register(
        "cache_stale",
        "Whether a watch is down, which makes the verdicts that depend on it unknown",
        flag(stale),
    );

    let held: Gauge = Gauge::default();
    held.set(memory.held() as i64);
    registry.register("buffered_bytes", "What connections, bodies and answers count for against their limit", held);

    let nodes = Family::<[(&str, Escaped); 1], Gauge>::default();
    if let Some(snapshot) = &snapshot {
        let index = &snapshot.cluster.nodes;
        for group in snapshot.tenancy.guarded() {
            let count = snapshot.tenancy.nodes_of(index, [group]).count_ones(..);
            nodes.get_or_create(&[("group", group_labels.of(group))]).inc_by(count as i64);
        }
    }
    registry.register("group_nodes", "Nodes labelled for each guarded group", nodes);

    let expiries = Family::<Labels<1>, Gauge>::default();
    for (certificate, expiry) in tls.serving().iter().flat_map(|serving| serving.expiries()) {
        expiries.get_or_create(&[("certificate", certificate)]).set(expiry);
    }
    registry.register("certificate_expiry_timestamp_seconds", "When a certificate expires", expiries);

    let reloads = Family::<Labels<1>, Counter>::default();
    reloads.get_or_create(&OK).inc_by(health.policy_loads);
    reloads.get_or_create(&ERROR).inc_by(health.policy_errors);
    registry.register("policy_reloads", "Policies read", reloads);
    let is_valid = !health.policy_is_bad && !health.policy_is_missing;
    registry.register("policy_valid", "Whether the newest policy is the one in force", flag(is_valid));
    registry.register(
        "policy_missing",
        "Whether the policy's ConfigMap is required and gone",
        flag(health.policy_is_missing),
    );
    registry
}
