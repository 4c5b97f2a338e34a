# Bound to nobody. Lets its holder move namespaces into and out of every group; to grant one group, copy it and add
# resourceNames. Bind it by a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-use-any-group
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [groups]
    verbs: [use]
---
# Bound to nobody. Lets its holder set a namespace's mode and create exempt namespaces, and either lifts isolation.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-configure
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [policies]
    verbs: [configure]
---
# Bound to nobody. What the berth commands read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-reader
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, limitranges, pods, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-policy, cluster-autoscaler-status]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses, podgroups]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [get, list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [get, list, watch]
  {{- range $group, $resources := include "berth.customKinds" . | fromJson }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch]
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [berth-namespaces, berth-pins, berth-nodes, berth-autoscaler-status]
    verbs: [get]
