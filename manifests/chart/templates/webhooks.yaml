{{- /*
Which requests berth is sent, and what happens to them while it is down. Within a phase the rows do not overlap.
They fail closed only where isolation is at stake; with a default group, that is every enforcing namespace.

One mutator serves all shared pods, and the validator is what fails closed. Only a webhook that has run is invoked
again, so with two, a wildcard toleration from a later webhook would be denied rather than fenced.
*/ -}}
{{- define "berth.webhooks" -}}
{{- $ordinary := ternary "Ignore" "Fail" (empty .Values.policy.defaultGroup) -}}
mutate:
  - {name: tenant-pods,      rules: pods,       namespaces: labelled,   down: Fail}
  - {name: shared-pods,      rules: pods,       namespaces: unlabelled, down: {{ $ordinary }}}
  - {name: daemonsets,       rules: daemonsets, namespaces: enforcing,  down: Ignore}
validate:
  - {name: tenant-pods,      rules: pods,       namespaces: labelled,   down: Fail}
  - {name: reaching-pods,    rules: pods,       namespaces: unlabelled, down: Fail, when: [could-reach-a-group]}
  - {name: ordinary-pods,    rules: pods,       namespaces: unlabelled, down: {{ $ordinary }}, when: [cannot-reach-a-group]}
  - {name: tenant-updates,   rules: updates,    namespaces: labelled,   down: Fail, when: [tolerations-changed]}
  - {name: reaching-updates, rules: updates,    namespaces: unlabelled, down: Fail, when: [tolerations-changed, opens-a-group]}
  - {name: ordinary-updates, rules: updates,    namespaces: unlabelled, down: {{ $ordinary }}, when: [tolerations-changed, opens-no-group]}
  - {name: tenant-bindings,  rules: bindings,   namespaces: labelled,   down: Fail, when: [not-a-scheduler]}
  - {name: shared-bindings,  rules: bindings,   namespaces: unlabelled, down: Fail, when: [not-a-scheduler]}
  - {name: trial-pods,       rules: pods,       namespaces: trial,      down: Ignore}
  - {name: trial-updates,    rules: updates,    namespaces: trial,      down: Ignore, when: [tolerations-changed]}
  - {name: trial-bindings,   rules: bindings,   namespaces: trial,      down: Ignore, when: [not-a-scheduler]}
  - {name: workloads,        rules: workloads,  namespaces: any,        down: Ignore, when: [not-a-controller]}
{{- end }}

{{- $kinds := dict "mutate" "MutatingWebhookConfiguration" "validate" "ValidatingWebhookConfiguration" }}
{{- $webhooks := include "berth.webhooks" . | fromYaml }}
{{- range $phase, $kind := $kinds }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: berth
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
  annotations:
    # Or AKS would exempt every namespace labelled control-plane=true, which a tenant could set.
    admissions.enforcer/disabled: "true"
  {{- if eq $.Values.tls.source "certManager" }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/berth
  {{- end }}
webhooks:
  {{- range get $webhooks $phase | required "the table of webhooks is not valid YAML" }}
  {{- include "berth.webhook" (set (set . "root" $) "phase" $phase) | nindent 2 }}
  {{- end }}
{{- end }}
