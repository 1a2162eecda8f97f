# Refuses `helm uninstall` while pods depend on nsprobe. Older versions of Helm print only the pod's name, so that says why.
apiVersion: v1
kind: Pod
metadata:
  name: nsprobe-still-in-use-see-this-pods-log
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-uninstall-check" (include "nsprobe.noMeshLabels" . | fromYaml)) | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    {{- include "nsprobe.noMeshAnnotations" . | nindent 4 }}
spec:
  restartPolicy: Never
  # An account of the release's own, since a hook's role would outlast an uninstall with --no-hooks.
  serviceAccountName: {{ ternary "nsprobe-controller" "nsprobe" (include "nsprobe.controller" . | fromYaml).enabled }}
  enableServiceLinks: false
  {{- include "nsprobe.hookPlacement" . | nindent 2 }}
  containers:
    - name: check
      image: {{ include "nsprobe.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [uninstall-check]
      resources:
        requests: { cpu: 10m, memory: 64Mi }
        limits: { memory: 512Mi }
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        {{- include "nsprobe.restricted" (list $ dict) | nindent 8 }}
