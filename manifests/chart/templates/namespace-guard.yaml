{{- $policy := .Values.policy -}}
{{- $groups := include "berth.groups" . | fromJson -}}
{{- /* One expression may ask the authorizer only twice, so each of this many groups gets its own. */ -}}
{{- $mostGroups := 8 -}}
# A namespace's name and labels decide which nodes its pods may use, so changing them takes a verb of its own. The
# API server checks this itself, and so it holds while berth is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-namespaces
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- include "berth.policyDigest" . | nindent 4 }}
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
    # The object's name, because the request has none under generateName.
    - name: name
      expression: "string(object.metadata.name)"
    # From the policy.
    {{- $everywhere := $policy.guests | default list }}
    {{- $ofAgents := list }}
    {{- range $policy.agents }}{{ $ofAgents = append $ofAgents (splitList "/" . | first) }}{{ end }}
    {{- range $name, $value := dict "guests" $groups.guests "guestsOfAll" (include "berth.regex" $everywhere)
          "ofAgents" (include "berth.regex" (uniq $ofAgents))
          "exemptNames" (include "berth.regex" (include "berth.exemptNamespaces" . | fromJsonArray)) }}
    - name: {{ $name }}
      expression: {{ toJson $value | quote }}
    {{- end }}
    {{- include "berth.cel.memberVariables" $groups | nindent 4 }}
    - name: isExempt
      expression: "variables.name.matches(variables.exemptNames)"
    - name: hosts
      expression: {{ include "berth.cel.listing" (dict "table" "guests" "groups" $groups.guests) | quote }}
    # The groups that claim it, its home first. An empty label names no group, so only a grant on all groups covers it.
    {{- range $variable, $labels := dict "claims" "labels" "oldClaims" "oldLabels" }}
    - name: {{ $variable }}
      expression: |-
        {{- if eq $variable "oldClaims" }}
        oldObject == null ? [] :
        {{- end }}
        {{ include "berth.cel.labelClaim" (dict "key" $policy.key "labels" $labels) }} +
        (variables.isExempt ? [] : {{ include "berth.cel.policyClaims" (dict "groups" $groups "labels" $labels) }})
    {{- end }}
    # Each is a list of no group or one.
    {{- range $variable, $claims := dict "home" "claims" "oldHome" "oldClaims" }}
    - name: {{ $variable }}
      expression: |-
        size(variables.{{ $claims }}) > 0 ? [string(variables.{{ $claims }}[0])] :
        {{ with $policy.defaultGroup }}oldObject != null ? ['{{ . }}'] : {{ end }}[]
    {{- end }}
    - name: moves
      expression: "variables.regrouped || variables.home != variables.oldHome"
    - name: joins
      expression: "variables.moves ? variables.home : []"
    - name: leaves
      expression: "variables.moves ? variables.oldHome : []"
    # A claim that is not the strongest today would take effect when that one goes.
    - name: others
      expression: |-
        (variables.claims.filter(group, !(group in variables.oldClaims)) + (oldObject == null ? variables.hosts : []))
          .filter(group, !(group in variables.joins))
    - name: mayUseAll
      expression: "authorizer.group('berth.dev').resource('groups').check('use').allowed()"
    - name: mayConfigure
      expression: "authorizer.group('berth.dev').resource('policies').check('configure').allowed()"
  validations:
    # A message names only a group that the namespace is in, or that the user wrote. Any other may be a stranger's.
    {{- range $name, $direction := dict "joins" "into" "leaves" "out of" }}
    - expression: |-
        variables.{{ $name }}.all(name, authorizer.group('berth.dev').resource('groups').name(name).check('use').allowed())
      messageExpression: |-
        {{- if eq $name "joins" }}
        variables.labels[?'{{ $policy.key }}'] != optional.of(variables.joins[0]) ?
          'its name or labels put the namespace into a group, which needs the verb "use" on that one of groups.berth.dev' :
        {{- end }}
        variables.{{ $name }}[0] == '' ?
          'the label {{ $policy.key }} with an empty value needs the verb "use" on all groups.berth.dev' :
          'moving a namespace {{ $direction }} the group ' + variables.{{ $name }}[0] +
          (variables.regrouped ? ' (label {{ $policy.key }})' : ' (by its name or labels)') +
          ' needs the verb "use" on groups.berth.dev/' + variables.{{ $name }}[0]
      reason: Forbidden
    {{- end }}
    {{- if or $groups.memberNames $groups.guests $groups.memberLabels }}
    {{- range $at := until $mostGroups }}
    - expression: |-
        size(variables.others) <= {{ $at }} ||
        authorizer.group('berth.dev').resource('groups').name(variables.others[{{ $at }}]).check('use').allowed()
      message: a group lists this namespace as a member or a guest, which needs the verb "use" on that one of groups.berth.dev
      reason: Forbidden
    {{- end }}
    - expression: "size(variables.others) <= {{ $mostGroups }} || variables.mayUseAll"
      message: so many groups list this namespace that this needs the verb "use" on all groups.berth.dev
      reason: Forbidden
    {{- end }}
    {{- if $everywhere }}
    - expression: "oldObject != null || !variables.name.matches(variables.guestsOfAll) || variables.mayConfigure"
      messageExpression: |-
        'the namespace ' + variables.name +
        ' is a guest of every group, so creating it needs the verb "configure" on policies.berth.dev'
      reason: Forbidden
    {{- end }}
    {{- if $ofAgents }}
    - expression: "oldObject != null || !variables.name.matches(variables.ofAgents) || variables.mayConfigure"
      messageExpression: |-
        'the namespace ' + variables.name +
        ' may run agents on every node, so creating it needs the verb "configure" on policies.berth.dev'
      reason: Forbidden
    {{- end }}
    - expression: |-
        variables.labels[?'berth.dev/mode'] == variables.oldLabels[?'berth.dev/mode'] || variables.mayConfigure
      message: changing the label berth.dev/mode needs the verb "configure" on policies.berth.dev
      reason: Forbidden
    # OpenShift creates a project for anyone who asks, as this account, which may do anything. The asker picks the name.
    - expression: |-
        oldObject != null ||
        request.userInfo.username != 'system:serviceaccount:openshift-apiserver:openshift-apiserver-sa' ||
        !variables.isExempt && !variables.name.matches(variables.guestsOfAll) &&
        !variables.name.matches(variables.ofAgents) && size(variables.hosts + variables.byName) == 0
        {{- range $groups.memberLabels }}
        {{- with get . "kubernetes.io/metadata.name" }} && variables.name != '{{ . }}'{{ end }}
        {{- end }}
      message: berth's policy lists this name, so a project request cannot have it. Ask an administrator to create the namespace
      reason: Forbidden
    # Operators in exempt namespaces create other exempt namespaces, and are beyond berth's reach already.
    - expression: |-
        oldObject != null || !variables.isExempt ||
        request.userInfo.username.startsWith('system:serviceaccount:') &&
          request.userInfo.username.split(':')[2].matches(variables.exemptNames) ||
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
