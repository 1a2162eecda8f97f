{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: nsprobe-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe" .Values.dashboard.labels) | nindent 4 }}
data:
  nsprobe.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
