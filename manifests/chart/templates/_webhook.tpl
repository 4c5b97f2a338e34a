{{/* The rules for each kind of request, by name. */}}
{{- define "berth.rules" -}}
pods:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
updates:
  - {operations: [UPDATE], apiGroups: [""], resources: [pods]}
bindings:
  - {operations: [CREATE], apiGroups: [""], resources: [pods/binding, bindings]}
daemonsets:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [daemonsets]}
workloads:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets]}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], resources: [jobs, cronjobs]}
  - {operations: [CREATE, UPDATE], apiGroups: [""], resources: [replicationcontrollers]}
{{- end }}

{{/*
Selects namespaces, never exempt ones. `namespaces` is one of:
  any         in any mode
  trial       in warn or audit mode
  enforcing   in enforce mode
  labelled    enforcing, with the group label
  unlabelled  enforcing, without it
A mode label with an unknown value leaves the namespace in the cluster's mode.
*/}}
{{- define "berth.namespaceSelector" -}}
{{- $policy := .root.Values.policy -}}
{{- $trial := eq .namespaces "trial" -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "berth.exemptNamespaces" .root }}
  {{- if ne .namespaces "any" }}
  {{- if eq $policy.mode "enforce" }}
  - {key: berth.dev/mode, operator: {{ ternary "In" "NotIn" $trial }}, values: [warn, audit]}
  {{- else }}
  - {key: berth.dev/mode, operator: {{ ternary "NotIn" "In" $trial }}, values: [enforce]}
  {{- end }}
  {{- end }}
  {{- if has .namespaces (list "labelled" "unlabelled") }}
  - {key: {{ quote $policy.key }}, operator: {{ ternary "Exists" "DoesNotExist" (eq .namespaces "labelled") }}}
  {{- end }}
{{- end }}

{{/*
One webhook, from a row of webhooks.yaml. The path names the selector that fired, so that berth can tell when its
own view of the namespace lags behind the API server's.
*/}}
{{- define "berth.webhook" -}}
{{- $root := .root -}}
{{- $tls := $root.Values.tls -}}
- name: {{ .name }}.berth.dev
  failurePolicy: {{ .down }}
  timeoutSeconds: 3
  sideEffects: None
  admissionReviewVersions: [v1]
  {{- if eq .phase "mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    service:
      name: berth
      namespace: {{ quote $root.Release.Namespace }}
      port: {{ .root.Values.service.port }}
      path: /{{ .phase }}{{ if has .namespaces (list "labelled" "unlabelled" "trial") }}/{{ .namespaces }}{{ end }}
    {{- if eq $tls.source "secret" }}
    caBundle: {{ $tls.caBundle | required "tls.source=secret needs tls.caBundle, the PEM of the CA" | b64enc }}
    {{- end }}
  rules:
    {{- range get (include "berth.rules" . | fromYaml) .rules }}
    - operations: {{ toJson .operations }}
      apiGroups: {{ toJson .apiGroups }}
      apiVersions: [v1]
      resources: {{ toJson .resources }}
      scope: Namespaced
    {{- end }}
  namespaceSelector:
    {{- include "berth.namespaceSelector" . | nindent 4 }}
  {{- with .when }}
  matchConditions:
    {{- range . }}
    {{- include "berth.condition" (dict "root" $root "name" .) | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
