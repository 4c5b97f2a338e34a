{{- $builtin := eq .Values.tls.source "builtin" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  {{- if .Values.watchPods }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # To count the templates whose pin or fence is outdated.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  {{- else if .Values.policy.agents }}
  # A Binding does not say whether its pod is an agent's.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- end }}
  # cluster-autoscaler writes this in its own namespace, whichever that is.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  {{- if .Values.watchClaims }}
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [list, watch]
  # The admission policy berth-nodes limits what it may change.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- if $builtin }}
  # To keep caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
  labels:
    {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-policy]
    verbs: [get, list, watch]
  {{- if $builtin }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [berth-tls]
    verbs: [get, update]
  # To replace that Secret if it is deleted. RBAC cannot limit create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ quote .Release.Namespace }}}
{{- if .Values.policy.repairNodes }}
---
# The Events of nodes are kept in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-events
  namespace: default
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-events
  namespace: default
  labels:
    {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-events}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ quote .Release.Namespace }}}
{{- end }}
