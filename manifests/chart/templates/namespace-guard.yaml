{{- $policy := .Values.policy -}}
# A namespace's name and labels decide which nodes its pods may use, so changing them takes a verb of its own. The
# API server checks this itself, and so it holds while berth is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-namespaces
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, or every apply would report a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      # Both subresources can write labels and annotations too.
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        scope: "*"
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    # Compared as optionals, so that an empty value differs from no label.
    - name: regrouped
      expression: "variables.labels[?'{{ $policy.key }}'] != variables.oldLabels[?'{{ $policy.key }}']"
    # Each is a list of no group or one. An empty value names no group, so only a grant on all groups covers it.
    {{- range $name, $labels := dict "joins" "labels" "leaves" "oldLabels" }}
    - name: {{ $name }}
      expression: |-
        !variables.regrouped ? [] :
        '{{ $policy.key }}' in variables.{{ $labels }} ? [string(variables.{{ $labels }}['{{ $policy.key }}'])] :
        {{ with $policy.defaultGroup }}oldObject != null ? ['{{ . }}'] : {{ end }}[]
    {{- end }}
    - name: exempt
      expression: |-
        {{ include "berth.exemptNamespaces" . }}
    - name: mayConfigure
      expression: "authorizer.group('berth.dev').resource('policies').check('configure').allowed()"
  validations:
    {{- range $name, $direction := dict "joins" "into" "leaves" "out of" }}
    - expression: |-
        variables.{{ $name }}.all(name, authorizer.group('berth.dev').resource('groups').name(name).check('use').allowed())
      messageExpression: |-
        variables.{{ $name }}[0] == '' ?
          'the label {{ $policy.key }} with an empty value needs the verb "use" on all groups.berth.dev' :
          'moving a namespace {{ $direction }} the group ' + variables.{{ $name }}[0] +
          ' (label {{ $policy.key }}) needs the verb "use" on groups.berth.dev/' + variables.{{ $name }}[0]
      reason: Forbidden
    {{- end }}
    - expression: |-
        variables.labels[?'berth.dev/mode'] == variables.oldLabels[?'berth.dev/mode'] || variables.mayConfigure
      message: changing the label berth.dev/mode needs the verb "configure" on policies.berth.dev
      reason: Forbidden
    # The object's name, because the request has none under generateName. Operators in exempt namespaces create
    # other exempt namespaces, and are beyond berth's reach already.
    - expression: |-
        oldObject != null || !(object.metadata.name in variables.exempt) ||
        variables.exempt.exists(name, request.userInfo.username.startsWith('system:serviceaccount:' + name + ':')) ||
        variables.mayConfigure
      messageExpression: |-
        'the namespace ' + object.metadata.name +
        ' is exempt from berth, so creating it needs the verb "configure" on policies.berth.dev'
      reason: Forbidden
    {{- if $policy.legacyAnnotations }}
    {{- range list "node-selector" "defaultTolerations" "tolerationsWhitelist" }}
    {{- $annotation := printf "scheduler.alpha.kubernetes.io/%s" . }}
    - expression: |-
        object.metadata.?annotations[?'{{ $annotation }}'] ==
          (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'{{ $annotation }}']) ||
        variables.mayConfigure
      message: changing the annotation {{ $annotation }} needs the verb "configure" on policies.berth.dev
      reason: Forbidden
    {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-namespaces
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-namespaces
  validationActions: [Deny]
