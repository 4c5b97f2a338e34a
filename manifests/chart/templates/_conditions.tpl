{{/*
The CEL that sorts requests among the webhooks.

An expression that overruns its cost budget refuses the request under failurePolicy Fail, even while berth is up,
and skips the webhook under Ignore. So no list is scanned beyond this length: a pod with more tolerations counts as
reaching a group, and berth decides. The length keeps the quadratic comparison of an update within the budget.
*/}}
{{- define "berth.cel.scanLimit" -}}100{{- end }}

{{/* Whether the toleration t could open a group's taint. */}}
{{- define "berth.cel.opensGroup" -}}
t.?key.orValue('') in {{ prepend .groups.taintKeys "" | toJson }} && t.?effect.orValue('') != 'PreferNoSchedule'
{{- end }}

{{/* It also takes `spec`, the pod's or the template's. */}}
{{- define "berth.cel.specReaches" -}}
{{ .spec }}.?nodeName.orValue('') != '' ||
has({{ .spec }}.tolerations) && (
  size({{ .spec }}.tolerations) > {{ include "berth.cel.scanLimit" . }} ||
  {{ .spec }}.tolerations.exists(t,
    {{ include "berth.cel.opensGroup" . }}))
{{- end }}

{{/* Nobody else may act as these users, and the second stands for all controllers. */}}
{{- define "berth.cel.isDaemonSetController" -}}
request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']
{{- end }}

{{/* Whether the DaemonSet whose name is the CEL expression `name` is one of the `agents`. */}}
{{- define "berth.cel.isAgent" -}}
(request.namespace + '/' + {{ .name }}).matches('{{ include "berth.regex" .agents }}')
{{- end }}

{{/* Takes the policy's agents. */}}
{{- define "berth.cel.hasAnAgentsOwner" -}}
object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet' &&
    {{ include "berth.cel.isAgent" (dict "agents" . "name" "string(owner.name)") }})
{{- end }}

{{/*
Whether the DaemonSet controller sends the pod, from a template that berth has seen and has not marked for a recheck. That
controller picks the node by the template, whose pin or fence so holds with no word from berth. An agent needs neither,
and nor does a guest of every group.
*/}}
{{- define "berth.cel.isDaemonPod" -}}
{{ include "berth.cel.isDaemonSetController" . }} &&
object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
  {{- with .Values.policy.guests }}
  request.namespace.matches('{{ include "berth.regex" . }}') ||
  {{- end }}
  {{- with .Values.policy.agents }}
  {{ include "berth.cel.hasAnAgentsOwner" . }} ||
  {{- end }}
  !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck'))
{{- end }}

{{/* Whether a DaemonSet's template is new or changed, and is one that may need a pin or a fence. */}}
{{- define "berth.cel.templateNeedsBerth" -}}
(oldObject == null || object.spec.template != oldObject.spec.template)
{{- with .Values.policy.agents }} &&
!{{ include "berth.cel.isAgent" (dict "agents" . "name" "string(object.metadata.?name.orValue(''))") }}
{{- end }}
{{- end }}

{{- define "berth.cel.tolerationsChanged" -}}
object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
{{- end }}

{{/*
Whether an update adds such a toleration. tolerationSeconds is left out, since it opens no node. Counting would not
do: an update may swap a duplicate for a new toleration.
*/}}
{{- define "berth.cel.updateReaches" -}}
has(object.spec.tolerations) && (
  size(object.spec.tolerations) > {{ include "berth.cel.scanLimit" . }} ||
  size(oldObject.spec.?tolerations.orValue([])) > {{ include "berth.cel.scanLimit" . }} ||
  object.spec.tolerations.exists(t,
    {{ include "berth.cel.opensGroup" . }} &&
    !oldObject.spec.?tolerations.orValue([]).exists(old,
      old.?value == t.?value && old.?key == t.?key && old.?effect == t.?effect && old.?operator == t.?operator)))
{{- end }}

