{{/*
A Deployment of one restricted container, up to and including the fields that all of them have.
Takes a dict: root, name, container, values (the part's own), pod (more fields of the pod), and perhaps strategy.
*/}}
{{- define "nsprobe.deployment" -}}
{{- $values := .values -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list .root .name) | nindent 4 }}
  {{- with $values.deploymentAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ $values.replicas }}
  {{- with .strategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "nsprobe.selector" .name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nsprobe.labels" (list .root .name $values.podLabels (include "nsprobe.noMeshLabels" . | fromYaml)) | nindent 8 }}
      annotations:
        {{- toYaml (merge (include "nsprobe.noMeshAnnotations" . | fromYaml) ($values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      {{- toYaml .pod | nindent 6 }}
      enableServiceLinks: false
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") ($values.nodeSelector | default dict)) | nindent 8 }}
      {{- $given := pick $values "priorityClassName" "affinity" "tolerations" "securityContext" }}
      {{- range $field, $value := set $given "imagePullSecrets" .root.Values.imagePullSecrets }}
      {{- with $value }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nsprobe.selector" .name | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ .container }}
          image: {{ include "nsprobe.image" .root | quote }}
          imagePullPolicy: {{ .root.Values.image.pullPolicy }}
          {{- with $values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "nsprobe.restricted" (list .root $values) | nindent 12 }}
{{- end }}

{{/* The port and the probes of a container that serves /readyz and /healthz. */}}
{{- define "nsprobe.telemetryPort" -}}
ports:
  - name: metrics
    containerPort: 9797
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 30
  timeoutSeconds: 15
  failureThreshold: 4
{{- end }}
