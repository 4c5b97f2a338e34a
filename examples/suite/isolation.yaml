# A tenant's pod runs on its group's nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations: {berth.dev/expect: "allowed, fits"}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: nginx}]
---
# Nobody else may tolerate the group's taint...
apiVersion: v1
kind: Pod
metadata:
  name: intruder
  namespace: blog
  annotations: {berth.dev/expect: "denied, foreign-toleration"}
spec:
  tolerations: [{key: dedicated, value: team-a}]
  containers: [{name: app, image: nginx}]
---
# ...except its guest.
apiVersion: v1
kind: Pod
metadata:
  name: exporter
  namespace: monitoring
  annotations: {berth.dev/expect: "allowed, fits"}
spec:
  nodeSelector: {dedicated: team-a}
  tolerations: [{key: dedicated, value: team-a}]
  containers: [{name: app, image: nginx}]
---
# Naming the node is no way round.
apiVersion: v1
kind: Pod
metadata:
  name: squatter
  namespace: search
  annotations: {berth.dev/expect: "denied, foreign-node"}
spec:
  nodeName: a1
  containers: [{name: app, image: nginx}]
