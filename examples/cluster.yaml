# A small cluster for the README, `make demo` and the example suite.
# Namespace shop is a tenant of team-a, search of team-b, and the others are shared.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {dedicated: team-a}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: search, labels: {dedicated: team-b}}}

  - apiVersion: v1
    kind: Node
    metadata: {name: a1, labels: {kubernetes.io/hostname: a1, dedicated: team-a, disk: ssd}}
    spec: &team-a {taints: [{key: dedicated, value: team-a, effect: NoSchedule}]}
    status: &size {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: a2, labels: {kubernetes.io/hostname: a2, dedicated: team-a, disk: ssd}}
    spec: *team-a
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: a3, labels: {kubernetes.io/hostname: a3, dedicated: team-a, disk: hdd}}
    spec: *team-a
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: b1, labels: {kubernetes.io/hostname: b1, dedicated: team-b, disk: nvme}}
    spec: {taints: [{key: dedicated, value: team-b, effect: NoSchedule}]}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: s1, labels: {kubernetes.io/hostname: s1, disk: ssd}}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: s2, labels: {kubernetes.io/hostname: s2, disk: hdd}}
    spec: {unschedulable: true}
    status: *size

  - apiVersion: v1
    kind: Pod
    metadata:
      name: posts-0
      namespace: blog
      ownerReferences: [{kind: StatefulSet, name: posts, controller: true}]
    spec: {nodeName: s1, containers: [{name: posts}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: archive, namespace: blog}
    spec: {nodeSelector: {disk: hdd}, containers: [{name: archive}]}
