{{- $policy := omit .Values.policy "extraExemptNamespaces" "defaultGroup" -}}
{{- $_ := set $policy "exemptNamespaces" (include "berth.exemptNamespaces" . | fromJsonArray) -}}
{{- with .Values.policy.defaultGroup }}{{ $_ := set $policy "defaultGroup" . }}{{ end -}}
# berth reloads this live. The webhook registrations and the namespace guard are rendered from the same key, mode,
# exemptNamespaces, defaultGroup and legacyAnnotations, so change those through the chart's values.
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-policy
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
data:
  policy.yaml: |
    apiVersion: berth.dev/v1
    kind: Policy
    {{- toYaml $policy | nindent 4 }}
