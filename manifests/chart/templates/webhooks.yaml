{{- /*
Which requests berth is sent, and what happens to them while it is down. Within a phase the rows do not overlap.
They fail closed only where isolation is at stake; with a default group, that is every enforcing namespace.

One mutator serves all shared pods, and the validator is what fails closed. Only a webhook that has run is invoked
again, so with two, a wildcard toleration from a later webhook would be denied rather than fenced.

Under nativePinning that goes for tenants' pods too, and the validator fails open for those that are pinned already.

A DaemonSet's template has no validator behind it, so there the mutator fails closed. In return its pods fail open, and a
new node gets its agents while berth is down.

The one overlap: no selector can leave out the namespaces that have all of several labels, or that two groups claim. So
the pods of those are sent twice, which gives the same answer.
*/ -}}
{{- define "berth.webhooks" -}}
{{- $native := .root.Values.nativePinning -}}
{{- $byDefault := not (empty .root.Values.policy.defaultGroup) -}}
{{- $ordinary := ternary "Fail" "Ignore" $byDefault -}}
{{- $unpinned := ternary "is-not-pinned" "" $native -}}
{{- $shared := ternary "" "not-a-named-tenant" (empty .groups.names) -}}
{{- /* Each way of being a tenant, as the start of a webhook's name and the rest of its row. */ -}}
{{- $tenants := list (dict "name" "tenant" "namespaces" "labelled" "when" "") -}}
{{- if .groups.names }}{{ $tenants = append $tenants (dict "name" "named" "namespaces" "unlabelled" "when" "named-tenant") }}{{ end -}}
{{- range $at, $selector := .groups.selectors }}
{{- $tenants = append $tenants (dict "name" (printf "selected-%d" $at) "namespaces" (printf "selected, selector: %d" $at) "when" "" "selector" $selector) }}
{{- end -}}
mutate:
  {{- range $tenants }}
  - {name: {{ .name }}-pods, rules: pods, namespaces: {{ .namespaces }}, down: {{ ternary "Ignore" "Fail" $native }}, when: [not-a-daemon-pod, {{ .when }}]}
  - {name: {{ .name }}-daemonsets, rules: daemonsets, namespaces: {{ .namespaces }}, down: Fail, when: [template-changed, {{ .when }}]}
  {{- end }}
  - {name: shared-pods,      rules: pods,       namespaces: unlabelled, down: {{ ternary "Ignore" $ordinary $native }}, when: [not-a-daemon-pod, {{ $shared }}]}
  - {name: daemon-pods,      rules: pods,       namespaces: enforcing,  down: Ignore, when: [a-daemon-pod]}
  - {name: permissive-pods,  rules: pods,       namespaces: permissive, down: Ignore}
  - {name: reaching-daemonsets, rules: daemonsets, namespaces: unlabelled, down: Fail, when: [template-changed, template-could-reach-a-group, {{ $shared }}]}
  - {name: ordinary-daemonsets, rules: daemonsets, namespaces: unlabelled, down: {{ $ordinary }}, when: [template-changed, template-cannot-reach-a-group, {{ $shared }}]}
  - {name: daemonsets,       rules: daemonsets, namespaces: enforcing,  down: Ignore, when: [template-unchanged-or-an-agents]}
  - {name: permissive-daemonsets, rules: daemonsets, namespaces: permissive, down: Ignore}
