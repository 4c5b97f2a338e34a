{{/* The rules of berth's `Policy::check` that values.schema.json cannot express. Takes the policy. */}}
{{- define "berth.checkPolicy" -}}
{{- $policy := . }}
{{- with regexFind "\"[-a-z0-9.*]{254,}/" (toJson (omit $policy "schedulers")) }}
  {{- fail (printf "policy: the prefix of a key has at most 253 characters, and %s\" is longer" .) }}
{{- end }}

{{- /* Each group's taint as key=value, and for each such taint a group that has it. */}}
{{- $taints := dict }}{{ $owners := dict }}
{{- range $name, $group := $policy.groups }}
  {{- $marks := include "berth.marks" (dict "key" $policy.key "name" $name "group" $group) | fromJson }}
  {{- $taint := printf "%s=%s" $marks.taintKey $marks.taintValue }}
  {{- $_ := set $taints $name $taint }}{{ $_ = set $owners $taint $name }}
{{- end }}
{{- range $name, $group := $policy.groups }}
  {{- range $at, $toleration := ($group).tolerations }}
    {{- $path := printf "policy.groups.%s.tolerations[%d]" $name $at }}
    {{- with include "berth.tolerationFlaw" $toleration }}{{ fail (printf "%s: %s" $path .) }}{{ end }}
    {{- $tolerated := printf "%s=%s" (.key | default "") (.value | default "") }}
    {{- if and (eq (.operator | default "Equal") "Equal") (hasKey $owners $tolerated) (ne $tolerated (get $taints $name)) }}
      {{- fail (printf "%s: this tolerates group %s: use that group's `guests` instead" $path (get $owners $tolerated)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $kinds := dict }}
{{- range $at, $kind := $policy.workloadKinds }}
  {{- $id := printf "%s/%s" .group .kind }}
  {{- if hasKey $kinds $id }}{{ fail (printf "policy.workloadKinds[%d]: %s is declared twice" $at .kind) }}{{ end }}
  {{- $_ := set $kinds $id true }}
{{- end }}

{{- $pools := dict }}
{{- range $at, $pool := $policy.pools }}
  {{- if hasKey $pools .name }}{{ fail (printf "policy.pools[%d].name: two pools are called %q" $at .name) }}{{ end }}
  {{- $_ := set $pools .name true }}
{{- end }}
{{- end }}

{{/* Why the API server would refuse a toleration, or nothing. */}}
{{- define "berth.tolerationFlaw" -}}
{{- $operator := .operator | default "Equal" -}}
{{- $value := .value | default "" -}}
{{- $compares := has $operator (list "Gt" "Lt") -}}
{{- $hasSeconds := not (kindIs "invalid" .tolerationSeconds) -}}
{{- if and (not .key) (ne $operator "Exists") -}}
  a toleration with no key needs `operator: Exists`
{{- else if and $compares (ne (toString (atoi $value)) $value) -}}
  `Gt` and `Lt` need a whole number as their value, with no `+` or leading zero
{{- else if and (eq $operator "Exists") $value -}}
  `operator: Exists` takes no value
{{- else if and $hasSeconds (ne (.effect | default "") "NoExecute") -}}
  `tolerationSeconds` needs `effect: NoExecute`
{{- else if and $hasSeconds (ne (float64 (int64 .tolerationSeconds)) (float64 .tolerationSeconds)) -}}
  `tolerationSeconds` must fit in 64 bits
{{- else if and (not $compares) (hasPrefix "-" $value) -}}
  {{ quote $value }} is not a valid label value
{{- end -}}
{{- end }}

{{/*
The label and the taint of a group's nodes with their defaults filled in, as JSON: labelKey, labelValues, taintKey and
taintValue. Takes the policy's `key`, the group's `name`, and its settings as `group`. Any setting may be null.
*/}}
{{- define "berth.marks" -}}
{{- $nodes := (.group).nodes | default dict }}{{ $taint := (.group).taint | default dict }}
{{- /* `default` would not do for the taint's value, which may be empty. */}}
{{- dict "labelKey" ($nodes.key | default .key) "labelValues" ($nodes.values | default (list .name))
         "taintKey" ($taint.key | default .key) "taintValue" (ternary $taint.value .name (kindIs "string" $taint.value))
    | toJson }}
{{- end }}
