apiVersion: berth.dev/v1
kind: Policy
groups:
  team-a:
    guests: [monitoring]
pools:
  - name: gpu
    labels: {pool: gpu}
    anyValue: [topology.kubernetes.io/zone]
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
poolsComplete: true
