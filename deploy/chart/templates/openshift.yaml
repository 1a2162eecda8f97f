{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" -}}
# Of OpenShift's own SecurityContextConstraints, only `privileged` admits hostPID with added capabilities.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nsprobe-scc
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nsprobe-scc
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nsprobe-scc
subjects:
  - kind: ServiceAccount
    name: nsprobe
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
