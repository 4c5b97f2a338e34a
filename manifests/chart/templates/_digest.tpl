{{/*
The annotation by which `berth doctor` tells whether an object was rendered from the policy that is in force. It has
field=hash for each field of the policy that the templates read. A field becomes lines of text, and its hash is the start
of the SHA-256 of those lines, sorted and without duplicates.

src/actions/doctor/digest.rs must give the same. Change both when a template begins to read something else.
*/}}
{{- define "berth.policyDigest" -}}
{{- $policy := .Values.policy }}
{{- $resources := list }}
{{- range $policy.workloadKinds }}
  {{- if .podSets }}{{ $resources = append $resources (printf "%s/%s" .group .resource) }}{{ end }}
{{- end }}
{{- $fields := dict
  "agents" ($policy.agents | default list)
  "defaultGroup" (list $policy.defaultGroup | compact)
  "exemptNamespaces" (include "berth.exemptNamespaces" . | fromJsonArray)
  "groups" (include "berth.groupLines" $policy | splitList "\n" | compact)
  "guests" ($policy.guests | default list)
  "hardwareTolerations" (list $policy.hardwareTolerations)
  "key" (list $policy.key)
  "legacyAnnotations" (list $policy.legacyAnnotations)
  "mode" (list $policy.mode)
  "repairNodes" (list $policy.repairNodes)
  "workloadKinds" $resources }}
{{- $hashes := list }}
{{- range $field, $lines := $fields }}
  {{- $distinct := dict }}
  {{- range $lines }}{{ $_ := set $distinct (toString .) true }}{{ end }}
  {{- $hashes = append $hashes (printf "%s=%s" $field (keys $distinct | sortAlpha | join "\n" | sha256sum | trunc 8)) }}
{{- end -}}
berth.dev/policy-digest: {{ join "," $hashes | quote }}
{{- end }}

{{/* A line for each setting of a group that the templates read, unless it is the default. Takes the policy. */}}
{{- define "berth.groupLines" -}}
{{- $key := .key }}
{{- range $name, $group := .groups }}
{{- $marks := include "berth.marks" (dict "key" $key "name" $name "group" $group) | fromJson }}
{{- if ne $marks.labelKey $key }}
{{ $name }} nodes.key {{ $marks.labelKey }}
{{- end }}
{{- if without $marks.labelValues $name }}
{{- range $marks.labelValues }}
{{ $name }} nodes.values {{ . }}
{{- end }}
{{- end }}
{{- if ne $marks.taintKey $key }}
{{ $name }} taint.key {{ $marks.taintKey }}
{{- end }}
{{- if ne $marks.taintValue $name }}
{{ $name }} taint.value {{ $marks.taintValue }}
{{- end }}
{{- range (($group).namespaces).names }}
{{ $name }} namespaces.names {{ . }}
{{- end }}
{{- range $label, $value := (($group).namespaces).labels }}
{{ $name }} namespaces.labels {{ $label }}={{ $value }}
{{- end }}
{{- range ($group).guests }}
{{ $name }} guests {{ . }}
{{- end }}
{{- if or ($group).tolerations (eq (($group).placement | default "required") "preferred") }}
{{ $name }} more-than-a-pin
{{- end }}
{{- end }}
{{- end }}
