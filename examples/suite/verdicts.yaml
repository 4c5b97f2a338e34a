# The gpu pool has no nodes yet, but the policy declares it.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: blog
  annotations: {berth.dev/expect: "allowed, waits, empty-pool"}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: gpu}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers: [{name: train, image: python}]
---
# Without the toleration, no node of that pool could ever run it.
apiVersion: v1
kind: Pod
metadata:
  name: forgetful
  namespace: blog
  annotations: {berth.dev/expect: "denied, never, untolerated-taint"}
spec:
  nodeSelector: {pool: gpu}
  containers: [{name: train, image: python}]
