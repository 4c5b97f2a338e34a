# nativePinning, which cannot be used with all of everything.values.yaml.
nativePinning: true
policy:
  hardwareTolerations: true
  defaultGroup: general
  agents: [monitoring/node-exporter]
  extraExemptNamespaces: ["system-*"]
  groups:
    team-a:
      nodes: {key: example.com/pool, values: [a, b]}
      taint: {key: team, value: a}
      namespaces: {names: ["a-*"], labels: {tenant: a}}
      guests: [monitoring]
    team-b: {placement: preferred}
