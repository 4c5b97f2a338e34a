//! The table of custom workload kinds. A kind is matched by its API group, in any version.

use super::{Place, PodSets, batch, kruise, kserve, pipelines, search, services, spark, strimzi};
use crate::model::{KindInfo, Pods, Scope, Update, WorkloadKind};

const ARGO: &str = "argoproj.io/v1alpha1";
const KNATIVE: &str = "serving.knative.dev/v1";
const KRUISE: &str = "apps.kruise.io/v1beta1";
const KUBEFLOW: &str = "kubeflow.org/v1";
const KUBEVIRT: &str = "kubevirt.io/v1";
const MONITORING: &str = "monitoring.coreos.com/v1";
const POSTGRES: &str = "postgresql.cnpg.io/v1";
const RAY: &str = "ray.io/v1";
const SPARK: &str = "sparkoperator.k8s.io/v1beta2";
const STRIMZI: &str = "kafka.strimzi.io/v1";
const TEKTON: &str = "tekton.dev/v1";
const TRAINER: &str = "trainer.kubeflow.org/v1alpha1";
const VOLCANO: &str = "batch.volcano.sh/v1alpha1";

const KUBERAY: &str = "ray.io/kuberay-operator";
const TEKTON_CONTROLLER: Option<(&str, &str)> = Some(("/spec/managedBy", "tekton.dev/pipeline"));

type Reader = fn(&Place, &mut PodSets);

/// How an operator replaces its pods is not modelled, so the present ones are taken to make way.
const fn row(api_version: &'static str, name: &'static str, plural: &'static str, read: Reader) -> WorkloadKind {
    let info = KindInfo::new(api_version, name, plural, Scope::Namespaced);
    WorkloadKind { update: Update::StopsFirst, ..WorkloadKind::new(info, Pods::Custom(read)) }
}

const fn cluster_row(
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
    read: Reader,
) -> WorkloadKind {
    WorkloadKind::new(KindInfo::new(api_version, name, plural, Scope::Cluster), Pods::Custom(read))
}

const fn kubeflow(name: &'static str, plural: &'static str, read: Reader) -> WorkloadKind {
    WorkloadKind {
        name_label: Some("training.kubeflow.org/job-name"),
        pod_set_label: Some("training.kubeflow.org/replica-type"),
        managed_by: Some(("/spec/runPolicy/managedBy", "kubeflow.org/training-operator")),
        runs_once: true,
        ..row(KUBEFLOW, name, plural, read)
    }
}

/// A kind whose pods a JobSet of its name makes.
const fn of_replicated_jobs(row: WorkloadKind) -> WorkloadKind {
    WorkloadKind {
        name_label: Some("jobset.sigs.k8s.io/jobset-name"),
        pod_set_label: Some("jobset.sigs.k8s.io/replicatedjob-name"),
        runs_once: true,
        ..row
    }
}

/// Stands for every kind that has no row.
pub static UNLISTED: WorkloadKind = row("", "Other", "", search::templates);

