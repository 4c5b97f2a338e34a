# A ConfigMap of this name, in any namespace, tells berth that an autoscaler may add any node, which ends every denial of
# a pod that no node suits. A real autoscaler taints the nodes that it is about to remove, and so may update nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-autoscaler-status
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        resourceNames: [cluster-autoscaler-status]
        scope: "*"
  validations:
    - expression: "authorizer.group('').resource('nodes').check('update').allowed()"
      message: berth takes the ConfigMap cluster-autoscaler-status for an autoscaler's, so writing it needs the verb "update" on nodes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-autoscaler-status
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-autoscaler-status
  validationActions: [Deny]
