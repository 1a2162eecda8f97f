{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe" .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe" | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # `namespace` and `pod` name the probed pod. Without this, Prometheus would put the agent's in their place.
      honorLabels: true
      # The alerts and the dashboard need `job` and `node`.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: nsprobe
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        # These name the agent, and would mislead beside a workload's namespace.
        - action: labeldrop
          regex: pod|container
{{- if (include "nsprobe.controller" . | fromYaml).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nsprobe-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe" .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe-controller" | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # `node` names the node that lacks an agent, and not the controller's own.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: nsprobe-controller
{{- end }}
{{- if .Values.webhook.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe" .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe-webhook" | nindent 6 }}
  podMetricsEndpoints:
    - port: https
      scheme: https
      interval: {{ .Values.podMonitor.interval }}
      # The certificate names the Service, not the pod, and a scrape sends no secret.
      tlsConfig:
        insecureSkipVerify: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: nsprobe-webhook
{{- end }}
{{- end }}
