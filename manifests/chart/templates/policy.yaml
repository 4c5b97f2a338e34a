{{- $policy := omit .Values.policy "extraExemptNamespaces" "defaultGroup" "guests" "workloadKinds" -}}
{{- with .Values.policy.workloadKinds }}{{ $_ := set $policy "workloadKinds" . }}{{ end -}}
{{- with .Values.policy.guests }}{{ $_ := set $policy "guests" . }}{{ end -}}
{{- $_ := set $policy "exemptNamespaces" (include "berth.exemptNamespaces" . | fromJsonArray) -}}
{{- with .Values.policy.defaultGroup }}{{ $_ := set $policy "defaultGroup" . }}{{ end -}}
# berth reloads this live. The webhook registrations and the namespace guard are rendered from the same values, so
# change it through the chart.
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
