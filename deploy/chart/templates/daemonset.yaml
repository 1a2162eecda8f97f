{{- $criSocket := trimPrefix "unix://" .Values.liveness.criSocket -}}
{{- $noMeshLabels := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" -}}
{{- $noMeshAnnotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nsprobe.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # A node must have one writer, so the old agent ends before the new one starts.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      # The agent must not wait for a mesh's sidecar, so it opts out of injection.
      labels:
        {{- include "nsprobe.labels" (merge $noMeshLabels (.Values.podLabels | default dict)) | nindent 8 }}
      annotations:
        {{- toYaml (merge $noMeshAnnotations (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: nsprobe
      # A pod's namespace is found through its processes in the node's /proc.
      hostPID: true
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict)) | nindent 8 }}
      {{- range $field := list "affinity" "tolerations" "imagePullSecrets" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "nsprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          args:
            - agent
            - --metrics-address=:{{ .Values.metricsPort }}
            - --log-level={{ .Values.logLevel }}
            - --unsupported-runtime-classes={{ join "," .Values.unsupportedRuntimeClasses }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if .Values.liveness.enabled }}
            # Not a flag, so that `nsprobe doctor` in this container sees it too.
            - name: NSPROBE_CRI_SOCKET
              value: {{ printf "/run/cri/%s" (base $criSocket) | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
          # Passes once the agent has listed its node's pods, so a rollout halts at an agent that cannot.
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 5
          # Two minutes of silence: restarting an agent that is only starved of CPU would make things worse.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            # Kubernetes gives added capabilities to root only.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            {{- if .Values.privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add:
                # For setns(2) into a pod's network namespace. Each helper drops it right after that call.
                - SYS_ADMIN
                # To open /proc/PID/ns/net of a process that has another user or more capabilities.
                - SYS_PTRACE
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default profile denies that access to processes under any other profile.
            appArmorProfile:
              type: Unconfined
            {{- end }}
          {{- if .Values.liveness.enabled }}
          volumeMounts:
            - name: cri
              mountPath: /run/cri
              # Connecting to a socket needs no writable mount.
              readOnly: true
              # containerd keeps other pods' mounts below this directory. A private copy would pin them.
              mountPropagation: HostToContainer
      volumes:
        # The directory, because a restarted runtime makes a new socket and a mount of the file would keep the old one.
        - name: cri
          hostPath:
            path: {{ dir $criSocket | quote }}
            type: Directory
          {{- end }}
