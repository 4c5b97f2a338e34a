//! The pod sets of batch and training jobs.

use std::collections::BTreeMap;

use serde_json::json;

use super::draft::Draft;
use super::{Place, PodSets, Reference, search};
use crate::model::{Amendment, PodSet, Reach, at_once};

/// The job that a TrainJob's `trainer` describes.
pub(super) const TRAINER: &str = "node";

/// `copies` of a `batch/v1` Job's spec.
pub(super) fn job(name: &str, spec: &Place, copies: i64, sets: &mut PodSets) {
    let each = at_once(spec.at("parallelism").count(), spec.at("completions").count()).unwrap_or(1);
    sets.add_template(name, &spec.at("template"), Some(each.saturating_mul(copies)));
}

fn job_set(spec: &Place, sets: &mut PodSets) {
    for (at, each) in spec.at("replicatedJobs").each() {
        let copies = each.at("replicas").count().unwrap_or(1);
        job(each.at("name").text().unwrap_or(&at), &each.at("template.spec"), copies, sets);
    }
}

/// Under its node-selector strategy, the controller lets each Job onto nodes that were tainted for it.
pub fn whole_job_set(object: &Place, sets: &mut PodSets) {
    let has_the_strategy = object.at("metadata.annotations").key("alpha.jobset.sigs.k8s.io/node-selector").exists();
    let amendment = Amendment::new(Reach::Additions, "its controller adds a selector and a toleration for each Job");
    sets.add_each(
        |sets| job_set(&object.at("spec"), sets),
        |set| {
            if has_the_strategy {
                set.amend(amendment.clone());
            }
        },
    );
}

/// KEDA keeps `minReplicaCount` Jobs running. Those that it adds as its queue grows need not all run at once.
pub fn scaled_job(object: &Place, sets: &mut PodSets) {
    let jobs = object.at("spec.minReplicaCount").count().unwrap_or(1).max(1);
    job(PodSet::MAIN, &object.at("spec.jobTargetRef"), jobs, sets);
}

fn ray_group(name: &str, template: &Place, [node_type, group]: [&str; 2], pods: i64, sets: &mut PodSets) {
    if template.exists() {
        let draft = Draft::of_template(name, template).label("ray.io/is-ray-node", "yes");
        sets.add(draft.label("ray.io/node-type", node_type).label("ray.io/group", group).replicas(Some(pods)));
    }
}

pub fn ray_cluster(spec: &Place, sets: &mut PodSets) {
    ray_group("head", &spec.at("headGroupSpec.template"), ["head", "headgroup"], 1, sets);
    for (at, group) in spec.at("workerGroupSpecs").each() {
        let count = |key| group.at(key).count();
        let wanted = count("replicas").unwrap_or(0).max(count("minReplicas").unwrap_or(0));
        let replicas =
            if group.value["suspend"] == true { 0 } else { wanted.min(count("maxReplicas").unwrap_or(i64::MAX)) };
        let pods = replicas.saturating_mul(count("numOfHosts").unwrap_or(1));
        let name = group.at("groupName").text().unwrap_or(&at);
        ray_group(name, &group.at("template"), ["worker", name], pods, sets);
    }
}

