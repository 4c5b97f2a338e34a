{{- if .Values.networkPolicy.enabled -}}
# Ingress only: berth calls nothing but the API server, whose address a chart cannot know.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ include "berth.webhookPort" . }}, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: {{ .Values.ports.admin }}, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
