{{- $namespace := dig "testNamespace" "" (.Values.hooks | default dict) | default .Release.Namespace -}}
{{- define "nsprobe.testAccountMetadata" -}}
name: nsprobe-test
namespace: {{ quote (last .) }}
labels:
  {{- include "nsprobe.labels" (list (first .) "nsprobe-test") | nindent 2 }}
annotations:
  helm.sh/hook: test
  helm.sh/hook-weight: '-1'
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nsprobe.testAccountMetadata" (list $ $namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nsprobe.testAccountMetadata" (list $ $namespace) | nindent 2 }}
rules:
  # To see its own gate.
  - apiGroups: ['']
    resources: [pods]
    resourceNames: [nsprobe-test]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nsprobe.testAccountMetadata" (list $ $namespace) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nsprobe-test
subjects:
  - kind: ServiceAccount
    name: nsprobe-test
    namespace: {{ quote $namespace }}
---
# It listens on localhost only, and succeeds once it has seen itself become Ready and then unready.
apiVersion: v1
kind: Pod
metadata:
  name: nsprobe-test
  namespace: {{ quote $namespace }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-test" (include "nsprobe.noMeshLabels" . | fromYaml)) | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # It stays, since `helm test --logs` reads it afterwards.
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed
    nsprobe.io/ready: |
      httpGet: {host: 127.0.0.1, port: 8080, path: /readyz}
      periodSeconds: 0.5
    {{- include "nsprobe.noMeshAnnotations" . | nindent 4 }}
spec:
  restartPolicy: Never
  serviceAccountName: nsprobe-test
  enableServiceLinks: false
  readinessGates:
    - conditionType: nsprobe.io/ready
  {{- include "nsprobe.hookPlacement" . | nindent 2 }}
  containers:
    - name: test
      image: {{ include "nsprobe.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [smoke-test, --own-pod=$(POD_NAMESPACE)/$(POD_NAME)]
      env:
        {{- include "nsprobe.ownPodEnv" . | nindent 8 }}
      resources:
        requests: { cpu: 10m, memory: 64Mi }
        limits: { memory: 128Mi }
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        {{- include "nsprobe.restricted" (list $ dict) | nindent 8 }}
