{{/* The rules for each kind of request, by name. */}}
{{- define "berth.rules" -}}
pods:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
updates:
  - {operations: [UPDATE], apiGroups: [""], resources: [pods]}
bindings:
  - {operations: [CREATE], apiGroups: [""], resources: [pods/binding, bindings]}
statuses:
  - {operations: [UPDATE], apiGroups: [""], resources: [pods/status]}
daemonsets:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [daemonsets]}
workloads:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets]}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], resources: [jobs, cronjobs]}
  - {operations: [CREATE, UPDATE], apiGroups: [""], resources: [replicationcontrollers]}
custom:
  {{- range $group, $resources := include "berth.customKinds" .root | fromJson }}
  - {operations: [CREATE, UPDATE], apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ toJson $resources }}}
  {{- end }}
{{- end }}

{{/*
Selects namespaces, never those that are exempt by their very name. `namespaces` is one of:
  any         in any mode
  trial       in any mode but enforce
  permissive  in permissive mode
  patching    in enforce or permissive mode
  enforcing   in enforce mode
  labelled    enforcing, with the group label
  selected    enforcing, without it, and matching `selector`
  unlabelled  enforcing, without it or any other one label that makes a tenant
A mode label with an unknown value leaves the namespace in the cluster's mode.
*/}}
{{- define "berth.namespaceSelector" -}}
{{- $policy := .root.Values.policy -}}
{{- $all := list "enforce" "permissive" "warn" "audit" -}}
{{- $wider := dict "any" $all "trial" (rest $all) "permissive" (list "permissive") "patching" (slice $all 0 2)
                   "enforcing" (list "enforce") -}}
{{- $modes := get $wider .namespaces | default (list "enforce") -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ toJson .groups.exemptNames }}
  {{- if not (has $policy.mode $modes) }}
  - {key: berth.dev/mode, operator: In, values: {{ toJson $modes }}}
  {{- else if ne .namespaces "any" }}
  {{- $others := $all }}
  {{- range $modes }}{{ $others = without $others . }}{{ end }}
  - {key: berth.dev/mode, operator: NotIn, values: {{ toJson $others }}}
  {{- end }}
  {{- if not (hasKey $wider .namespaces) }}
  - {key: {{ quote $policy.key }}, operator: {{ ternary "Exists" "DoesNotExist" (eq .namespaces "labelled") }}}
  {{- end }}
  {{- if eq .namespaces "selected" }}
  {{- range index .groups.selectors (int .selector) }}
  - {{ toJson . }}
  {{- end }}
  {{- else if eq .namespaces "unlabelled" }}
  {{- range $key, $values := .groups.singles }}
  - {key: {{ quote $key }}, operator: NotIn, values: {{ toJson $values }}}
  {{- end }}
  {{- end }}
{{- end }}

{{/*
The caBundle, in base64. Where berth or cert-manager sets it, an upgrade repeats the one that is in force, so that a webhook
which it adds works from the start. `helm template` looks nothing up, and so leaves it out.
*/}}
{{- define "berth.caBundle" -}}
{{- if eq .Values.tls.source "secret" -}}
{{ .Values.tls.caBundle | required "tls.source=secret needs tls.caBundle, the PEM of the CA" | b64enc }}
{{- else if .Release.IsUpgrade -}}
{{- $registered := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "berth" -}}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace "berth-tls").data | default dict -}}
{{ ((first ($registered.webhooks | default (list dict))).clientConfig).caBundle | default (get $stored "ca.crt") }}
{{- end -}}
{{- end }}

{{/*
One webhook, from a row of webhooks.yaml. The path names the selector that fired, so that berth can tell when its
own view of the namespace lags behind the API server's.
*/}}
{{- define "berth.webhook" -}}
{{- $root := .root -}}
- name: {{ .name }}.berth.dev
  failurePolicy: {{ .down }}
  timeoutSeconds: {{ .seconds | default 3 }}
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
      path: /{{ .phase }}{{ if .path }}/{{ .path }}{{ else if not (has .namespaces (list "any" "patching" "enforcing")) }}/{{ .namespaces }}{{ end }}
    {{- with .bundle }}
    caBundle: {{ . }}
    {{- end }}
  rules:
    {{- range get (include "berth.rules" . | fromYaml) .rules }}
    - operations: {{ toJson .operations }}
      apiGroups: {{ toJson .apiGroups }}
      apiVersions: {{ if .apiVersions }}{{ toJson .apiVersions }}{{ else }}[v1]{{ end }}
      resources: {{ toJson .resources }}
      scope: Namespaced
    {{- end }}
  namespaceSelector:
    {{- include "berth.namespaceSelector" . | nindent 4 }}
  {{- $groups := .groups }}
  {{- with concat (ternary list (list "not-exempt") (empty $groups.exemptPatterns)) (.when | default list) }}
  matchConditions:
    {{- range . }}
    {{- include "berth.condition" (dict "root" $root "groups" $groups "name" .) | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
