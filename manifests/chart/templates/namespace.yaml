{{- if .Values.createNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    {{- /* No level below privileged allows hostNetwork. */}}
    {{- range list "enforce" "audit" "warn" }}
    pod-security.kubernetes.io/{{ . }}: {{ if $.Values.hostNetwork }}privileged{{ else }}restricted{{ end }}
    {{- end }}
{{- end }}
