{{- $controller := include "nsprobe.controller" . | fromYaml -}}
{{- if $controller.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nsprobe-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.controllerSelector" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "nsprobe.controllerSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nsprobe.controllerSelector" . | nindent 8 }}
        {{- include "nsprobe.noMeshLabels" . | nindent 8 }}
      annotations:
        {{- include "nsprobe.noMeshAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: nsprobe-controller
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- with $controller.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") ($controller.nodeSelector | default dict)) | nindent 8 }}
      tolerations:
        # It is needed when a node fails, so it leaves such a node sooner than the usual five minutes.
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10 }
        - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10 }
        {{- with $controller.tolerations }}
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
              {{- include "nsprobe.controllerSelector" . | nindent 14 }}
      containers:
        - name: controller
          image: {{ include "nsprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --grace-seconds={{ int $controller.graceSeconds }}
            - --when-unverified={{ $controller.whenUnverified }}
            - --own-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
          ports:
            - name: metrics
              containerPort: 9797
          # Passes while it follows pods and nodes, so a release that cannot leaves the old controller at work.
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 4
          {{- with $controller.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "nsprobe.restricted" . | nindent 12 }}
{{- end }}
