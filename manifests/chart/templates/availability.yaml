apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # A replica that serves nothing must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
# The highest value open to users. Some clusters allow the system classes only in namespaces with a quota for them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
  labels:
    {{- include "berth.labels" . | nindent 4 }}
value: 1000000000
description: For berth's own pods, since no tenant's pod can be created without them.
{{- end }}
