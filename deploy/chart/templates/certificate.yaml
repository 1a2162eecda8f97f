{{- if and .Values.webhook.enabled (eq (include "nsprobe.certificateSource" .) "own") -}}
# The Deployment nsprobe-certificate fills this in. It is made here, since a right to create Secrets cannot be narrowed to one name.
apiVersion: v1
kind: Secret
metadata:
  name: nsprobe-webhook-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
---
{{- $resources := dict "requests" (dict "cpu" "10m" "memory" "64Mi") "limits" (dict "memory" "128Mi") }}
{{- /* It runs where and how the webhook does. A rule that places a pod among the webhook's replicas is not for it. */}}
{{- $values := omit .Values.webhook "topologySpreadConstraints" }}
{{- $_ := set $values "affinity" (pick ($values.affinity | default dict) "nodeAffinity") }}
{{- $_ := set $values "resources" ($values.certificateResources | default $resources) }}
{{- $_ := set $values "replicas" 1 }}
{{- $pod := dict "serviceAccountName" "nsprobe-certificate" "terminationGracePeriodSeconds" 10 }}
{{ include "nsprobe.deployment" (dict "root" . "name" "nsprobe-certificate" "container" "certificate" "values" $values "pod" $pod) }}
          args:
            - certificate
            - --own-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
          {{- include "nsprobe.telemetryPort" . | nindent 10 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe-certificate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nsprobe-certificate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
rules:
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [nsprobe-webhook-tls]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nsprobe-certificate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nsprobe-certificate
subjects:
  - kind: ServiceAccount
    name: nsprobe-certificate
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe-certificate
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
rules:
  # The admission policy narrows this to the CA bundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [nsprobe]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe-certificate
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe-certificate
subjects:
  - kind: ServiceAccount
    name: nsprobe-certificate
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
