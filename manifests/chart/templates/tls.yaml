{{- $tls := .Values.tls -}}
{{- if and $tls.clientName (not $tls.clientCA) }}
{{- fail "tls.clientName needs tls.clientCA" }}
{{- end }}
{{- if and $tls.caBundle (ne $tls.source "secret") }}
{{- fail "tls.caBundle is only for tls.source=secret" }}
{{- end }}
{{- if and $tls.issuerRef (ne $tls.source "certManager") }}
{{- fail "tls.issuerRef is only for tls.source=certManager" }}
{{- end }}

{{- if eq $tls.source "builtin" }}
---
# berth fills this in. It is shipped so that an uninstall removes it, and with no data so that an upgrade keeps it.
apiVersion: v1
kind: Secret
metadata:
  name: berth-tls
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
type: Opaque
{{- end }}

{{- if eq $tls.source "certManager" }}
{{- if not $tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: berth-self-signed
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: berth-ca
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: berth-ca
  secretName: berth-ca
  duration: 87600h
  # cert-manager does not overlap an old CA with a new one. Keeping the key keeps issued pairs valid on renewal.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: berth-self-signed, kind: Issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: berth-ca
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  ca: {secretName: berth-ca}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  secretName: berth-tls
  dnsNames:
    - berth.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  duration: 2160h
  renewBefore: 720h
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  issuerRef:
    {{- $tls.issuerRef | default (dict "name" "berth-ca" "kind" "Issuer") | toYaml | nindent 4 }}
{{- end }}

{{- if $tls.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-client-ca
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
data:
  ca.crt: {{ quote $tls.clientCA }}
{{- end }}
