# Rendered from manifests/chart by scripts/render-install. Edit the chart, not this file.
# The image is a placeholder: replace it with your own build before you apply this.
---
# The highest value open to users. Some clusters allow the system classes only in namespaces with a quota for them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
value: 1000000000
description: For berth's own pods, since no tenant's pod can be created without them.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/audit: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  # A replica that serves nothing must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
---
# berth fills this in. It is shipped so that an uninstall removes it, and with no data so that an upgrade keeps it.
apiVersion: v1
kind: Secret
metadata:
  name: berth-tls
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
# berth reloads this live. The webhook registrations and the namespace guard are rendered from the same values, so
# change it through the chart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-policy
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
data:
  policy.yaml: |
    apiVersion: berth.dev/v1
    kind: Policy
    deny:
    - never
    exemptNamespaces:
    - kube-system
    - kube-node-lease
    - berth-system
    - calico-system
    - calico-apiserver
    - tigera-operator
    - cilium
    - kube-flannel
    - kube-ovn
    - cert-manager
    - karpenter
    - cluster-autoscaler
    - gpu-operator
    - nvidia-device-plugin
    - longhorn-system
    - rook-ceph
    - openebs
    - local-path-storage
    - vmware-system-csi
    - gke-managed-system
    - gke-gmp-system
    - gmp-system
    - amazon-cloudwatch
    - aks-command
    groups: {}
    guests: []
    hardwareTolerations: false
    key: dedicated
    legacyAnnotations: false
    mode: enforce
    passingTaints: []
    pools: []
    poolsComplete: false
    repairNodes: true
    schedulers:
    - default-scheduler
    workloadKinds: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # To count the templates whose pin or fence is outdated.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # cluster-autoscaler writes this in its own namespace, whichever that is.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [list, watch]
  # The admission policy berth-nodes limits what it may change.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # To keep caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get, watch, patch]
---
# Bound to nobody. Lets its holder move namespaces into and out of every group; to grant one group, copy it and add
# resourceNames. Bind it by a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-use-any-group
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [berth.dev]
    resources: [groups]
    verbs: [use]
---
# Bound to nobody. Lets its holder set a namespace's mode and create exempt namespaces, and either lifts isolation.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-configure
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [berth.dev]
    resources: [policies]
    verbs: [configure]