{{- define "berth.cel.notScheduler" -}}
!(request.userInfo.username in {{ toJson .Values.schedulerUsers }})
{{- end }}

{{/* Whoever may bind the pods of kube-system is a scheduler under another name, or controls the cluster anyway. */}}
{{- define "berth.cel.mayBindSystemPods" -}}
(authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
  authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
{{- end }}

{{/* A kubelet never changes this, so its updates of a pod's status are not sent. */}}
{{- define "berth.cel.nominates" -}}
!(object.?status.?nominatedNodeName.orValue('') in ['', string(oldObject.?status.?nominatedNodeName.orValue(''))])
{{- end }}

{{/* What these make was checked when its owner was applied, and nobody reads their warnings. */}}
{{- define "berth.cel.notController" -}}
!(request.userInfo.username in [
  'system:serviceaccount:kube-system:deployment-controller',
  'system:serviceaccount:kube-system:cronjob-controller',
  'system:kube-controller-manager'])
{{- end }}

{{/*
The matchConditions by name. The negated ones share their text with their twins, so the two cannot overlap. The API server
evaluates all of a webhook's conditions, so each that asks the authorizer first rules out the common requests itself.
*/}}
{{- define "berth.condition" -}}
{{- $podReaches := include "berth.cel.specReaches" (dict "groups" .groups "spec" "object.spec") -}}
{{- $templateReaches := include "berth.cel.specReaches" (dict "groups" .groups "spec" "object.spec.template.spec") -}}
{{- $notScheduler := include "berth.cel.notScheduler" .root -}}
{{- $mayBind := include "berth.cel.mayBindSystemPods" . -}}
{{- $nominates := printf "%s &&\n%s" (include "berth.cel.nominates" .) $notScheduler -}}
{{- $expressions := dict
  "could-reach-a-group" $podReaches
  "cannot-reach-a-group" (printf "!(%s)" $podReaches)
  "template-could-reach-a-group" $templateReaches
  "template-cannot-reach-a-group" (printf "!(%s)" $templateReaches)
  "template-changed" (include "berth.cel.templateNeedsBerth" .root)
  "template-unchanged-or-an-agents" (printf "!(%s)" (include "berth.cel.templateNeedsBerth" .root))
  "a-daemon-pod" (include "berth.cel.isDaemonPod" .root)
  "not-a-daemon-pod" (printf "!(%s)" (include "berth.cel.isDaemonPod" .root))
  "tolerations-changed" (include "berth.cel.tolerationsChanged" .root)
  "opens-a-group" (include "berth.cel.updateReaches" .)
  "opens-no-group" (printf "!(%s)" (include "berth.cel.updateReaches" .))
  "named-tenant" (printf "request.namespace.matches('%s')" (include "berth.regex" .groups.names))
  "not-a-named-tenant" (printf "!request.namespace.matches('%s')" (include "berth.regex" .groups.names))
  "not-exempt" (printf "!request.namespace.matches('%s')" (include "berth.regex" .groups.exemptPatterns))
  "is-simple" (include "berth.cel.isSimple" .)
  "is-pinned" (include "berth.cel.isPinned" .)
  "is-not-pinned" (printf "!(%s)" (include "berth.cel.isPinned" .))
  "nominates-a-node" $nominates
  "trusted-nomination" (printf "%s &&\n%s" $nominates $mayBind)
  "untrusted-nomination" (printf "%s &&\n!%s" $nominates $mayBind)
  "a-scheduler" (printf "!(%s)" $notScheduler)
  "not-a-scheduler" $notScheduler
  "trusted-binder" (printf "%s &&\n%s" $notScheduler $mayBind)
  "untrusted-binder" (printf "%s &&\n!%s" $notScheduler $mayBind)
  "spec-changed" "has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)"
  "not-a-controller" (include "berth.cel.notController" .root)
-}}
- name: {{ .name }}
  expression: |-
    {{- get $expressions .name | required (printf "no condition named %s" .name) | nindent 4 }}
{{- end }}
