{{- /* `helm upgrade --reuse-values` leaves out the defaults of values.yaml that the last release lacked. */ -}}
{{- define "nsprobe.defaultScrapers" -}}
- namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
          - monitoring
          - prometheus
          - observability
          - kube-prometheus-stack
          - kube-system
          - gmp-system
          - cattle-monitoring-system
          - openshift-monitoring
          - openshift-user-workload-monitoring
- namespaceSelector:
    matchLabels:
      nsprobe.io/scrape: allowed
{{- end -}}
{{- $policy := .Values.networkPolicy | default dict -}}
{{- /* What a policy does to a hostNetwork pod is undefined. */ -}}
{{- if and (dig "enabled" true $policy) (not .Values.hostNetwork) -}}
# The metrics name pods of every namespace, and their health.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nsprobe-agent-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe" | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would let everyone in. */}}
  {{- with dig "from" (include "nsprobe.defaultScrapers" . | fromYamlArray) $policy }}
  ingress:
    - ports:
        - protocol: TCP
          port: {{ $.Values.metricsPort }}
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
