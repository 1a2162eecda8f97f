apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
rules:
  {{- if .Values.nodeScopedReads }}
  {{- if semverCompare "<1.35.0-0" .Capabilities.KubeVersion.Version }}
  {{- fail (printf "nodeScopedReads needs constrained impersonation, which Kubernetes %s lacks: turn it off, or give helm template your cluster's --kube-version" .Capabilities.KubeVersion.Version) }}
  {{- end }}
  # To follow the node's pods as the node that its token names, and to do nothing else as that node.
  - apiGroups: [authentication.k8s.io]
    resources: [nodes]
    verbs: ['impersonate:associated-node']
  - apiGroups: ['']
    resources: [pods]
    verbs: ['impersonate-on:associated-node:list', 'impersonate-on:associated-node:watch']
  {{- else }}
  # To follow the node's pods. Only nodeScopedReads narrows this to one node.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
  {{- end }}
  # To write conditions. The admission policy narrows this to nsprobe.io/ conditions on the agent's own node.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  # To explain a condition in `kubectl describe pod`. The admission policy narrows this to the agent's own Events.
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  {{- if or .Values.liveness.enabled .Values.shadow.namespaces }}
  # Only kubelet's Event shows that it is stopping a container, which liveness must then leave alone, and for which probe.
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
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe
subjects:
  - kind: ServiceAccount
    name: nsprobe
    namespace: {{ .Release.Namespace | quote }}
