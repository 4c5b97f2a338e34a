{{- $tls := .Values.tls -}}
{{- $mountsPair := ne $tls.source "builtin" -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- with $tls.clientCA }}{{ $_ := set $annotations "berth.dev/client-ca-sha256" (sha256sum .) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    {{- /* Under hostNetwork a surge pod needs a node whose ports are free, and there may be none. */}}
    {{- if .Values.hostNetwork }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: berth
      priorityClassName: {{ .Values.priorityClassName | default "berth" | quote }}
      # Covers the shutdown delay and the 15 s that draining may take.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 20 }}
      # The Service would otherwise put BERTH_PORT and the like into berth's environment.
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- /* There is no runAsUser, so that OpenShift's restricted-v2 can assign one. */}}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      # Replicas share a node only when there is no other that they tolerate.
      topologySpreadConstraints:
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $otherwise }}
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "berth.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: berth
          image: {{ include "berth.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen={{ include "berth.bindHost" . }}:{{ include "berth.webhookPort" . }}
            - --admin-listen={{ include "berth.bindHost" . }}:{{ .Values.ports.admin }}
            - --require-policy
            - --log-level={{ .Values.logLevel }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            {{- if $mountsPair }}
            - --tls-cert=/etc/berth/tls/tls.crt
            - --tls-key=/etc/berth/tls/tls.key
            {{- end }}
            {{- if $tls.clientCA }}
            - --client-ca=/etc/berth/client-ca/ca.crt
            {{- end }}
            {{- with $tls.clientName }}
            - {{ printf "--client-name=%s" . | quote }}
            {{- end }}
            {{- if .Values.watchClaims }}
            - --watch-claims
            {{- end }}
            {{- if .Values.watchPods }}
            - --watch-pods
            {{- end }}
            {{- /* `helm upgrade --reuse-values` from 0.2.0 gives no `metrics`. */}}
            {{- if (.Values.metrics).groupLabels }}
            - --metrics-group-labels
            {{- end }}
          env:
            - name: BERTH_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: webhook, containerPort: {{ include "berth.webhookPort" . }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $mountsPair $tls.clientCA }}
          volumeMounts:
            {{- if $mountsPair }}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
            {{- end }}
            {{- if $tls.clientCA }}
            - {name: client-ca, mountPath: /etc/berth/client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if $mountsPair }}
        - {name: tls, secret: {secretName: berth-tls}}
        {{- end }}
        {{- if $tls.clientCA }}
        - {name: client-ca, configMap: {name: berth-client-ca}}
        {{- end }}
      {{- end }}
