{{- /*
Renders nothing. It refuses a policy that makes an object too large to apply, since an apply that fails halfway leaves
the objects in disagreement.

kubectl apply keeps an object's JSON in an annotation, and all annotations together may have 262,144 bytes. The rest is
left for what other tools add. Helm keeps no such annotation, but a chart cannot tell how its output will be applied.

The counts in docs/limits.md are the most groups, named like team-0001, that this lets `helm template` render. Longer names
and a tls.caBundle lower them. The limits of etcd and of Helm's release are much further off.
*/ -}}
{{- $mostBytes := 256000 }}
{{- $mostCharacters := 100000 }}
{{- $advice := "Label namespaces with the group's name in place of listing them under `namespaces`, and use patterns in place of lists of names: a group that needs no settings needs no entry in policy.groups. See docs/limits.md#groups" }}
{{- range $file := list "webhooks.yaml" "namespace-guard.yaml" "node-guard.yaml" "native-pinning.yaml" "policy.yaml" }}
  {{- range include (printf "%s/%s" $.Template.BasePath $file) $ | splitList "\n---\n" }}
    {{- /* Only Helm sees the caBundle that an upgrade looks up. */}}
    {{- $object := fromYaml (ternary . (regexReplaceAll "\n +caBundle: .*" . "") (eq $.Values.tls.source "secret")) }}
    {{- $tooLarge := printf "the policy is too large (%d in policy.groups): the %s %s would have" (len ($.Values.policy.groups | default dict)) $object.kind ($object.metadata).name }}
    {{- $bytes := len (toJson $object) }}
    {{- if gt $bytes $mostBytes }}
      {{- fail (printf "%s %d bytes, and the limit for kubectl apply is %d. %s" $tooLarge $bytes $mostBytes $advice) }}
    {{- end }}
    {{- /* What grows in a webhook's conditions is repeated so often that the limit above comes first. */}}
    {{- range concat (($object.spec).variables | default list) (($object.spec).validations | default list) }}
      {{- if gt (len .expression) $mostCharacters }}
        {{- fail (printf "%s a CEL expression of %d characters, and the API server's limit is %d. %s" $tooLarge (len .expression) $mostCharacters $advice) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
