{{- if .Values.webhook.enabled -}}
{{- $webhook := .Values.webhook -}}
{{- $port := $webhook.port | default 9443 | int -}}
{{- $source := include "nsprobe.certificateSource" . -}}
{{- /* It never calls the API server. */ -}}
{{- $pod := dict "automountServiceAccountToken" false "terminationGracePeriodSeconds" 15 -}}
{{- $deployment := dict "root" . "name" "nsprobe-webhook" "container" "webhook" "values" $webhook "pod" $pod -}}
{{- if $webhook.hostNetwork -}}
{{- if and .Values.hostNetwork (eq $port (int .Values.metricsPort)) -}}
{{- fail "webhook.port and metricsPort are the same port of the node: change one" -}}
{{- end -}}
{{- $_ := set $pod "hostNetwork" true -}}
{{- /* Two pods cannot share the port, and there may be no spare node for a new one. */ -}}
{{- $_ := set $deployment "strategy" (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) -}}
{{- end -}}
{{ include "nsprobe.deployment" $deployment }}
          args:
            - webhook
            - --address=:{{ $port }}
            - --tls-cert-file=/run/tls/tls.crt
            - --tls-key-file=/run/tls/tls.key
            # With a certificate that the API server would refuse, the pod does not start, and the rollout shows it.
            - --tls-server-name=nsprobe-webhook.{{ .Release.Namespace }}.svc
            {{- with include "nsprobe.caBundle" . }}
            - --ca-bundle={{ . }}
            {{- end }}
            - --own-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            # So that it moves no probe that the agents would not run.
            - --unsupported-runtime-classes={{ join "," .Values.unsupportedRuntimeClasses }}
            {{- with .Values.namespaces }}
            - {{ printf "--namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- $nodeAffinity := dig "nodeAffinity" dict (.Values.affinity | default dict) }}
            {{- $placement := dict "nodeSelector" (.Values.nodeSelector | default dict) "affinity" (dict "nodeAffinity" $nodeAffinity) "tolerations" (.Values.tolerations | default list) }}
            - {{ printf "--agent-placement=%s" (toJson $placement) | quote }}
            {{- if kindIs "slice" $webhook.ownerKinds }}
            - {{ printf "--owner-kinds=%s" (join "," $webhook.ownerKinds) | quote }}
            {{- end }}
            {{- if .Values.liveness.enabled }}
            - --liveness
            {{- end }}
            {{- if include "nsprobe.sandboxes" . }}
            - {{ printf "--relay-image=%s" (include "nsprobe.image" .) | quote }}
            {{- end }}
            {{- if $webhook.exec }}
            - --exec
            {{- end }}
          ports:
            - name: https
              containerPort: {{ $port }}
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle:
            # The API server goes on calling a pod for a moment after it is deleted.
            preStop:
              sleep: { seconds: 5 }
          volumeMounts:
            - name: tls
              mountPath: /run/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: {{ get (dict "own" "nsprobe-webhook-tls" "cert-manager" "nsprobe-webhook-issued" "secret" $webhook.tlsSecret) $source | quote }}
            # With the keys named, kubelet holds the pod back until the Secret has them.
            items:
              - { key: tls.crt, path: tls.crt }
              - { key: tls.key, path: tls.key }
---
apiVersion: v1
kind: Service
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  selector:
    {{- include "nsprobe.selector" "nsprobe-webhook" | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe-webhook" | nindent 6 }}
{{- end }}
