apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    {{- if .Values.serviceMonitor.enabled }}
    - {name: admin, port: 8080, targetPort: admin}
    {{- end }}
