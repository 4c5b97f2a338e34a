{{- $policy := .Values.policy -}}
{{- /* For each group that has a label or a taint of its own. A CEL map's values must be of one type, so all are lists. */ -}}
{{- $own := list -}}
{{- range $name, $group := $policy.groups }}
{{- if or ($group).nodes ($group).taint }}
{{- $marks := include "berth.marks" (dict "key" $policy.key "name" $name "group" $group) | fromJson }}
{{- $own = append $own (dict
  "taintKeys" (list $marks.taintKey) "taintValues" (list $marks.taintValue)
  "labelKeys" (list $marks.labelKey) "labelValues" $marks.labelValues) }}
{{- end }}
{{- end -}}
# RBAC cannot limit a patch to some fields. This holds berth's own account to what berth does on a node: it keeps its
# record of the node's group, and under repairNodes it adds the NoSchedule taint that the node's label calls for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-nodes
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes], scope: "*"}
  matchConditions:
    - name: by-berth
      expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth'"
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: taints
      expression: "object.spec.?taints.orValue([])"
    - name: oldTaints
      expression: "oldObject.spec.?taints.orValue([])"
  validations:
    {{- /* In each of these parts, every field that the new or the old node has is free, or is the same in both. */}}
    {{- $record := list "berth.dev/guarded" "berth.dev/released" "berth.dev/undo" }}
    {{- range $part, $free := dict "metadata" (list "annotations" "managedFields") "spec" (list "taints") "metadata.?annotations.orValue({})" $record }}
    - expression: |-
        [[dyn(object.{{ $part }}), dyn(oldObject.{{ $part }})]].all(both, both.all(one, one.all(field,
          field in {{ toJson $free }} ||
          field in both[0] && field in both[1] && both[0][field] == both[1][field])))
      message: berth may change nothing on a node but its group's taint and berth's own annotations
      reason: Forbidden
    {{- end }}
    - expression: "variables.oldTaints.all(taint, taint in variables.taints)"
      message: berth may not remove or change a node's taints
      reason: Forbidden
    - expression: |-
        variables.taints.all(taint, taint in variables.oldTaints
          {{- if $policy.repairNodes }} || taint.effect == 'NoSchedule' && (
          taint.key == '{{ $policy.key }}' && variables.labels[?taint.key] == optional.of(taint.?value.orValue(''))
          {{- with $own }} ||
          {{ toJson . }}.exists(group,
            taint.key in group.taintKeys && taint.?value.orValue('') in group.taintValues &&
            group.labelKeys.all(key, key in variables.labels && variables.labels[key] in group.labelValues))
          {{- end }})
          {{- end }})
      message: berth may add only the NoSchedule taint of the group whose label a node has, and only under repairNodes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-nodes
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-nodes
  validationActions: [Deny]
