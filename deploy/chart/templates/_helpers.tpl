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

{{/* The conditions below give "true" or nothing. `helm template` knows no cluster's APIs, only its version. */}}
{{- define "nsprobe.servesPolicyV1" -}}
{{ if or (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{- define "nsprobe.webhookInjectsGates" -}}
{{- $servesPolicy := or (include "nsprobe.servesPolicyV1" .) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") -}}
{{ if and .Values.gateInjection.enabled .Values.webhook.enabled (not $servesPolicy) }}true{{ end }}
{{- end }}
