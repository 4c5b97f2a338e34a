# Use this as a base, and point `images` at your own build of berth. To change the namespace or the policy, render
# the chart instead: both also appear inside selectors and CEL, where kustomize would not rewrite them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
