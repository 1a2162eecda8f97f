{{- if .Values.prometheusRule.enabled -}}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml -}}
{{- with $url := .Values.prometheusRule.runbookUrl }}
{{- range $rules.groups }}
{{- range .rules }}
{{- if .alert }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe" .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
