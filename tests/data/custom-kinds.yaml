# One object of each custom kind. `disk` stands in the last pod set that `sets` lists, as NAME=REPLICAS.
# The test fills in the words in capitals.
- {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, sets: lead=1 work=6, spec: {replicatedJobs: [
    {name: lead, template: {spec: {template: PLAIN}}},
    {name: work, replicas: 3, template: {spec: {parallelism: 4, completions: 2, template: POD}}}]}}
- {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, sets: leader=2 worker=6,
   spec: {replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: PLAIN, workerTemplate: POD}}}
- {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, sets: worker=8,
   spec: {replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: POD}}}
- {apiVersion: ray.io/v1, kind: RayCluster, sets: head=1 idle=0 big=6, spec: &ray {headGroupSpec: {template: PLAIN}, workerGroupSpecs: [
    {groupName: idle, replicas: 5, suspend: true, template: PLAIN},
    {groupName: big, replicas: 9, maxReplicas: 3, numOfHosts: 2, template: POD}]}}
- {apiVersion: ray.io/v1, kind: RayCluster, sets: small=2 head=1,
   spec: {workerGroupSpecs: [{groupName: small, minReplicas: 2, template: PLAIN}], headGroupSpec: {template: POD}}}
- {apiVersion: ray.io/v1, kind: RayJob, sets: head=1 idle=0 big=6, spec: {submissionMode: HTTPMode, rayClusterSpec: *ray}}
- {apiVersion: ray.io/v1, kind: RayJob, sets: submitter=1, spec: {submitterPodTemplate: POD}}
- {apiVersion: ray.io/v1, kind: RayService, sets: head=1 idle=0 big=6, spec: {rayClusterConfig: *ray}}
- {apiVersion: ray.io/v1, kind: RayCronJob, sets: head=1 idle=0 big=6, spec: {jobTemplate: {submissionMode: HTTPMode, rayClusterSpec: *ray}}}
- {apiVersion: kubeflow.org/v1, kind: PyTorchJob, sets: Master=1 Worker=3,
   spec: {pytorchReplicaSpecs: &roles {Master: {template: PLAIN}, Worker: {replicas: 3, template: POD}}}}
- {apiVersion: kubeflow.org/v1, kind: TFJob, sets: Master=1 Worker=3, spec: {tfReplicaSpecs: *roles}}
- {apiVersion: kubeflow.org/v1, kind: XGBoostJob, sets: Master=1 Worker=3, spec: {xgbReplicaSpecs: *roles}}
- {apiVersion: kubeflow.org/v1, kind: PaddleJob, sets: Master=1 Worker=3, spec: {paddleReplicaSpecs: *roles}}
- {apiVersion: kubeflow.org/v1, kind: JAXJob, sets: Master=1 Worker=3, spec: {jaxReplicaSpecs: *roles}}
- {apiVersion: kubeflow.org/v1, kind: MPIJob, sets: Master=1 Worker=3, spec: {mpiReplicaSpecs: *roles}}
- {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainingRuntime, sets: node=2,
   spec: &runtime {mlPolicy: {numNodes: 2}, template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: POD}}}]}}}}
- {apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, sets: node=2, spec: *runtime}
- {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, sets: node=4, spec: {runtimeRef: {name: torch}, trainer: {numNodes: 4},
   runtimePatches: [{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: FIELDS}}}}]}}}}]}}
- {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, sets: node=2,
   spec: {runtimeRef: {name: torch}, podTemplateOverrides: [{targetJobs: [{name: node}], spec: FIELDS}]}}
- {apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper, sets: a=2 b=5, spec: {components: [
    {template: {apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {parallelism: 2, template: PLAIN}}},
    {podSets: [{path: "template.spec.roles[0].pod", replicas: 5}], template: {metadata: {name: b}, spec: {roles: [{pod: POD}]}}}]}}
- {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, sets: none=0 work=2,
   spec: &volcano {schedulerName: default-scheduler, tasks: [{name: none, template: PLAIN}, {name: work, replicas: 2, template: POD}]}}
- {apiVersion: batch.volcano.sh/v1alpha1, kind: CronJob, sets: none=0 work=2, spec: {jobTemplate: {spec: *volcano}}}
- {apiVersion: argoproj.io/v1alpha1, kind: Rollout, sets: main=3, spec: &replicated {replicas: 3, template: POD}}
- {apiVersion: argoproj.io/v1alpha1, kind: Workflow, sets: a=1 b=1, spec: &workflow {templates: [
    {name: all, steps: [[{template: a}]]}, {name: a, container: {}}, {name: b, script: {}, nodeSelector: SELECTOR}]}}
- {apiVersion: argoproj.io/v1alpha1, kind: Workflow, sets: own=1 inherits=1, spec: {nodeSelector: SELECTOR, templates: [
    {name: own, container: {}, nodeSelector: {kubernetes.io/hostname: n1}}, {name: inherits, container: {}}]}}
