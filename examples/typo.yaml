apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  nodeSelector:
    disk: sdd
  containers:
    - name: web
      image: nginx
