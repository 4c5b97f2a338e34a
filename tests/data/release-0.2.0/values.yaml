# install.yaml is the chart of 0.2.0, rendered with these values. Never regenerate either.
createNamespace: true
service: {clusterIP: 127.1.0.10}
policy:
  deny: [never, workloads]
  passingTaints: [example.com/warming-up]
  groups:
    team-a:
      guests: [monitoring]
    team-b:
      placement: preferred
      tolerations: [{key: spot, operator: Exists}]
  pools:
    - {name: gpu, labels: {pool: gpu}}