---
# Bound to nobody. What the berth commands read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-reader
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, limitranges, pods, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-policy, cluster-autoscaler-status]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses, podgroups]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [get, list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [get, list, watch]
  - apiGroups: ["apps.kruise.io"]
    resources: ["clonesets","statefulsets","daemonsets","broadcastjobs","advancedcronjobs","uniteddeployments"]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: ["rollouts","workflows","cronworkflows","workflowtemplates","clusterworkflowtemplates"]
    verbs: [get, list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["jobs","cronjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: [get, list, watch]
  - apiGroups: ["kafka.strimzi.io"]
    resources: ["kafkas","kafkanodepools","kafkaconnects","kafkamirrormaker2s","kafkabridges"]
    verbs: [get, list, watch]
  - apiGroups: ["keda.sh"]
    resources: ["scaledjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: ["pytorchjobs","tfjobs","xgboostjobs","paddlejobs","jaxjobs","mpijobs"]
    verbs: [get, list, watch]
  - apiGroups: ["kubevirt.io"]
    resources: ["virtualmachineinstances","virtualmachines","virtualmachineinstancereplicasets"]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: ["leaderworkersets"]
    verbs: [get, list, watch]
  - apiGroups: ["monitoring.coreos.com"]
    resources: ["prometheuses","prometheusagents","alertmanagers","thanosrulers"]
    verbs: [get, list, watch]
  - apiGroups: ["postgresql.cnpg.io"]
    resources: ["clusters","poolers"]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: ["rayclusters","rayjobs","rayservices","raycronjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["serving.knative.dev"]
    resources: ["services","configurations"]
    verbs: [get, list, watch]
  - apiGroups: ["serving.kserve.io"]
    resources: ["inferenceservices"]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: ["sparkapplications","scheduledsparkapplications"]
    verbs: [get, list, watch]
  - apiGroups: ["tekton.dev"]
    resources: ["taskruns","pipelineruns"]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainjobs","trainingruntimes","clustertrainingruntimes"]
    verbs: [get, list, watch]
  - apiGroups: ["workload.codeflare.dev"]
    resources: ["appwrappers"]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [berth-namespaces, berth-pins, berth-nodes, berth-autoscaler-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: "berth-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-policy]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [berth-tls]
    verbs: [get, update]
  # To replace that Secret if it is deleted. RBAC cannot limit create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
# The Events of nodes are kept in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-events
  namespace: default
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: "berth-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-events
  namespace: default
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-events}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: "berth-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: berth
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: "berth-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: berth
      priorityClassName: "berth"
      # Covers the shutdown delay and the 15 s that draining may take.
      terminationGracePeriodSeconds: 35
      # The Service would otherwise put BERTH_PORT and the like into berth's environment.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        kubernetes.io/os: linux
      # Replicas share a node only when there is no other that they tolerate.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
      containers:
        - name: berth
          image: "berth:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=0.0.0.0:10250
            - --admin-listen=0.0.0.0:8080
            - --require-policy
            - --log-level=info
            - --shutdown-delay=15s
            - --watch-claims
            - --watch-pods
          env:
            - name: BERTH_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # Patient, since a restart throws away the last known state of the cluster.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
    # Or AKS would exempt every namespace labelled control-plane=true, which a tenant could set.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: tenant-pods.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/labelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: not-a-daemon-pod
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck')))
  - name: tenant-daemonsets.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/labelled
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["daemonsets"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: template-changed
        expression: |-
          (oldObject == null || object.spec.template != oldObject.spec.template)
  - name: shared-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/unlabelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: not-a-daemon-pod
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck')))
  - name: daemon-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: a-daemon-pod
        expression: |-
          request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck'))
  - name: permissive-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/permissive
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive"]}
  - name: reaching-daemonsets.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/unlabelled
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["daemonsets"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: template-changed
        expression: |-
          (oldObject == null || object.spec.template != oldObject.spec.template)
      - name: template-could-reach-a-group
        expression: |-
          object.spec.template.spec.?nodeName.orValue('') != '' ||
          has(object.spec.template.spec.tolerations) && (
            size(object.spec.template.spec.tolerations) > 100 ||
            object.spec.template.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule'))
  - name: ordinary-daemonsets.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/unlabelled
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["daemonsets"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: template-changed
        expression: |-
          (oldObject == null || object.spec.template != oldObject.spec.template)
      - name: template-cannot-reach-a-group
        expression: |-
          !(object.spec.template.spec.?nodeName.orValue('') != '' ||
          has(object.spec.template.spec.tolerations) && (
            size(object.spec.template.spec.tolerations) > 100 ||
            object.spec.template.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule')))
  - name: daemonsets.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["daemonsets"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: template-unchanged-or-an-agents
        expression: |-
          !((oldObject == null || object.spec.template != oldObject.spec.template))
  - name: permissive-daemonsets.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /mutate/permissive
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["daemonsets"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive"]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
    # Or AKS would exempt every namespace labelled control-plane=true, which a tenant could set.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: tenant-pods.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/labelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: not-a-daemon-pod
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck')))
  - name: tenant-updates.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/labelled
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: tolerations-changed
        expression: |-
          object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
  - name: tenant-bindings.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/labelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: untrusted-binder
        expression: |-
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          !(authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: trusted-tenant-bindings.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/labelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: Exists}
    matchConditions:
      - name: trusted-binder
        expression: |-
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          (authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: reaching-pods.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: not-a-daemon-pod
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck')))
      - name: could-reach-a-group
        expression: |-
          object.spec.?nodeName.orValue('') != '' ||
          has(object.spec.tolerations) && (
            size(object.spec.tolerations) > 100 ||
            object.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule'))
  - name: ordinary-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: not-a-daemon-pod
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck')))
      - name: cannot-reach-a-group
        expression: |-
          !(object.spec.?nodeName.orValue('') != '' ||
          has(object.spec.tolerations) && (
            size(object.spec.tolerations) > 100 ||
            object.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule')))
  - name: daemon-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: a-daemon-pod
        expression: |-
          request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') && (
            !object.metadata.?annotations[?'berth.dev/added'].orValue('recheck').contains('recheck'))
  - name: reaching-updates.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: tolerations-changed
        expression: |-
          object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
      - name: opens-a-group
        expression: |-
          has(object.spec.tolerations) && (
            size(object.spec.tolerations) > 100 ||
            size(oldObject.spec.?tolerations.orValue([])) > 100 ||
            object.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule' &&
              !oldObject.spec.?tolerations.orValue([]).exists(old,
                old.?value == t.?value && old.?key == t.?key && old.?effect == t.?effect && old.?operator == t.?operator)))
  - name: ordinary-updates.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: tolerations-changed
        expression: |-
          object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
      - name: opens-no-group
        expression: |-
          !(has(object.spec.tolerations) && (
            size(object.spec.tolerations) > 100 ||
            size(oldObject.spec.?tolerations.orValue([])) > 100 ||
            object.spec.tolerations.exists(t,
              t.?key.orValue('') in ["","dedicated"] && t.?effect.orValue('') != 'PreferNoSchedule' &&
              !oldObject.spec.?tolerations.orValue([]).exists(old,
                old.?value == t.?value && old.?key == t.?key && old.?effect == t.?effect && old.?operator == t.?operator))))
  - name: shared-bindings.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: untrusted-binder
        expression: |-
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          !(authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: trusted-shared-bindings.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/unlabelled
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
        - {key: "dedicated", operator: DoesNotExist}
    matchConditions:
      - name: trusted-binder
        expression: |-
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          (authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: nominations.berth.dev
    failurePolicy: Fail
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/status"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: untrusted-nomination
        expression: |-
          !(object.?status.?nominatedNodeName.orValue('') in ['', string(oldObject.?status.?nominatedNodeName.orValue(''))]) &&
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          !(authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: trusted-nominations.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/status"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: trusted-nomination
        expression: |-
          !(object.?status.?nominatedNodeName.orValue('') in ['', string(oldObject.?status.?nominatedNodeName.orValue(''))]) &&
          !(request.userInfo.username in ["system:kube-scheduler"]) &&
          (authorizer.group('').resource('pods').subresource('binding').namespace('kube-system').check('create').allowed() ||
            authorizer.group('').resource('bindings').namespace('kube-system').check('create').allowed())
  - name: scheduler-bindings.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 1
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/scheduler
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: NotIn, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: a-scheduler
        expression: |-
          !(!(request.userInfo.username in ["system:kube-scheduler"]))
  - name: trial-nominations.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/trial
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/status"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: nominates-a-node
        expression: |-
          !(object.?status.?nominatedNodeName.orValue('') in ['', string(oldObject.?status.?nominatedNodeName.orValue(''))]) &&
          !(request.userInfo.username in ["system:kube-scheduler"])
  - name: trial-pods.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/trial
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive","warn","audit"]}
  - name: trial-updates.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/trial
    rules:
      - operations: ["UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: tolerations-changed
        expression: |-
          object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
  - name: trial-bindings.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate/trial
    rules:
      - operations: ["CREATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["pods/binding","bindings"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
        - {key: berth.dev/mode, operator: In, values: ["permissive","warn","audit"]}
    matchConditions:
      - name: not-a-scheduler
        expression: |-
          !(request.userInfo.username in ["system:kube-scheduler"])
  - name: workloads.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps"]
        apiVersions: [v1]
        resources: ["deployments","statefulsets","daemonsets","replicasets"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["batch"]
        apiVersions: [v1]
        resources: ["jobs","cronjobs"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: [""]
        apiVersions: [v1]
        resources: ["replicationcontrollers"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
    matchConditions:
      - name: not-a-controller
        expression: |-
          !(request.userInfo.username in [
            'system:serviceaccount:kube-system:deployment-controller',
            'system:serviceaccount:kube-system:cronjob-controller',
            'system:kube-controller-manager'])
  - name: custom-workloads.berth.dev
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: berth
        namespace: "berth-system"
        port: 443
        path: /validate
    rules:
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["apps.kruise.io"]
        apiVersions: ["*"]
        resources: ["clonesets","statefulsets","daemonsets","broadcastjobs","advancedcronjobs","uniteddeployments"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        resources: ["rollouts","workflows","cronworkflows","workflowtemplates","clusterworkflowtemplates"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        resources: ["jobs","cronjobs"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["jobset.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["jobsets"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["kafka.strimzi.io"]
        apiVersions: ["*"]
        resources: ["kafkas","kafkanodepools","kafkaconnects","kafkamirrormaker2s","kafkabridges"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["keda.sh"]
        apiVersions: ["*"]
        resources: ["scaledjobs"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["kubeflow.org"]
        apiVersions: ["*"]
        resources: ["pytorchjobs","tfjobs","xgboostjobs","paddlejobs","jaxjobs","mpijobs"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["kubevirt.io"]
        apiVersions: ["*"]
        resources: ["virtualmachineinstances","virtualmachines","virtualmachineinstancereplicasets"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["leaderworkerset.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["leaderworkersets"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["monitoring.coreos.com"]
        apiVersions: ["*"]
        resources: ["prometheuses","prometheusagents","alertmanagers","thanosrulers"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["postgresql.cnpg.io"]
        apiVersions: ["*"]
        resources: ["clusters","poolers"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["ray.io"]
        apiVersions: ["*"]
        resources: ["rayclusters","rayjobs","rayservices","raycronjobs"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["serving.knative.dev"]
        apiVersions: ["*"]
        resources: ["services","configurations"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["serving.kserve.io"]
        apiVersions: ["*"]
        resources: ["inferenceservices"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        resources: ["sparkapplications","scheduledsparkapplications"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["tekton.dev"]
        apiVersions: ["*"]
        resources: ["taskruns","pipelineruns"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["trainer.kubeflow.org"]
        apiVersions: ["*"]
        resources: ["trainjobs","trainingruntimes","clustertrainingruntimes"]
        scope: Namespaced
      - operations: ["CREATE","UPDATE"]
        apiGroups: ["workload.codeflare.dev"]
        apiVersions: ["*"]
        resources: ["appwrappers"]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-node-lease","berth-system","calico-system","calico-apiserver","tigera-operator","cilium","kube-flannel","kube-ovn","cert-manager","karpenter","cluster-autoscaler","gpu-operator","nvidia-device-plugin","longhorn-system","rook-ceph","openebs","local-path-storage","vmware-system-csi","gke-managed-system","gke-gmp-system","gmp-system","amazon-cloudwatch","aks-command"]
    matchConditions:
      - name: spec-changed
        expression: |-
          has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
---
# A request that waits in a webhook holds its seat in the API server. Service accounts share the level workload-low, so
# the pods that wait for berth's answer would starve the very reads that it needs to give one.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  priorityLevelConfiguration: {name: workload-high}
  # After Kubernetes' own components, and before the schema `service-accounts`.
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: berth, namespace: "berth-system"}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
---
# A ConfigMap of this name, in any namespace, tells berth that an autoscaler may add any node, which ends every denial of
# a pod that no node suits. A real autoscaler taints the nodes that it is about to remove, and so may update nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-autoscaler-status
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        resourceNames: [cluster-autoscaler-status]
        scope: "*"
  validations:
    - expression: "authorizer.group('').resource('nodes').check('update').allowed()"
      message: berth takes the ConfigMap cluster-autoscaler-status for an autoscaler's, so writing it needs the verb "update" on nodes
      reason: Forbidden
---
# A namespace's name and labels decide which nodes its pods may use, so changing them takes a verb of its own. The
# API server checks this itself, and so it holds while berth is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-namespaces
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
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
      expression: "variables.labels[?'dedicated'] != variables.oldLabels[?'dedicated']"
    # The object's name, because the request has none under generateName.
    - name: name
      expression: "string(object.metadata.name)"
    # From the policy.
    - name: exemptNames
      expression: "\"^(kube-system|kube-node-lease|berth-system|calico-system|calico-apiserver|tigera-operator|cilium|kube-flannel|kube-ovn|cert-manager|karpenter|cluster-autoscaler|gpu-operator|nvidia-device-plugin|longhorn-system|rook-ceph|openebs|local-path-storage|vmware-system-csi|gke-managed-system|gke-gmp-system|gmp-system|amazon-cloudwatch|aks-command)$\""
    - name: guests
      expression: "{}"
    - name: guestsOfAll
      expression: "\"^()$\""
    - name: ofAgents
      expression: "\"^()$\""
    - name: exactNames
      expression: "{}"
    - name: names
      expression: "{}"
    - name: selectors
      expression: "{}"
    - name: byExactName
      expression: "[]"
    - name: byName
      expression: "[]"
    - name: isExempt
      expression: "variables.name.matches(variables.exemptNames)"
    - name: hosts
      expression: "[]"
    # The groups that claim it, its home first. An empty label names no group, so only a grant on all groups covers it.
    - name: claims
      expression: |-
        ('dedicated' in variables.labels ? [string(variables.labels['dedicated'])] : []) +
        (variables.isExempt ? [] : variables.byExactName + variables.byName)
    - name: oldClaims
      expression: |-
        oldObject == null ? [] :
        ('dedicated' in variables.oldLabels ? [string(variables.oldLabels['dedicated'])] : []) +
        (variables.isExempt ? [] : variables.byExactName + variables.byName)
    # Each is a list of no group or one.
    - name: home
      expression: |-
        size(variables.claims) > 0 ? [string(variables.claims[0])] :
        []
    - name: oldHome
      expression: |-
        size(variables.oldClaims) > 0 ? [string(variables.oldClaims[0])] :
        []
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
    - expression: |-
        variables.joins.all(name, authorizer.group('berth.dev').resource('groups').name(name).check('use').allowed())
      messageExpression: |-
        variables.labels[?'dedicated'] != optional.of(variables.joins[0]) ?
          'its name or labels put the namespace into a group, which needs the verb "use" on that one of groups.berth.dev' :
        variables.joins[0] == '' ?
          'the label dedicated with an empty value needs the verb "use" on all groups.berth.dev' :
          'moving a namespace into the group ' + variables.joins[0] +
          (variables.regrouped ? ' (label dedicated)' : ' (by its name or labels)') +
          ' needs the verb "use" on groups.berth.dev/' + variables.joins[0]
      reason: Forbidden
    - expression: |-
        variables.leaves.all(name, authorizer.group('berth.dev').resource('groups').name(name).check('use').allowed())
      messageExpression: |-
        variables.leaves[0] == '' ?
          'the label dedicated with an empty value needs the verb "use" on all groups.berth.dev' :
          'moving a namespace out of the group ' + variables.leaves[0] +
          (variables.regrouped ? ' (label dedicated)' : ' (by its name or labels)') +
          ' needs the verb "use" on groups.berth.dev/' + variables.leaves[0]
      reason: Forbidden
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
---
# RBAC cannot limit a patch to some fields. This holds berth's own account to what berth does on a node: it keeps its
# record of the node's group, and under repairNodes it adds the NoSchedule taint that the node's label calls for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-nodes
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
  annotations:
    berth.dev/policy-digest: "agents=e3b0c442,defaultGroup=e3b0c442,exemptNamespaces=a739a954,groups=e3b0c442,guests=e3b0c442,hardwareTolerations=fcbcf165,key=462b641b,legacyAnnotations=fcbcf165,mode=c1f1005e,repairNodes=b5bea41b,workloadKinds=e3b0c442"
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
      expression: "request.userInfo.username == 'system:serviceaccount:berth-system:berth'"
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: taints
      expression: "object.spec.?taints.orValue([])"
    - name: oldTaints
      expression: "oldObject.spec.?taints.orValue([])"
  validations:
    - expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata)]].all(both, both.all(one, one.all(field,
          field in ["annotations","managedFields"] ||
          field in both[0] && field in both[1] && both[0][field] == both[1][field])))
      message: berth may change nothing on a node but its group's taint and berth's own annotations
      reason: Forbidden
    - expression: |-
        [[dyn(object.metadata.?annotations.orValue({})), dyn(oldObject.metadata.?annotations.orValue({}))]].all(both, both.all(one, one.all(field,
          field in ["berth.dev/guarded","berth.dev/released","berth.dev/undo"] ||
          field in both[0] && field in both[1] && both[0][field] == both[1][field])))
      message: berth may change nothing on a node but its group's taint and berth's own annotations
      reason: Forbidden
    - expression: |-
        [[dyn(object.spec), dyn(oldObject.spec)]].all(both, both.all(one, one.all(field,
          field in ["taints"] ||
          field in both[0] && field in both[1] && both[0][field] == both[1][field])))
      message: berth may change nothing on a node but its group's taint and berth's own annotations
      reason: Forbidden
    - expression: "variables.oldTaints.all(taint, taint in variables.taints)"
      message: berth may not remove or change a node's taints
      reason: Forbidden
    - expression: |-
        variables.taints.all(taint, taint in variables.oldTaints || taint.effect == 'NoSchedule' && (
          taint.key == 'dedicated' && variables.labels[?taint.key] == optional.of(taint.?value.orValue(''))))
      message: berth may add only the NoSchedule taint of the group whose label a node has, and only under repairNodes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-autoscaler-status
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: berth-autoscaler-status
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-namespaces
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: berth-namespaces
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-nodes
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: berth-nodes
  validationActions: [Deny]
