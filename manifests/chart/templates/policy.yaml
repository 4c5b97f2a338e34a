{{- include "berth.checkPolicy" .Values.policy -}}
{{- $policy := omit .Values.policy "apiVersion" "kind" "extraExemptNamespaces" -}}
{{- /* A replica that is older than this field would refuse the whole policy during an upgrade. */ -}}
{{- if not $policy.agents }}{{ $policy = omit $policy "agents" }}{{ end -}}
{{- $_ := set $policy "exemptNamespaces" (include "berth.exemptNamespaces" . | fromJsonArray) -}}
# berth reloads this live. The webhook registrations and the namespace guard are rendered from the same values, so
# change it through the chart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-policy
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
data:
  policy.yaml: |
    apiVersion: berth.dev/v1
    kind: Policy
    {{- toYaml $policy | nindent 4 }}
