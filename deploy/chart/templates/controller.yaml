{{- $controller := include "nsprobe.controller" . | fromYaml -}}
{{- if $controller.enabled -}}
{{- /* It is needed when a node fails, so it leaves such a node sooner than the usual five minutes. */ -}}
{{- $tolerations := list -}}
{{- range list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" -}}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 10) -}}
{{- end -}}
{{- $_ := set $controller "tolerations" (concat $tolerations ($controller.tolerations | default list)) -}}
{{- $pod := dict "serviceAccountName" "nsprobe-controller" "terminationGracePeriodSeconds" 10 -}}
{{ include "nsprobe.deployment" (dict "root" . "name" "nsprobe-controller" "container" "controller" "values" $controller "pod" $pod) }}
          args:
            - controller
            - --grace-seconds={{ int $controller.graceSeconds }}
            - --when-unverified={{ $controller.whenUnverified }}
            - --own-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
          # It is Ready while it follows pods and nodes, so a release that cannot leaves the old controller at work.
          {{- include "nsprobe.telemetryPort" . | nindent 10 }}
{{- end }}
