{{- if .Values.webhook.enabled -}}
{{- $webhook := .Values.webhook -}}
{{- $caBundle := "" -}}
{{- if not $webhook.certManager -}}
{{- /* The Secret is in this file because each call of genCA makes another CA. */ -}}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace "nsprobe-webhook").data -}}
{{- if not $tls -}}
{{- $host := printf "nsprobe-webhook.%s.svc" .Release.Namespace -}}
{{- $ca := genCA "nsprobe-ca" 3650 -}}
{{- $cert := genSignedCert $host nil (list $host) 3650 $ca -}}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) -}}
{{- end -}}
{{- $caBundle = get $tls "ca.crt" -}}
apiVersion: v1
kind: Secret
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.webhookSelector" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $tls | nindent 2 }}
{{ end -}}

{{- $label := "nsprobe.io/takeover" -}}
{{- $hasProbe := "object.metadata.?annotations.orValue({}).exists(name, name.startsWith('nsprobe.io/'))" -}}
{{- $modes := list "enabled" "localhost" -}}
{{- $hooks := list -}}
{{- if include "nsprobe.webhookInjectsGates" . -}}
{{- $hooks = append $hooks (dict "name" "gates" "path" "/gates" "condition" $hasProbe "namespaces" .Values.gateInjection.namespaceSelector "pods" .Values.gateInjection.objectSelector) -}}
{{- end -}}
{{- $labelled := list (dict "key" $label "operator" "Exists") (dict "key" $label "operator" "NotIn" "values" (list "disabled")) -}}
{{- $hooks = append $hooks (dict "name" "pod" "path" "/mutate" "pods" (dict "matchExpressions" $labelled)) -}}
{{- $unlabelled := dict "matchExpressions" (list (dict "key" $label "operator" "DoesNotExist")) -}}
{{- range $mode := $modes -}}
{{- $hooks = append $hooks (dict "name" $mode "path" (printf "/mutate/%s" $mode) "namespaces" (dict "matchLabels" (dict $label $mode)) "pods" $unlabelled) -}}
{{- end -}}

{{- /* A check sees a pod as the hooks above left it. They give the same warnings, so it gets just the other pods. */ -}}
{{- $otherNamespaces := dict "matchExpressions" (list (dict "key" $label "operator" "NotIn" "values" $modes)) -}}
{{- $checks := list
  (dict "name" "check" "path" "/check" "condition" $hasProbe "namespaces" $otherNamespaces "pods" $unlabelled)
  (dict "name" "check-disabled" "path" "/check" "condition" $hasProbe "pods" (dict "matchLabels" (dict $label "disabled")))
-}}

{{- range $kind, $entries := dict "Mutating" $hooks "Validating" $checks }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.webhookSelector" $ | nindent 4 }}
  {{- if $webhook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/nsprobe-webhook
  {{- end }}
webhooks:
  {{- range $entries }}
  - name: {{ .name }}.takeover.nsprobe.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    {{- if eq $kind "Mutating" }}
    failurePolicy: {{ $webhook.failurePolicy }}
    # Another webhook may add a sidecar after this one's turn.
    reinvocationPolicy: IfNeeded
    {{- else }}
    # It only warns.
    failurePolicy: Ignore
    {{- end }}
    clientConfig:
      service:
        name: nsprobe-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: {{ .path }}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    {{- with .namespaces }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with .pods }}
    objectSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    matchConditions:
      # The webhook's own pods, and the agent's, must be able to start while it is down.
      - name: not-nsprobe-itself
        expression: request.namespace != '{{ $.Release.Namespace }}'
      {{- with .condition }}
      - name: has-a-probe
        expression: {{ quote . }}
      {{- end }}
  {{- end }}
{{- end }}
{{- end }}
