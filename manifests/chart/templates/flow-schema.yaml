# A request that waits in a webhook holds its seat in the API server. Service accounts share the level workload-low, so
# the pods that wait for berth's answer would starve the very reads that it needs to give one.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  # After Kubernetes' own components, and before the schema `service-accounts`.
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: berth, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
