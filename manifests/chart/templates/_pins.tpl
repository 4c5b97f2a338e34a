{{/*
The CEL of nativePinning. Each takes `root` and `groups`.

A webhook's condition cannot see the namespace. So it asks only whether the pod is pinned to some group and says nothing
of any other, and the ValidatingAdmissionPolicy, under the same condition, asks whether that group is the namespace's.
In all of this a group is its marks, as in berth.groups.
*/}}

{{- define "berth.cel.terms" -}}
object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
{{- end }}

{{- define "berth.cel.isEmptyTerm" -}}
size(term.?matchExpressions.orValue([])) + size(term.?matchFields.orValue([])) == 0
{{- end }}

{{/* Whether the requirement r keeps to the nodes of the group `marks`. */}}
{{- define "berth.cel.keepsToMarks" -}}
r.key == marks[2][0] && r.operator == 'In' && r.?values.orValue([]).all(value, value in marks[3])
{{- end }}

{{/* The marks of the group whose name is the CEL expression `group`, if the policy gives it none of its own. */}}
{{- define "berth.cel.plainMarks" -}}
[['{{ .key }}'], [{{ .group }}], ['{{ .key }}'], [{{ .group }}]]
{{- end }}

{{/* The pod's tolerations that name one value of a group's taint key. */}}
{{- define "berth.cel.namingTolerations" -}}
object.spec.?tolerations.orValue([]).filter(t, t.?operator.orValue('') in ['', 'Equal'] && {{ include "berth.cel.opensGroup" . }})
{{- end }}

{{/*
Whether the pod's patch depends on its group alone. A node's name needs the node, a guest's pin follows from its
tolerations, and an agent's pod has none. The limits keep the other expressions within their cost budget.
*/}}
{{- define "berth.cel.isSimple" -}}
object.spec.?nodeName.orValue('') == '' &&
{{- with .groups.allGuests }}
!request.namespace.matches('{{ include "berth.regex" . }}') &&
{{- end }}
{{- with .root.Values.policy.agents }}
!({{ include "berth.cel.isDaemonSetController" . }} &&
  {{ include "berth.cel.hasAnAgentsOwner" . }}) &&
{{- end }}
{{- if .root.Values.policy.hardwareTolerations }}
[object.spec.containers, object.spec.?initContainers.orValue([])].all(list, size(list) <= 32 && list.all(c,
  [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].all(needs,
    size(needs) <= 16 && needs.all(name, !name.contains('/'))))) &&
{{- end }}
size(object.spec.?tolerations.orValue([])) <= {{ include "berth.cel.scanLimit" . }} &&
[{{ include "berth.cel.terms" . }}].all(terms,
  size(terms) <= 16 && terms.all(term, size(term.?matchExpressions.orValue([])) <= 32 &&
    term.?matchExpressions.orValue([]).all(r, !(r.key in {{ toJson .groups.labelKeys }}) || size(r.?values.orValue([])) <= 64)))
{{- end }}

{{/* Whether the pod is pinned to the group `marks`, and names no label or taint of another. It needs `naming`. */}}
{{- define "berth.cel.isPinnedToMarks" -}}
naming.all(t, t.?key.orValue('') == marks[0][0] && t.?value.orValue('') == marks[1][0]) &&
naming.exists(t, t.?effect.orValue('') == '') &&
{{- /* This rules out all but one of the groups that share a taint, before any list of keys is searched. */}}
{{ include "berth.cel.terms" . }}.exists(term,
  term.?matchExpressions.orValue([]).exists(r, {{ include "berth.cel.keepsToMarks" . }})) &&
{{ toJson .groups.labelKeys }}.all(key, !(key in object.spec.?nodeSelector.orValue({})) ||
  key == marks[2][0] && object.spec.nodeSelector[key] in marks[3]) &&
{{ include "berth.cel.terms" . }}.all(term, {{ include "berth.cel.isEmptyTerm" . }} ||
  [term.?matchExpressions.orValue([]).filter(r, r.key in {{ toJson .groups.labelKeys }})].all(pins,
    size(pins) > 0 && pins.all(r, {{ include "berth.cel.keepsToMarks" . }})))
{{- end }}

{{- define "berth.cel.isPinned" -}}
{{- $own := list }}
{{- range .groups.marks }}{{ with . }}{{ $own = append $own . }}{{ end }}{{ end -}}
{{ include "berth.cel.isSimple" . }} &&
[{{ include "berth.cel.namingTolerations" . }}].all(naming,
  size(naming) > 0 && [string(naming[0].?value.orValue(''))].all(named,
    ({{ with $own }}{{ toJson . }} + {{ end }}({{ with .groups.notPlain }}named in {{ toJson . }} ? [] : {{ end -}}
      [{{ include "berth.cel.plainMarks" (dict "key" .root.Values.policy.key "group" "named") }}])).exists(marks,
      {{- include "berth.cel.isPinnedToMarks" . | nindent 6 }})))
{{- end }}

{{/* Among these, `home` and `marks` are lists of the namespace's group and of its marks, or empty. */}}
{{- define "berth.cel.homeVariables" -}}
{{- $policy := .root.Values.policy -}}
- name: name
  expression: "string(request.namespace)"
- name: labels
  expression: "namespaceObject.metadata.?labels.orValue({})"
{{ include "berth.cel.memberVariables" .groups }}
- name: ownMarks
  expression: {{ toJson .groups.marks | quote }}
- name: claims
  expression: |-
    {{ include "berth.cel.labelClaim" (dict "key" $policy.key "labels" "labels") }} +
    {{ include "berth.cel.policyClaims" (dict "groups" .groups "labels" "labels") }}
    {{- with $policy.defaultGroup }} + ['{{ . }}']{{ end }}
- name: home
  expression: "size(variables.claims) > 0 ? [string(variables.claims[0])] : []"
- name: marks
  expression: |-
    variables.home.map(group, group in variables.ownMarks ? dyn(variables.ownMarks[group]) :
      {{- with .groups.notPlain }}
      group in {{ toJson . }} ? dyn([]) :
      {{- end }}
      dyn({{ include "berth.cel.plainMarks" (dict "key" $policy.key "group" "group") }})).filter(marks, size(marks) > 0)
{{- end }}

{{/* Which pods one of the two policies is for. It also takes `namespaces` and a condition's name as `when`. */}}
{{- define "berth.pins.match" -}}
matchConstraints:
  matchPolicy: Equivalent
  objectSelector: {}
  namespaceSelector:
    {{- include "berth.namespaceSelector" . | nindent 4 }}
  resourceRules:
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
matchConditions:
  {{- if .groups.exemptPatterns }}
  {{- include "berth.condition" (dict "root" .root "groups" .groups "name" "not-exempt") | nindent 2 }}
  {{- end }}
  {{- include "berth.condition" (dict "root" .root "groups" .groups "name" .when) | nindent 2 }}
{{- end }}
