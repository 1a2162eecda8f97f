{{- if (include "nsprobe.controller" . | fromYaml).enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-controller") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe-controller
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-controller") | nindent 4 }}
rules:
  # To see which nodes have an agent, and which of a workload's pods are Ready.
  - apiGroups: ['']
    resources: [pods, nodes]
    verbs: [list, watch]
  # To write conditions. The admission policy narrows this to nsprobe.io/ conditions, and allows no new True.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  # To explain them in `kubectl describe pod`. The admission policy narrows this to the controller's own Events.
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe-controller
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-controller") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe-controller
subjects:
  - kind: ServiceAccount
    name: nsprobe-controller
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
