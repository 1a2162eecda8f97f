{{- if .Values.webhook.enabled -}}
{{- $webhook := .Values.webhook -}}
{{- $source := include "nsprobe.certificateSource" . -}}

{{- $label := "nsprobe.io/takeover" -}}
{{- $hasProbe := "object.metadata.?annotations.orValue({}).exists(name, name.startsWith('nsprobe.io/'))" -}}
{{- $modes := list "enabled" "localhost" -}}
{{- $hooks := list -}}
{{- if and (include "nsprobe.sandboxes" .) .Values.unsupportedRuntimeClasses -}}
{{- $isSandboxed := printf "%s.exists(part, object.spec.?runtimeClassName.orValue('').contains(part))" (toJson .Values.unsupportedRuntimeClasses) -}}
{{- $hooks = append $hooks (dict "name" "relay" "path" "/relay" "condition" (printf "%s && %s" $isSandboxed $hasProbe)) -}}
{{- end -}}
{{- if include "nsprobe.webhookInjectsGates" . -}}
{{- $hooks = append $hooks (dict "name" "gates" "path" "/gates" "condition" $hasProbe "namespaces" .Values.gateInjection.namespaceSelector "pods" .Values.gateInjection.objectSelector) -}}
{{- end -}}
{{- $labelled := list (dict "key" $label "operator" "Exists") (dict "key" $label "operator" "NotIn" "values" (list "disabled")) -}}
{{- $hooks = append $hooks (dict "name" "pod" "path" "/mutate" "pods" (dict "matchExpressions" $labelled)) -}}
{{- $unlabelled := dict "matchExpressions" (list (dict "key" $label "operator" "DoesNotExist")) -}}
{{- range $mode := $modes -}}
{{- $hooks = append $hooks (dict "name" $mode "path" (printf "/mutate/%s" $mode) "namespaces" (dict "matchLabels" (dict $label $mode)) "pods" $unlabelled) -}}
{{- end -}}

{{- /* These three get pods whatever their namespace's label, and few of them. None is worth refusing a pod for. */ -}}
{{- $hasRecord := "metadata.?annotations[?'takeover.nsprobe.io/record'].hasValue()" -}}
{{- $isPlanned := "request.dryRun && object.metadata.?annotations[?'takeover.nsprobe.io/plan'].hasValue()" -}}
{{- $isDebugCopy := printf "%s && (object.%s || %s)"
  "!has(object.metadata.ownerReferences) && object.metadata.?managedFields.orValue([]).exists(m, m.?operation.orValue('') == 'Update' && m.?manager.orValue('').matches('^kubectl(-debug)?[-v0-9.]*(exe)?$'))"
  $hasRecord
  "object.spec.?readinessGates.orValue([]).exists(gate, gate.conditionType.startsWith('nsprobe.io/'))"
-}}
{{- $isReapplied := printf "oldObject.%s && %s" $hasRecord
  "['containers', 'initContainers', 'readinessGates'].exists(list, object.spec[?list].orValue([]) != oldObject.spec[?list].orValue([]))"
-}}
{{- $hooks = concat $hooks (list
  (dict "name" "plan" "path" "/mutate" "condition" $isPlanned "pods" $unlabelled "isOptional" true)
  (dict "name" "debug-copy" "path" "/mutate" "condition" $isDebugCopy "isOptional" true)
  (dict "name" "reapply" "path" "/mutate" "condition" $isReapplied "operation" "UPDATE" "isOptional" true)
) -}}

{{- /* GKE calls a webhook unsafe unless it leaves out the first two. AKS would add the second rule, if it were let. */ -}}
{{- $notTheSystem := list
  (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" "kube-node-lease"))
  (dict "key" "kubernetes.azure.com/managedby" "operator" "NotIn" "values" (list "aks"))
-}}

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
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
  annotations:
    # Otherwise AKS edits each namespaceSelector, and Helm can then neither upgrade nor roll back.
    admissions.enforcer/disabled: 'true'
    {{- if eq $source "own" }}
    nsprobe.io/inject-ca: 'true'
    {{- else if eq $source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/nsprobe-webhook
    {{- end }}
webhooks:
  {{- range $entries }}
  - name: {{ .name }}.takeover.nsprobe.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    {{- if eq $kind "Mutating" }}
    failurePolicy: {{ if .isOptional }}Ignore{{ else }}{{ $webhook.failurePolicy }}{{ end }}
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
      {{- with include "nsprobe.caBundle" $ }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [{{ .operation | default "CREATE" }}]
        resources: [pods]
        scope: Namespaced
    {{- $selector := deepCopy (.namespaces | default dict) }}
    namespaceSelector:
      {{- toYaml (set $selector "matchExpressions" (concat ($selector.matchExpressions | default list) $notTheSystem)) | nindent 6 }}
    {{- with .pods }}
    objectSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    matchConditions:
      # The webhook's own pods, and the agent's, must be able to start while it is down.
      - name: not-nsprobe-itself
        expression: request.namespace != '{{ $.Release.Namespace }}'
      {{- with .condition }}
      - name: concerns-nsprobe
        expression: {{ quote . }}
      {{- end }}
  {{- end }}
{{- end }}
{{- end }}
