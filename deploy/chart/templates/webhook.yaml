{{- if .Values.webhook.enabled -}}
{{- $webhook := .Values.webhook -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.webhookSelector" . | nindent 4 }}
spec:
  replicas: {{ $webhook.replicas }}
  selector:
    matchLabels:
      {{- include "nsprobe.webhookSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nsprobe.webhookSelector" . | nindent 8 }}
        {{- include "nsprobe.noMeshLabels" . | nindent 8 }}
      annotations:
        {{- include "nsprobe.noMeshAnnotations" . | nindent 8 }}
    spec:
      # It never calls the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") ($webhook.nodeSelector | default dict)) | nindent 8 }}
      {{- with $webhook.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nsprobe.webhookSelector" . | nindent 14 }}
      containers:
        - name: webhook
          image: {{ include "nsprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - webhook
            - --address=:9443
            - --tls-cert-file=/run/tls/tls.crt
            - --tls-key-file=/run/tls/tls.key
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
              containerPort: 9443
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
          {{- with $webhook.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "nsprobe.restricted" . | nindent 12 }}
          volumeMounts:
            - name: tls
              mountPath: /run/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: {{ ternary "nsprobe-webhook-issued" "nsprobe-webhook" $webhook.certManager }}
---
apiVersion: v1
kind: Service
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.webhookSelector" . | nindent 4 }}
spec:
  selector:
    {{- include "nsprobe.webhookSelector" . | nindent 4 }}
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
    {{- include "nsprobe.webhookSelector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nsprobe.webhookSelector" . | nindent 6 }}
{{- end }}
