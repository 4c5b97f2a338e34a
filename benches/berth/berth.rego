# berth's main job in Rego, for the benchmark: pin a tenant's pod, admit one that a node suits, and explain a denial.
# It leaves out what berth does beyond that (resources, pools, fences, near misses), which favours OPA.
package berth

pod := input.request.object.spec

group := object.get(data.groups, input.request.namespace, "")

# With `by_group`, the data has been partitioned ahead of time. Without it, the nodes are as a replicator stores them.
candidates := data.by_group[group] if data.by_group

else := data.nodes

terms := pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms

selector := object.get(pod, "nodeSelector", {})

tolerations := object.get(pod, "tolerations", [])

answer(response) := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": object.union(response, {"uid": input.request.uid}),
}

pin := {"key": "dedicated", "operator": "In", "values": [group]}

required := "requiredDuringSchedulingIgnoredDuringExecution"

pins := [op |
	some at, _ in terms
	path := sprintf("/spec/affinity/nodeAffinity/%s/nodeSelectorTerms/%d/matchExpressions/-", [required, at])
	op := {"op": "add", "path": path, "value": pin}
] if {
	terms
} else := [{"op": "add", "path": "/spec/affinity/nodeAffinity", "value": affinity}] if {
	pod.affinity
} else := [{"op": "add", "path": "/spec/affinity", "value": {"nodeAffinity": affinity}}]

affinity := {required: {"nodeSelectorTerms": [{"matchExpressions": [pin]}]}}

tolerate := {"op": "add", "path": "/spec/tolerations/-", "value": {"key": "dedicated", "operator": "Equal", "value": group}}

mutate := answer({"allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(array.concat([tolerate], pins)))}) if {
	group != ""
} else := answer({"allowed": true})

# The group is tested first, since it rules out the most nodes, and the search stops at the first node that passes.
fits if {
	some node in candidates
	node.group == group
	selected(node)
	affine(node)
	tolerated(node)
}

selected(node) if object.subset(node.labels, selector)

affine(_) if not terms

affine(node) if {
	some term in terms
	every requirement in term.matchExpressions { passes(node.labels, requirement) }
}

passes(labels, requirement) if {
	requirement.operator == "In"
	labels[requirement.key] in requirement.values
}

passes(labels, requirement) if {
	requirement.operator == "NotIn"
	not object.get(labels, requirement.key, null) in requirement.values
}

passes(labels, requirement) if {
	requirement.operator == "Exists"
	labels[requirement.key]
}

passes(labels, requirement) if {
	requirement.operator == "DoesNotExist"
	not labels[requirement.key]
}

tolerated(node) if every taint in node.taints { lifted(taint) }

lifted(taint) if {
	some toleration in tolerations
	object.get(toleration, "key", taint.key) == taint.key
	object.get(toleration, "value", taint.value) == taint.value
	object.get(toleration, "effect", taint.effect) == taint.effect
}

cause(node) := "spec.nodeSelector" if {
	not selected(node)
} else := "spec.affinity.nodeAffinity" if {
	not affine(node)
} else := "spec.tolerations"

causes := [cause(node) | some node in candidates; node.group == group]

lines contains sprintf("%d nodes: %s", [count([1 | causes[_] == field]), field]) if some field in {field | some field in causes}

message := sprintf("no node can ever run this pod\n%s\nfix: change %s", [concat("\n", lines), causes[0]])

validate := answer({"allowed": true}) if {
	fits
} else := answer({"allowed": false, "status": {"code": 400, "message": message}})
