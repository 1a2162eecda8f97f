{{/* Names do not follow the release: a node must have one writer, so a second release has to collide with the first. */}}

{{- define "nsprobe.selector" -}}
app.kubernetes.io/name: nsprobe
{{- end }}

{{/* Takes the user's labels, which cannot replace the one that selectors depend on. */}}
{{- define "nsprobe.labels" -}}
{{ toYaml (merge (include "nsprobe.selector" . | fromYaml) (. | default dict)) }}
{{- end }}

{{- define "nsprobe.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* nsprobe's pods must not wait for a mesh's sidecar, so they opt out of injection. */}}
{{- define "nsprobe.noMeshLabels" -}}
sidecar.istio.io/inject: "false"
istio.io/dataplane-mode: none
kuma.io/sidecar-injection: disabled
{{- end }}

{{- define "nsprobe.noMeshAnnotations" -}}
linkerd.io/inject: disabled
consul.hashicorp.com/connect-inject: "false"
{{- end }}

{{/* Not the agent's name, which `nsprobe release` and the PodMonitor take for an agent. */}}
{{- define "nsprobe.webhookSelector" -}}
app.kubernetes.io/name: nsprobe-webhook
{{- end }}

{{- define "nsprobe.controllerSelector" -}}
app.kubernetes.io/name: nsprobe-controller
{{- end }}

{{/* .Values.controller, with the defaults of values.yaml, which `helm upgrade --reuse-values` leaves out. */}}
{{- define "nsprobe.controller" -}}
{{- $resources := dict "requests" (dict "cpu" "40m" "memory" "96Mi") "limits" (dict "memory" "512Mi") -}}
{{- $values := dict "enabled" true "graceSeconds" 120 "whenUnverified" "unready" "replicas" 1 "resources" $resources "priorityClassName" "system-cluster-critical" -}}
{{- range $name, $value := .Values.controller }}{{ $_ := set $values $name $value }}{{ end -}}
{{ toYaml $values }}
{{- end }}

{{/* For --own-pod. */}}
{{- define "nsprobe.ownPodEnv" -}}
- name: POD_NAMESPACE
  valueFrom:
    fieldRef:
      fieldPath: metadata.namespace
- name: POD_NAME
  valueFrom:
    fieldRef:
      fieldPath: metadata.name
{{- end }}

{{/* A container's securityContext at the restricted level. */}}
{{- define "nsprobe.restricted" -}}
runAsNonRoot: true
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
# Not the agent's user, whose processes the agent can signal. OpenShift picks one itself.
runAsUser: 61974
runAsGroup: 61974
{{- end }}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* Where a hook's pod runs: on a node that the DaemonSet selects. It is not to tolerate all that an agent does. */}}
{{- define "nsprobe.hookPlacement" -}}
nodeSelector:
  {{- toYaml (merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict)) | nindent 2 }}
{{- with dig "nodeAffinity" dict (.Values.affinity | default dict) }}
affinity:
  nodeAffinity:
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- with dig "tolerations" list (.Values.hooks | default dict) }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The conditions below give "true" or nothing. `helm template` knows no cluster's APIs, only its version. */}}
{{- define "nsprobe.servesPolicyV1" -}}
{{ if or (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{- define "nsprobe.sandboxes" -}}
{{ if dig "enabled" false (.Values.sandboxes | default dict) }}true{{ end }}
{{- end }}

{{- define "nsprobe.webhookInjectsGates" -}}
{{- $servesPolicy := or (include "nsprobe.servesPolicyV1" .) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") -}}
{{ if and .Values.gateInjection.enabled .Values.webhook.enabled (not $servesPolicy) }}true{{ end }}
{{- end }}
