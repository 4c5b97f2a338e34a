# Turns the defaults round, so that `make lint` renders those templates too.
policy:
  key: node-restriction.kubernetes.io/dedicated
  mode: audit
  deny: [never, oversized, waits, workloads]
  extraExemptNamespaces: [storage, "system-*"]
  guests: ["logging-*"]
  agents: [monitoring/node-exporter, "csi-*/*"]
  passingTaints: [example.com/warming-up]
  hardwareTolerations: true
  legacyAnnotations: true
  defaultGroup: general
  groups:
    team-a:
      nodes: {key: example.com/pool, values: [a, b]}
      taint: {key: team, value: a}
      namespaces: {names: ["a-*"], labels: {tenant: a, env: prod}}
      placement: preferred
      guests: [monitoring]
      tolerations: [{key: example.com/spot, operator: Exists, effect: NoExecute, tolerationSeconds: 3600000}]
      scalesFromZero: true
  pools:
    - name: gpu
      labels: {pool: gpu}
      anyValue: [topology.kubernetes.io/zone]
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  poolsComplete: true
  repairNodes: false
dashboard: {enabled: true}
checkSchedulerBindings: false
watchPods: false
watchClaims: false
metrics: {groupLabels: true}
image:
  repository: example.com/berth
  pullSecrets: [{name: pull}]
tls:
  source: certManager
  clientCA: |
    -----BEGIN CERTIFICATE-----
    placeholder
    -----END CERTIFICATE-----
  clientName: kube-apiserver
bindAddress: "::"
hostNetwork: true
priorityClassName: system-cluster-critical
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
createNamespace: true
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
