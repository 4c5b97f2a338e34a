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

{{/* One regular expression for a list of names and patterns. */}}
{{- define "berth.regex" -}}
^({{ join "|" . | replace "." "[.]" | replace "*" ".*" }})$
{{- end }}

{{/*
What the registrations and the guard need of the policy, as JSON:
  exemptNames, exemptPatterns  the exempt namespaces, without and with a *
  taintKeys                    the keys of the groups' taints
  names                        every name and pattern by which a group claims namespaces
  singles                      for each label that is enough for some group to claim a namespace, its values
  selectors                    the matchExpressions that find the namespaces claimed by labels, a list for each webhook
  labelKeys                    the keys of the groups' node labels
  notPlain                     the names that cannot stand for a group's label and taint, since a group has other marks
                               under that name, or has it as a value
  allGuests                    every name and pattern of a guest
By group, for those that have one:
  memberNames, guests          a regular expression for those names
  exactMemberNames             the same, in which a pattern matches nothing, since no name has a slash
  memberLabels                 the labels by which it claims namespaces
  marks                        [[taint's key], [taint's value], [label's key], label's values] where those are not the
                               default, or [] where the group's patch is more than a pin and that toleration
*/}}
{{- define "berth.groups" -}}
{{- $exemptNames := list }}{{ $exemptPatterns := list }}
{{- range include "berth.exemptNamespaces" . | fromJsonArray }}
  {{- if contains "*" . }}{{ $exemptPatterns = append $exemptPatterns . }}{{ else }}{{ $exemptNames = append $exemptNames . }}{{ end }}
{{- end }}
{{- $taintKeys := list .Values.policy.key }}{{ $names := list }}
{{- $key := .Values.policy.key }}{{ $labelKeys := list $key }}{{ $allGuests := .Values.policy.guests | default list }}
{{- $memberNames := dict }}{{ $exactMemberNames := dict }}{{ $guests := dict }}{{ $memberLabels := dict }}{{ $marks := dict }}
{{- $notPlain := list }}
{{- range $name, $settings := .Values.policy.groups }}
  {{- $group := $settings | default dict }}
  {{- with ($group.namespaces).names }}
    {{- $_ := set $memberNames $name (include "berth.regex" .) }}
    {{- $_ := set $exactMemberNames $name (printf "^(%s)$" (join "|" . | replace "*" "/")) }}
  {{- end }}
  {{- with $group.guests }}{{ $_ := set $guests $name (include "berth.regex" .) }}{{ $allGuests = concat $allGuests . }}{{ end }}
  {{- with ($group.namespaces).labels }}{{ $_ := set $memberLabels $name . }}{{ end }}
  {{- with ($group.nodes).key }}{{ $labelKeys = append $labelKeys . }}{{ end }}
  {{- if or $group.tolerations (eq ($group.placement | default "required") "preferred") }}
    {{- $_ := set $marks $name list }}
  {{- else if or $group.nodes $group.taint }}
    {{- $own := include "berth.marks" (dict "key" $key "name" $name "group" $group) | fromJson }}
    {{- $_ := set $marks $name (list (list $own.taintKey) (list $own.taintValue) (list $own.labelKey) $own.labelValues) }}
  {{- end }}
  {{- if eq (($group.nodes).key | default $key) $key }}
    {{- $notPlain = concat $notPlain (without (($group.nodes).values | default list) $name) }}
  {{- end }}
  {{- if and (eq (($group.taint).key | default $key) $key) (ne (($group.taint).value | default $name) $name) }}
    {{- $notPlain = append $notPlain $group.taint.value }}
  {{- end }}
  {{- with ($group.taint).key }}{{ $taintKeys = append $taintKeys . }}{{ end }}
  {{- $names = concat $names (($group.namespaces).names | default list) }}
{{- end }}
{{- $selectors := include "berth.selectors" $memberLabels | fromJsonArray }}{{ $singles := dict }}
{{- range $selectors }}
  {{- if eq (len .) 1 }}{{ $_ := set $singles (first .).key (first .).values }}{{ end }}
{{- end }}
{{- dict "exemptNames" $exemptNames "exemptPatterns" $exemptPatterns "taintKeys" (uniq $taintKeys) "names" $names
         "singles" $singles "selectors" $selectors "labelKeys" (uniq $labelKeys) "allGuests" (uniq $allGuests)
         "memberNames" $memberNames "exactMemberNames" $exactMemberNames "guests" $guests "memberLabels" $memberLabels
         "marks" $marks "notPlain" (concat (keys $marks) $notPlain | uniq | sortAlpha) | toJson }}
{{- end }}

{{/*
The matchExpressions that find exactly the namespaces which groups claim by labels, as a JSON list of lists. Takes those
labels by group.

Each list costs six webhooks, so groups share one if they differ only in the value of one key: {env: prod, team: a} and
{env: prod, team: b} give `env In [prod], team In [a, b]`. That key is the one with the most values among the groups that
have the same keys.
*/}}
{{- define "berth.selectors" -}}
{{- /* For each set of keys and each key in it, the set of its values. */}}
{{- $valuesOf := dict }}
{{- range $labels := . }}
  {{- $keys := keys $labels | sortAlpha | join "," }}
  {{- range $key, $value := $labels }}
    {{- $id := printf "%s %s" $keys $key }}
    {{- $_ := set $valuesOf $id (set (get $valuesOf $id | default dict) $value true) }}
  {{- end }}
{{- end }}
{{- /* The same, for each selector. */}}
{{- $selectors := dict }}
{{- range $labels := . }}
  {{- $keys := keys $labels | sortAlpha | join "," }}
  {{- $varying := "" }}{{ $most := 0 }}
  {{- range $key, $_ := $labels }}
    {{- $count := len (get $valuesOf (printf "%s %s" $keys $key)) }}
    {{- if gt $count $most }}{{ $varying = $key }}{{ $most = $count }}{{ end }}
  {{- end }}
  {{- $id := printf "%s %s" $keys (toJson (omit $labels $varying)) }}
  {{- $selector := get $selectors $id | default dict }}
  {{- range $key, $value := $labels }}
    {{- $_ := set $selector $key (set (get $selector $key | default dict) $value true) }}
  {{- end }}
  {{- $_ := set $selectors $id $selector }}
{{- end }}
{{- $all := list }}
{{- range $selector := $selectors }}
  {{- $expressions := list }}
  {{- range $key, $values := $selector }}
    {{- $expressions = append $expressions (dict "key" $key "operator" "In" "values" (keys $values | sortAlpha)) }}
  {{- end }}
  {{- $all = append $all $expressions }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
{{- $_ := required "image.repository is required, because no image is published: build one with `make image`, and push it where your nodes can pull it" $image.repository -}}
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

{{/* The resources of the custom workload kinds by API group: those that berth knows, and those of the policy. */}}
{{- define "berth.customKinds" -}}
{{- $kinds := .Files.Get "custom-kinds.yaml" | fromYaml -}}
{{- range .Values.policy.workloadKinds }}
{{- if .podSets }}{{ $_ := set $kinds .group (append (get $kinds .group | default list) .resource | uniq) }}{{ end }}
{{- end }}
{{- toJson $kinds }}
{{- end }}