pub static CUSTOM_KINDS: &[WorkloadKind] = &[
    WorkloadKind {
        managed_by: Some(("/spec/managedBy", "jobset.sigs.k8s.io/jobset-controller")),
        ..of_replicated_jobs(row("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets", batch::whole_job_set))
    },
    WorkloadKind {
        name_label: Some("leaderworkerset.sigs.k8s.io/name"),
        ..row("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets", services::leader_worker_set)
    },
    WorkloadKind {
        name_label: Some("ray.io/cluster"),
        managed_by: Some(("/spec/managedBy", KUBERAY)),
        ..row(RAY, "RayCluster", "rayclusters", |object, sets| batch::ray_cluster(&object.at("spec"), sets))
    },
    WorkloadKind {
        runs_once: true,
        through: Some("RayCluster"),
        managed_by: Some(("/spec/managedBy", KUBERAY)),
        ..row(RAY, "RayJob", "rayjobs", |object, sets| batch::ray_job(&object.at("spec"), sets))
    },
    WorkloadKind {
        through: Some("RayCluster"),
        managed_by: Some(("/spec/managedBy", KUBERAY)),
        ..row(RAY, "RayService", "rayservices", |object, sets| {
            batch::ray_cluster(&object.at("spec.rayClusterConfig"), sets)
        })
    },
    WorkloadKind {
        managed_by: Some(("/spec/jobTemplate/managedBy", KUBERAY)),
        ..row(RAY, "RayCronJob", "raycronjobs", |object, sets| batch::ray_job(&object.at("spec.jobTemplate"), sets))
    },
    kubeflow("PyTorchJob", "pytorchjobs", |object, sets| batch::roles(&object.at("spec.pytorchReplicaSpecs"), sets)),
    kubeflow("TFJob", "tfjobs", |object, sets| batch::roles(&object.at("spec.tfReplicaSpecs"), sets)),
    kubeflow("XGBoostJob", "xgboostjobs", |object, sets| batch::roles(&object.at("spec.xgbReplicaSpecs"), sets)),
    kubeflow("PaddleJob", "paddlejobs", |object, sets| batch::roles(&object.at("spec.paddleReplicaSpecs"), sets)),
    kubeflow("JAXJob", "jaxjobs", |object, sets| batch::roles(&object.at("spec.jaxReplicaSpecs"), sets)),
    WorkloadKind {
        name_label: Some("training.kubeflow.org/job-name"),
        pod_set_label: Some("training.kubeflow.org/job-role"),
        managed_by: Some(("/spec/runPolicy/managedBy", "kubeflow.org/mpi-operator")),
        runs_once: true,
        ..row("kubeflow.org/v2beta1", "MPIJob", "mpijobs", batch::mpi_job)
    },
    WorkloadKind {
        managed_by: Some(("/spec/managedBy", "trainer.kubeflow.org/trainjob-controller")),
        ..of_replicated_jobs(row(TRAINER, "TrainJob", "trainjobs", batch::train_job))
    },
    row(TRAINER, "TrainingRuntime", "trainingruntimes", batch::training_runtime),
    cluster_row(TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes", batch::training_runtime),
    WorkloadKind {
        name_label: Some("workload.codeflare.dev/appwrapper"),
        managed_by: Some(("/spec/managedBy", "workload.codeflare.dev/appwrapper-controller")),
        runs_once: true,
        ..row("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers", batch::app_wrapper)
    },
    WorkloadKind {
        name_label: Some("volcano.sh/job-name"),
        pod_set_label: Some("volcano.sh/task-spec"),
        runs_once: true,
        ..row(VOLCANO, "Job", "jobs", |object, sets| batch::volcano_job(&object.at("spec"), sets))
    },
    row(VOLCANO, "CronJob", "cronjobs", |object, sets| batch::volcano_job(&object.at("spec.jobTemplate.spec"), sets)),
    WorkloadKind {
        through: Some("ReplicaSet"),
        revision_label: Some("rollouts-pod-template-hash"),
        ..row(ARGO, "Rollout", "rollouts", services::rollout)
    },
    WorkloadKind {
        name_label: Some("workflows.argoproj.io/workflow"),
        runs_once: true,
        ..row(ARGO, "Workflow", "workflows", |object, sets| pipelines::workflow(&object.at("spec"), sets))
    },
    row(ARGO, "CronWorkflow", "cronworkflows", |object, sets| {
        pipelines::workflow(&object.at("spec.workflowSpec"), sets)
    }),
    row(ARGO, "WorkflowTemplate", "workflowtemplates", pipelines::workflow_template),
    cluster_row(ARGO, "ClusterWorkflowTemplate", "clusterworkflowtemplates", pipelines::workflow_template),
    WorkloadKind {
        name_label: Some("sparkoperator.k8s.io/app-name"),
        pod_set_label: Some("spark-role"),
        runs_once: true,
        ..row(SPARK, "SparkApplication", "sparkapplications", |object, sets| {
            spark::application(&object.at("spec"), sets)
        })
    },
    row(SPARK, "ScheduledSparkApplication", "scheduledsparkapplications", |object, sets| {
        spark::application(&object.at("spec.template"), sets)
    }),
    WorkloadKind {
        name_label: Some("serving.knative.dev/service"),
        ..row(KNATIVE, "Service", "services", services::knative)
    },
    WorkloadKind {
        name_label: Some("serving.knative.dev/configuration"),
        ..row(KNATIVE, "Configuration", "configurations", services::knative)
    },
    WorkloadKind {
        name_label: Some("serving.kserve.io/inferenceservice"),
        ..row("serving.kserve.io/v1beta1", "InferenceService", "inferenceservices", kserve::inference_service)
    },
    WorkloadKind {
        name_label: Some("scaledjob.keda.sh/name"),
        ..row("keda.sh/v1alpha1", "ScaledJob", "scaledjobs", batch::scaled_job)
    },
    row(KRUISE, "CloneSet", "clonesets", services::replicated),
    WorkloadKind {
        keeps_claims: true,
        revision_label: Some("controller-revision-hash"),
        ..row(KRUISE, "StatefulSet", "statefulsets", services::kruise_stateful_set)
    },
    row(KRUISE, "DaemonSet", "daemonsets", |object, sets| kruise::on_each_node(&object.at("spec"), sets)),
    WorkloadKind {
        runs_once: true,
        ..row(KRUISE, "BroadcastJob", "broadcastjobs", |object, sets| kruise::on_each_node(&object.at("spec"), sets))
    },
    row(KRUISE, "AdvancedCronJob", "advancedcronjobs", kruise::advanced_cron_job),
    row(KRUISE, "UnitedDeployment", "uniteddeployments", kruise::united_deployment),
    row(POSTGRES, "Cluster", "clusters", services::postgres),
    WorkloadKind { name_label: Some("cnpg.io/poolerName"), ..row(POSTGRES, "Pooler", "poolers", services::pooler) },
    WorkloadKind {
        name_label: Some("prometheus"),
        ..row(MONITORING, "Prometheus", "prometheuses", services::monitoring)
    },
    WorkloadKind {
        name_label: Some("operator.prometheus.io/name"),
        ..row("monitoring.coreos.com/v1alpha1", "PrometheusAgent", "prometheusagents", services::monitoring)
    },
    WorkloadKind {
        name_label: Some("alertmanager"),
        ..row(MONITORING, "Alertmanager", "alertmanagers", services::monitoring)
    },
    WorkloadKind {
        name_label: Some("thanos-ruler"),
        ..row(MONITORING, "ThanosRuler", "thanosrulers", services::monitoring)
    },
    WorkloadKind { name_label: Some("strimzi.io/cluster"), ..row(STRIMZI, "Kafka", "kafkas", strimzi::kafka) },
    WorkloadKind {
        name_label: Some("strimzi.io/pool-name"),
        ..row(STRIMZI, "KafkaNodePool", "kafkanodepools", strimzi::kafka_node_pool)
    },
    WorkloadKind {
        name_label: Some("strimzi.io/cluster"),
        ..row(STRIMZI, "KafkaConnect", "kafkaconnects", strimzi::kafka_client)
    },
    WorkloadKind {
        name_label: Some("strimzi.io/cluster"),
        ..row(STRIMZI, "KafkaMirrorMaker2", "kafkamirrormaker2s", strimzi::kafka_client)
    },
    WorkloadKind {
        name_label: Some("strimzi.io/cluster"),
        ..row(STRIMZI, "KafkaBridge", "kafkabridges", strimzi::kafka_client)
    },
    WorkloadKind {
        name_label: Some("tekton.dev/taskRun"),
        managed_by: TEKTON_CONTROLLER,
        runs_once: true,
        ..row(TEKTON, "TaskRun", "taskruns", pipelines::tekton_run)
    },
    WorkloadKind {
        name_label: Some("tekton.dev/pipelineRun"),
        managed_by: TEKTON_CONTROLLER,
        runs_once: true,
        ..row(TEKTON, "PipelineRun", "pipelineruns", pipelines::tekton_run)
    },
    WorkloadKind {
        runs_once: true,
        ..row(KUBEVIRT, "VirtualMachineInstance", "virtualmachineinstances", services::machine_instance)
    },
    WorkloadKind {
        name_label: Some("vm.kubevirt.io/name"),
        ..row(KUBEVIRT, "VirtualMachine", "virtualmachines", services::machine)
    },
    row(
        KUBEVIRT,
        "VirtualMachineInstanceReplicaSet",
        "virtualmachineinstancereplicasets",
        services::machine_replica_set,
    ),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn file(name: &str) -> String {
        std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    #[test]
    fn the_chart_has_every_kind_and_no_other() {
        let mut known = BTreeMap::<String, Vec<String>>::new();
        for kind in CUSTOM_KINDS {
            known.entry(kind.info.group().to_owned()).or_default().push(kind.info.plural.to_owned());
        }
        let listed: BTreeMap<String, Vec<String>> =
            serde_saphyr::from_str(&file("manifests/chart/custom-kinds.yaml")).unwrap();
        assert_eq!(listed, known);
    }

    #[test]
    fn the_manual_has_every_kind() {
        let page = file("docs/workloads.md");
        for KindInfo { name, api_version, .. } in CUSTOM_KINDS.iter().map(|kind| kind.info) {
            let group = format!("| `{}` |", crate::model::group_of(api_version));
            assert!(
                page.lines().any(|line| line.starts_with(&group) && line.split([' ', ',']).any(|word| word == name)),
                "{name}"
            );
        }
    }
}
