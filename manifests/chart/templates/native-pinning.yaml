{{- if .Values.nativePinning }}
{{- if .Values.policy.legacyAnnotations }}
{{- fail "nativePinning cannot be used with policy.legacyAnnotations: a webhook's condition cannot see which namespaces have them" }}
{{- end }}
{{- $groups := include "berth.groups" . | fromJson }}
{{- if gt (len $groups.marks) 100 }}
{{- fail "nativePinning takes at most 100 groups with their own nodes, taint, placement or tolerations: more could exceed the API server's limit on the cost of CEL" }}
{{- end }}
{{- $context := dict "root" . "groups" $groups }}
{{- $served := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
{{- $version := ternary "v1" "v1beta1" (or $served (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version)) }}
# Gives a tenant's ordinary pod the very toleration and pin that berth would. It runs before the webhooks.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: berth-pins
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
spec:
  # A pod that this leaves alone is still berth's to pin, and is refused if neither has.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  {{- include "berth.pins.match" (merge (dict "namespaces" "patching" "when" "is-simple") $context) | nindent 2 }}
  variables:
    {{- include "berth.cel.homeVariables" $context | nindent 4 }}
    - name: toleration
      expression: |-
        {'key': string(variables.marks[0][0][0]), 'operator': 'Equal', 'value': string(variables.marks[0][1][0])}
    - name: pin
      expression: |-
        {'key': dyn(variables.marks[0][2][0]), 'operator': dyn('In'), 'values': dyn(variables.marks[0][3])}
    - name: required
      expression: "{'nodeSelectorTerms': [{'matchExpressions': [variables.pin]}]}"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          size(variables.marks) == 0 || object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') == variables.toleration.key && t.?value.orValue('') == variables.toleration.value &&
            t.?operator.orValue('') in ['', 'Equal', 'Exists'] && t.?effect.orValue('') == '' && !has(t.tolerationSeconds)) ? [] :
          size(object.spec.?tolerations.orValue([])) == 0 ?
            [JSONPatch{op: 'add', path: '/spec/tolerations', value: [variables.toleration]}] :
            [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: variables.toleration}]
    {{- $path := "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          size(variables.marks) == 0 ? [] :
          !has(object.spec.affinity) ?
            [JSONPatch{op: 'add', path: '/spec/affinity', value: {'nodeAffinity': {'{{ base $path }}': variables.required}}}] :
          !has(object.spec.affinity.nodeAffinity) ?
            [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity', value: {'{{ base $path }}': variables.required}}] :
          !has(object.spec.affinity.nodeAffinity.{{ base $path }}) ?
            [JSONPatch{op: 'add', path: '{{ $path }}', value: variables.required}] :
          {{ include "berth.cel.terms" . }}.transformList(at, term,
            !({{ include "berth.cel.isEmptyTerm" . }}) &&
            !variables.marks.exists(marks, term.?matchExpressions.orValue([]).exists(r, {{ include "berth.cel.keepsToMarks" . }})),
            size(term.?matchExpressions.orValue([])) == 0 ?
              JSONPatch{op: 'add', path: '{{ $path }}/nodeSelectorTerms/' + string(at) + '/matchExpressions', value: [variables.pin]} :
              JSONPatch{op: 'add', path: '{{ $path }}/nodeSelectorTerms/' + string(at) + '/matchExpressions/-', value: variables.pin})
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: berth-pins
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-pins
---
# Stands in for the webhooks that fail open: a pod that looks pinned must be pinned to its own namespace's group.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-pins
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- include "berth.pins.match" (merge (dict "namespaces" "enforcing" "when" "is-pinned") $context) | nindent 2 }}
  variables:
    {{- include "berth.cel.homeVariables" $context | nindent 4 }}
  validations:
    - expression: |-
        size(variables.home) == 0 || [{{ include "berth.cel.namingTolerations" $context }}].all(naming,
          variables.marks.exists(marks,
            {{- include "berth.cel.isPinnedToMarks" $context | nindent 12 }}))
      messageExpression: |-
        'the pod is not pinned to the nodes of namespace ' + variables.name + ', but to those of another group'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-pins
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-pins
  validationActions: [Deny]
{{- end }}