- {apiVersion: argoproj.io/v1alpha1, kind: Workflow, sets: a=1, spec: {templateDefaults: FIELDS, templates: [
    {name: a, container: {}, nodeSelector: {kubernetes.io/hostname: n1}}]}}
- {apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, sets: a=1 b=1, spec: {workflowSpec: *workflow}}
- {apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, sets: a=1 b=1, spec: *workflow}
- {apiVersion: argoproj.io/v1alpha1, kind: ClusterWorkflowTemplate, sets: a=1 b=1, spec: *workflow}
- {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, sets: driver=1 executor=2,
   spec: &spark {driver: {cores: 1}, executor: {instances: 2, nodeSelector: SELECTOR}}}
- {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, sets: driver=1 executor=3,
   spec: {dynamicAllocation: {enabled: true, minExecutors: 3}, driver: {}, executor: {template: POD}}}
- {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, sets: driver=1 executor=1,
   spec: {driver: {}, executor: {}, sparkConf: {spark.kubernetes.executor.node.selector.disk: DISK}}}
- {apiVersion: sparkoperator.k8s.io/v1beta2, kind: ScheduledSparkApplication, sets: driver=1 executor=2, spec: {template: *spark}}
- {apiVersion: serving.knative.dev/v1, kind: Service, sets: main=2, spec: {template: {
    metadata: {annotations: {autoscaling.knative.dev/min-scale: "2"}}, spec: {timeoutSeconds: 5, containers: [{image: a}], nodeSelector: SELECTOR}}}}
- {apiVersion: serving.knative.dev/v1, kind: Configuration, sets: main=1, spec: {template: POD}}
- {apiVersion: keda.sh/v1alpha1, kind: ScaledJob, sets: main=2, spec: {maxReplicaCount: 50, jobTargetRef: {parallelism: 2, template: POD}}}
- {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, sets: main=3, spec: *replicated}
- {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, sets: main=3, spec: *replicated}
- {apiVersion: apps.kruise.io/v1alpha1, kind: DaemonSet, sets: main=1, spec: {template: POD}}
- {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, sets: main=1, spec: {template: POD}}
- {apiVersion: apps.kruise.io/v1alpha1, kind: AdvancedCronJob, sets: main=1, spec: {template: {jobTemplate: {spec: {template: POD}}}}}
- {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, sets: a=5 b=2 c=3, spec: {replicas: 10,
   template: {cloneSetTemplate: {spec: {template: PLAIN}}}, topology: {subsets: [
    {name: a, replicas: 50%}, {name: b}, {name: c, nodeSelectorTerm: TERM}]}}}
- {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, sets: main=3, spec: {instances: 3, affinity: FIELDS}}
- {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, sets: main=1, spec: {affinity: AFFINITY}}
- {apiVersion: postgresql.cnpg.io/v1, kind: Pooler, sets: main=2, spec: {instances: 2, template: {spec: {containers: [], nodeSelector: SELECTOR}}}}
- {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, sets: main=6, spec: {replicas: 2, shards: 3, nodeSelector: SELECTOR}}
- {apiVersion: monitoring.coreos.com/v1alpha1, kind: PrometheusAgent, sets: main=1, spec: {affinity: AFFINITY}}
- {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, sets: main=1, spec: FIELDS}
- {apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, sets: main=1, spec: FIELDS}
- {apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, sets: kafka=3 entityOperator=1,
   spec: {kafka: {replicas: 3}, entityOperator: &strimzi {template: {pod: {affinity: AFFINITY}}}}}
- {apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, sets: main=1, spec: *strimzi}
- {apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect, sets: main=2 build=1, spec: {replicas: 2, template: {buildPod: {affinity: AFFINITY}}}}
- {apiVersion: kafka.strimzi.io/v1, kind: KafkaMirrorMaker2, sets: main=3, spec: *strimzi}
- {apiVersion: kafka.strimzi.io/v1, kind: KafkaBridge, sets: main=1, spec: *strimzi}
- {apiVersion: tekton.dev/v1, kind: TaskRun, sets: main=1, spec: {podTemplate: FIELDS}}
- {apiVersion: tekton.dev/v1, kind: PipelineRun, sets: main=1 build=1,
   spec: {taskRunTemplate: {podTemplate: {}}, taskRunSpecs: [{pipelineTaskName: build, podTemplate: FIELDS}]}}
- {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, sets: main=1, spec: FIELDS}
- {apiVersion: kubevirt.io/v1, kind: VirtualMachine, sets: main=0, spec: {runStrategy: Halted, template: {spec: FIELDS}}}
- {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstanceReplicaSet, sets: main=2, spec: {replicas: 2, template: {spec: FIELDS}}}
- {apiVersion: example.com/v1, kind: Widget, sets: front=1 back=4, spec: {front: {template: PLAIN}, tiers: [{name: back, replicas: 4, podTemplate: POD}]}}
