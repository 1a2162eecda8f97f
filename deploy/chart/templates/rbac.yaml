apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
rules:
  # To follow the node's pods. RBAC cannot narrow this to one node.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
  # To write conditions. The admission policy narrows this to nsprobe.io/ conditions on the agent's own node.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  # To explain a condition in `kubectl describe pod`.
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  {{- if .Values.liveness.enabled }}
  # To leave alone a container that kubelet is stopping. In an eviction, only kubelet's Event shows that.
  - apiGroups: ['']
    resources: [events]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe
subjects:
  - kind: ServiceAccount
    name: nsprobe
    namespace: {{ .Release.Namespace | quote }}
