{{/* Names do not follow the release: a node must have one writer, so a second release has to collide with the first. */}}

{{/* Takes a part's name. Only the agent's is "nsprobe": `nsprobe release` and the PodMonitor take that for an agent. */}}
{{- define "nsprobe.selector" -}}
app.kubernetes.io/name: {{ . }}
{{- end }}

{{/* Takes a list: the root, the part's name, and any more labels. None can replace the name, which selectors depend on. */}}
{{- define "nsprobe.labels" -}}
{{- $root := first . -}}
{{- $labels := dict "app.kubernetes.io/part-of" "nsprobe" "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- range prepend (slice . 2) $root.Values.commonLabels }}{{ $labels = mergeOverwrite $labels (. | default dict) }}{{ end -}}
{{ toYaml (set $labels "app.kubernetes.io/name" (index . 1)) }}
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

{{/* A container's securityContext at the restricted level. Takes a list: the root, and the values that may change it. */}}
{{- define "nsprobe.restricted" -}}
{{- $values := index . 1 -}}
{{- $context := dict "runAsNonRoot" true "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false -}}
{{- $context = merge $context (dict "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault")) -}}
{{- /* Not the agent's user, whose processes the agent can signal. OpenShift picks one itself. */ -}}
{{- if not ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $context = merge $context (dict "runAsUser" 61974 "runAsGroup" 61974) -}}
{{- end -}}
{{- /* A default here would win over what the user gave the pod. */ -}}
{{- range $field, $_ := $values.securityContext }}{{ $_ := unset $context $field }}{{ end -}}
{{ toYaml (mergeOverwrite $context ($values.containerSecurityContext | default dict)) }}
{{- end }}

{{/* Where the webhook's certificate comes from: "secret", "cert-manager", or "own" for nsprobe-certificate. */}}
{{- define "nsprobe.certificateSource" -}}
{{- $webhook := .Values.webhook -}}
{{- if and $webhook.tlsSecret (or $webhook.certManager $webhook.issuerRef) -}}
{{- fail "webhook.tlsSecret cannot go with webhook.certManager or webhook.issuerRef: choose one source for the certificate" -}}
{{- else if ne (empty $webhook.tlsSecret) (empty $webhook.caBundle) -}}
{{- fail "webhook.tlsSecret and webhook.caBundle need each other: give the Secret's CA with --set-file webhook.caBundle=ca.crt" -}}
{{- else if $webhook.tlsSecret }}secret
{{- else if or $webhook.certManager $webhook.issuerRef }}cert-manager
{{- else }}own
{{- end -}}
{{- end }}

{{/* webhook.caBundle, as base64. The API server would store a BOM or a folded line, and then fail every call. */}}
{{- define "nsprobe.caBundle" -}}
{{- with .Values.webhook.caBundle -}}
{{- if contains "PRIVATE KEY" . }}{{ fail "webhook.caBundle holds a private key, which would become public: give only the CA's certificate" }}{{ end -}}
{{- $blocks := regexFindAll "-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----" . -1 -}}
{{- if ne (len $blocks) (regexFindAll "BEGIN CERTIFICATE" . -1 | len | max 1 | int) -}}
{{- fail "webhook.caBundle must be whole certificates as PEM, and not base64, DER or a file's name: use --set-file webhook.caBundle=ca.crt" -}}
{{- end -}}
{{- $pem := "" -}}
{{- range $blocks -}}
{{- $pem = printf "%s-----BEGIN CERTIFICATE-----\n%s\n-----END CERTIFICATE-----\n" $pem (regexReplaceAll "-----[A-Z ]+-----|\\s" . "") -}}
{{- end -}}
{{ b64enc $pem }}
{{- end -}}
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