validate:
  {{- range $tenants }}
  {{- /* A namespace that several labels select is sent to reaching-pods as well, which fails closed. */}}
  {{- $opens := and $native (le (len (.selector | default list)) 1) }}
  - {name: {{ .name }}-pods,     rules: pods,     namespaces: {{ .namespaces }}, down: Fail, when: {{ list "not-a-daemon-pod" .when (ternary $unpinned "" $opens) | compact | toJson }}}
  {{- if $opens }}
  - {name: pinned-{{ .name }}-pods, rules: pods,  namespaces: {{ .namespaces }}, down: Ignore, when: [not-a-daemon-pod, is-pinned, {{ .when }}]}
  {{- end }}
  - {name: {{ .name }}-updates,  rules: updates,  namespaces: {{ .namespaces }}, down: Fail, when: [tolerations-changed, {{ .when }}]}
  - {name: {{ .name }}-bindings, rules: bindings, namespaces: {{ .namespaces }}, down: Fail, when: [untrusted-binder, {{ .when }}]}
  - {name: trusted-{{ .name }}-bindings, rules: bindings, namespaces: {{ .namespaces }}, down: Ignore, when: [trusted-binder, {{ .when }}]}
  {{- end }}
  - {name: reaching-pods,    rules: pods,       namespaces: unlabelled, down: Fail, when: {{ list "not-a-daemon-pod" "could-reach-a-group" $shared (ternary $unpinned "" $byDefault) | compact | toJson }}}
  {{- if and $native $byDefault }}
  - {name: pinned-default-pods, rules: pods,    namespaces: unlabelled, down: Ignore, when: [not-a-daemon-pod, is-pinned, {{ $shared }}]}
  {{- end }}
  - {name: ordinary-pods,    rules: pods,       namespaces: unlabelled, down: {{ $ordinary }}, when: [not-a-daemon-pod, cannot-reach-a-group, {{ $shared }}]}
  - {name: daemon-pods,      rules: pods,       namespaces: enforcing,  down: Ignore, when: [a-daemon-pod]}
  - {name: reaching-updates, rules: updates,    namespaces: unlabelled, down: Fail, when: [tolerations-changed, opens-a-group, {{ $shared }}]}
  - {name: ordinary-updates, rules: updates,    namespaces: unlabelled, down: {{ $ordinary }}, when: [tolerations-changed, opens-no-group, {{ $shared }}]}
  - {name: shared-bindings,  rules: bindings,   namespaces: unlabelled, down: Fail, when: [untrusted-binder, {{ $shared }}]}
  - {name: trusted-shared-bindings, rules: bindings, namespaces: unlabelled, down: Ignore, when: [trusted-binder, {{ $shared }}]}
  - {name: nominations,      rules: statuses,   namespaces: enforcing,  down: Fail, when: [untrusted-nomination]}
  - {name: trusted-nominations, rules: statuses, namespaces: enforcing, down: Ignore, when: [trusted-nomination]}
  {{- if .root.Values.checkSchedulerBindings }}
  - {name: scheduler-bindings, rules: bindings, namespaces: enforcing,  down: Ignore, when: [a-scheduler], path: scheduler, seconds: 1}
  {{- end }}
  - {name: trial-nominations, rules: statuses,  namespaces: trial,      down: Ignore, when: [nominates-a-node]}
  - {name: trial-pods,       rules: pods,       namespaces: trial,      down: Ignore}
  - {name: trial-updates,    rules: updates,    namespaces: trial,      down: Ignore, when: [tolerations-changed]}
  - {name: trial-bindings,   rules: bindings,   namespaces: trial,      down: Ignore, when: [not-a-scheduler]}
  - {name: workloads,        rules: workloads,  namespaces: any,        down: Ignore, when: [not-a-controller]}
  - {name: custom-workloads, rules: custom,     namespaces: any,        down: Ignore, when: [spec-changed]}
{{- end }}

{{- $kinds := dict "mutate" "MutatingWebhookConfiguration" "validate" "ValidatingWebhookConfiguration" }}
{{- $shared := dict "root" $ "groups" (include "berth.groups" . | fromJson) }}
{{- $bundle := include "berth.caBundle" . }}
{{- $webhooks := include "berth.webhooks" $shared | fromYaml }}
{{- range $phase, $kind := $kinds }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: berth
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" $ | nindent 4 }}
    # Or AKS would exempt every namespace labelled control-plane=true, which a tenant could set.
    admissions.enforcer/disabled: "true"
  {{- if eq $.Values.tls.source "certManager" }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/berth
  {{- end }}
webhooks:
  {{- range get $webhooks $phase | required "the table of webhooks is not valid YAML" }}
  {{- include "berth.webhook" (set (set (set (set . "root" $) "groups" $shared.groups) "phase" $phase) "bundle" $bundle) | nindent 2 }}
  {{- end }}
{{- end }}