pub fn ray_job(spec: &Place, sets: &mut PodSets) {
    let (cluster, submitter) = (spec.at("rayClusterSpec"), spec.at("submitterPodTemplate"));
    let uses_an_existing_cluster = spec.at("clusterSelector").is_set();
    if uses_an_existing_cluster {
        sets.accounts_for(&cluster);
    } else {
        ray_cluster(&cluster, sets);
    }
    if spec.at("submissionMode").text().is_some_and(|mode| mode != "K8sJobMode") {
        sets.accounts_for(&submitter);
        sets.may_be_none = uses_an_existing_cluster;
    } else if submitter.exists() {
        sets.add(Draft::of_template("submitter", &submitter));
    } else if cluster.exists() || uses_an_existing_cluster {
        let container = json!([{"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}]);
        sets.add(Draft::new("submitter", &submitter).derive("/spec/containers", container, &submitter));
    }
}

/// Kubeflow's replica specs, by role.
pub fn roles(specs: &Place, sets: &mut PodSets) {
    for (role, spec) in specs.each() {
        sets.add_template(&role, &spec.at("template"), spec.at("replicas").count());
    }
}

/// Only the launcher has a replica by default.
pub fn mpi_job(object: &Place, sets: &mut PodSets) {
    for (role, spec) in object.at("spec.mpiReplicaSpecs").each() {
        let replicas = spec.at("replicas").count().or((role == "Worker").then_some(0));
        sets.add_template(&role, &spec.at("template"), replicas);
    }
}

pub fn training_runtime(object: &Place, sets: &mut PodSets) {
    let nodes = object.at("spec.mlPolicy.numNodes").count();
    sets.add_each(
        |sets| job_set(&object.at("spec.template.spec"), sets),
        |set| {
            set.amend(Amendment::new(Reach::Tolerations, "a TrainJob may add tolerations"));
            set.takes_turns = set.name.ends_with("initializer");
            if set.name == TRAINER {
                set.stated_replicas = nodes.or(set.stated_replicas);
            }
        },
    );
}

/// What a TrainJob changes in its runtime's jobs, in the form of each of the trainer's versions.
fn patches<'a>(spec: &Place<'a>) -> Vec<(&'a str, Place<'a>)> {
    let mut patches = Vec::new();
    for (_, patch) in spec.at("runtimePatches").each() {
        for (_, job) in patch.at("trainingRuntimeSpec.template.spec.replicatedJobs").each() {
            patches.extend(job.at("name").text().map(|name| (name, job.at("template.spec.template.spec"))));
        }
    }
    for (list, fields) in [("podTemplateOverrides", "spec"), ("podSpecOverrides", "")] {
        for (_, patch) in spec.at(list).each() {
            let targets = patch.at("targetJobs").each().filter_map(|(_, target)| target.at("name").text());
            patches.extend(targets.map(|name| (name, patch.at(fields))));
        }
    }
    patches
}

/// Its pod sets are only what it changes, until `Workload::resolve` lays them over the runtime's.
pub fn train_job(object: &Place, sets: &mut PodSets) {
    let (spec, runtime) = (object.at("spec"), object.at("spec.runtimeRef"));
    let blank = |name| {
        Draft::new(name, &runtime)
            .amended(Reach::Additions, "the rest of it is in a runtime that berth has not been given")
    };
    let trainer =
        blank(TRAINER).resources(&spec.at("trainer.resourcesPerNode")).replicas(spec.at("trainer.numNodes").count());
    let mut jobs = BTreeMap::from([(TRAINER, trainer)]);
    for (name, patch) in patches(&spec).into_iter().take(PodSets::MOST + 1) {
        let job = jobs.remove(name).unwrap_or_else(|| blank(name));
        jobs.insert(
            name,
            job.add("/spec/nodeSelector", &patch.at("nodeSelector")).fields(&["affinity", "tolerations"], &patch),
        );
    }
    jobs.into_values().for_each(|job| sets.add(job));
    let kind = runtime.at("kind").text().unwrap_or("ClusterTrainingRuntime");
    sets.reference = Reference::new("trainer.kubeflow.org", kind, &runtime, None);
}

pub fn app_wrapper(object: &Place, sets: &mut PodSets) {
    for (at, component) in object.at("spec.components").each() {
        let name = component.at("template.metadata.name").text().unwrap_or(&at);
        if !component.at("podSets").is_set() {
            search::embedded(name, &component.at("template"), sets);
        }
        for (_, set) in component.at("podSets").each() {
            let template = set.at("path").text().and_then(|path| component.follow(path));
            match template.filter(Place::exists) {
                Some(template) => sets.add_template(name, &template, set.at("replicas").count()),
                None => sets.unplaced = Some(set.field),
            }
        }
    }
}

pub fn volcano_job(spec: &Place, sets: &mut PodSets) {
    let scheduler = spec.at("schedulerName");
    for (at, task) in spec.at("tasks").each() {
        let template = task.at("template");
        let mut draft = Draft::of_template(task.at("name").text().unwrap_or(&at), &template);
        if !template.at("spec.schedulerName").is_set() {
            draft = draft.derive("/spec/schedulerName", json!("volcano"), spec).set("/spec/schedulerName", &scheduler);
        }
        if !template.at("spec.priorityClassName").is_set() {
            draft = draft.set("/spec/priorityClassName", &spec.at("priorityClassName"));
        }
        sets.add(draft.replicas(task.at("replicas").count().or(Some(0))));
    }
}
