# The ConfigMap berth-policy and the webhook registrations are both rendered from this section, so they cannot
# disagree. Change the policy here rather than in the ConfigMap.
policy:
  # The key of the node label, the node taint and the namespace label that together make a group.
  key: dedicated
  # enforce; permissive, which patches but denies nothing; or warn or audit, which do neither. A namespace overrides
  # this by its label berth.dev/mode.
  mode: enforce
  # What is denied beside breaches of isolation: any of never, oversized, waits, workloads and claims.
  deny: [never]
  # Never sent to berth, so that a cluster can start without it. berth's own namespace is always added. Here and
  # in each list of namespaces, * stands for any text.
  exemptNamespaces:
    - kube-system
    - kube-node-lease
    - berth-system
    - calico-system
    - calico-apiserver
    - tigera-operator
    - cilium
    - kube-flannel
    - kube-ovn
    - cert-manager
    - karpenter
    - cluster-autoscaler
    - gpu-operator
    - nvidia-device-plugin
    - longhorn-system
    - rook-ceph
    - openebs
    - local-path-storage
    - vmware-system-csi
    - gke-managed-system
    - gke-gmp-system
    - gmp-system
    - amazon-cloudwatch
    - aks-command
  # Added to the list above, so that you need not repeat it.
  extraExemptNamespaces: []
  # Namespaces that may opt in to the nodes of every group, by their own toleration.
  guests: []
  # DaemonSets, as namespace/name, whose pods may use every node by their own tolerations.
  agents: []
  # The schedulerNames that filter as kube-scheduler does. Another's pods are warned about, not denied, when no
  # node suits them.
  schedulers: [default-scheduler]
  # Keys of taints that go away by themselves, beside those that berth knows.
  passingTaints: []
  # Tolerate the taint named after each extended resource that a pod requests.
  hardwareTolerations: false
  # Honour the scheduler.alpha.kubernetes.io namespace annotations. Changing them then needs the verb `configure`.
  legacyAnnotations: false
  # The group of a namespace that no other claims. Every namespace is then a tenant, so while berth is down no pod
  # is admitted in any enforcing namespace.
  defaultGroup: null
  # Optional settings for each group:
  #   team-a:
  #     nodes: {key: pool, values: [a, b]}  # by default, the key above and the group's name
  #     taint: {key: team, value: a}        # the same
  #     namespaces:                         # members beside those with the group label
  #       names: ["team-a-*"]
  #       labels: {tenant: a}               # all must match
  #     placement: required   # preferred: may spill onto shared nodes
  #     guests: [monitoring]  # namespaces that may opt in by their own toleration
  #     tolerations: []       # added to the group's pods as well
  #     scalesFromZero: false
  groups: {}
  # Node pools that an autoscaler can grow from zero:
  #   - name: gpu
  #     labels: {pool: gpu}
  #     anyValue: [nvidia.com/gpu.product]
  #     taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  pools: []
  # Whether berth knows of every pool that cluster-autoscaler can grow.
  poolsComplete: false
  # Give a guarded group's taint to a node that has only its label, if the group's pods get the toleration.
  repairNodes: true
  # Custom resources that make pods, beside those that berth knows. The webhook is sent them, and berth-reader may read
  # them.
  # - {group: example.com, kind: Queue, resource: queues, podSets: [{fields: spec.broker, replicas: spec.broker.count}]}
  workloadKinds: []

# The users that schedulers run as. They are trusted to honour taints and node affinity, so their Bindings get only
# a quick check, and they may nominate any node. Another scheduler's are checked in full while berth is up.
schedulerUsers: [system:kube-scheduler]

# Refuse a scheduler's Binding to a node that has another group's taint. It fails open, after 1 s at most.
checkSchedulerBindings: true

# Have the API server pin tenants' ordinary pods itself, so that they start while berth is down. It needs
# MutatingAdmissionPolicy, and cannot be used with policy.legacyAnnotations.
nativePinning: false

# Watch every pod: to count drift and requests, to warn when a pod's nodes are full, and to refuse callers that are pods.
watchPods: true

# Watch volumes, devices and their claims, to warn of a pod that they keep off every node.
watchClaims: true

metrics:
  # Name the groups in /metrics, which any pod can read unless networkPolicy keeps it out.
  groupLabels: false

# error, warn, info or debug.
logLevel: info

image:
  # Required. No image is published: build one with `make image` and push it where your nodes can pull it.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # [{name: my-pull-secret}]
  pullSecrets: []

tls:
  # builtin:     the replicas keep a CA and a serving pair in the Secret berth-tls, and rotate both.
  # certManager: cert-manager issues the pair into that Secret and injects the CA.
  # secret:      you create that Secret, with tls.crt and tls.key, and give caBundle below.
  source: builtin
  # For certManager: an issuer that fills ca.crt, as {name, kind, group}. When empty, the chart makes a private CA.
  issuerRef: {}
  # For secret: the PEM of the CA that signed the pair (--set-file tls.caBundle=certs/ca.crt).
  caBundle: ""
  # The PEM of a CA that must have signed the API server's client certificate. The API server sends one only if
  # its --admission-control-config-file names one, for both webhook plugins.
  clientCA: ""
  # The common name that this client certificate must have. When empty, any will do.
  clientName: ""

# "::" on an IPv6 cluster.
bindAddress: 0.0.0.0

# For a control plane that cannot reach pod addresses. The namespace must then allow privileged pods.
hostNetwork: false

ports:
  # Defaults to 10250, which the control plane of a private GKE cluster can reach with no firewall rule. Under
  # hostNetwork that port is the kubelet's, and the default is 9443.
  webhook: null
  # Plain HTTP: /healthz, /readyz and /metrics.
  admin: 8080

service:
  # When empty, Kubernetes chooses.
  clusterIP: ""
  port: 443

replicas: 2

# How long a stopping replica goes on serving. It must exceed the time that your Services take to forget a pod.
shutdownDelaySeconds: 15

# Sized for 5,000 nodes and 150,000 pods from the figures in docs/performance.md. There is no CPU limit,
# because a throttled webhook delays every pod in the cluster.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

# For berth's own pods. With no priorityClassName, the chart makes the class `berth`.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

# Render the Namespace too, for `helm template`. With `helm install`, use --create-namespace instead.
createNamespace: false

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects such objects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the Grafana dashboard. `labels` are those by which Grafana's sidecar selects such ConfigMaps.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Limits who may connect to berth. Each list holds NetworkPolicy peers.
networkPolicy:
  enabled: false
  # Required: the API server, which is not a pod on most clusters, so use an ipBlock.
  webhookFrom: []
  # Your Prometheus. When empty, nobody can read the metrics.
  metricsFrom: []
