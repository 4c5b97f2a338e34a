{{- if .Values.networkPolicy.enabled -}}
{{- $peers := .Values.networkPolicy.webhookFrom -}}
{{- if not $peers }}
{{- fail "networkPolicy.webhookFrom is empty, which would allow everyone: list the API server's addresses as an ipBlock" }}
{{- end }}
{{- range $list := list "webhookFrom" "metricsFrom" }}
{{- range get $.Values.networkPolicy $list | default list }}
{{- $everyAddress := and (hasSuffix "/0" ((.ipBlock).cidr | default "")) (not (.ipBlock).except) }}
{{- $selects := or (.namespaceSelector).matchLabels (.namespaceSelector).matchExpressions (.podSelector).matchLabels (.podSelector).matchExpressions }}
{{- $everyPod := and (not .ipBlock) (not $selects) (or (hasKey . "namespaceSelector") (not (hasKey . "podSelector"))) }}
{{- if or $everyAddress $everyPod }}
{{- fail (printf "networkPolicy.%s has %s, which would allow everyone: name only those that call berth" $list (toJson .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "networkPolicy.metricsFrom is empty, so nothing could scrape the ServiceMonitor's port: list your Prometheus" }}
{{- end -}}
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
      from:
        {{- toYaml $peers | nindent 8 }}
    {{- /* The kubelet's probes need no rule. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: {{ $.Values.ports.admin }}, protocol: TCP}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
