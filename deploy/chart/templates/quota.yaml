{{- $controller := include "nsprobe.controller" . | fromYaml -}}
{{- $classes := list -}}
{{- range list .Values.priorityClassName (and $controller.enabled $controller.priorityClassName) (and .Values.webhook.enabled .Values.webhook.priorityClassName) | compact | uniq -}}
{{- if hasPrefix "system-" . }}{{ $classes = append $classes . }}{{ end -}}
{{- end -}}
{{- if and $classes (ne .Release.Namespace "kube-system") .Values.priorityQuota.enabled -}}
# GKE makes no pod of a system- priority class outside kube-system, unless a quota there names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: nsprobe-priority-class
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  hard:
    # More than any cluster has nodes: it is a permit, not a limit.
    pods: 1M
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: {{ toJson $classes }}
{{- end }}
