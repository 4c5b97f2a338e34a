{{/* A cluster has one berth, so no name or label depends on the release's name. */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* A JSON list, which is also YAML and CEL. berth's own namespace is in it, or berth could not restart. */}}
{{- define "berth.exemptNamespaces" -}}
{{- $policy := .Values.policy -}}
{{ concat $policy.exemptNamespaces ($policy.extraExemptNamespaces | default list) (list .Release.Namespace) | uniq | toJson }}
{{- end }}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "berth.webhookPort" -}}
{{- $port := .Values.ports.webhook | default (ternary 9443 10250 (.Values.hostNetwork | default false)) | int -}}
{{- if and .Values.hostNetwork (eq $port 10250) -}}
{{ fail "ports.webhook: under hostNetwork, 10250 is the kubelet's port; choose another" }}
{{- end -}}
{{- if eq $port (int .Values.ports.admin) -}}
{{ fail "ports.webhook and ports.admin must differ" }}
{{- end -}}
{{ $port }}
{{- end }}

{{/* The bind address as it is written before ":port". */}}
{{- define "berth.bindHost" -}}
{{- $address := .Values.bindAddress -}}
{{ ternary (printf "[%s]" $address) $address (contains ":" $address) }}
{{- end }}
