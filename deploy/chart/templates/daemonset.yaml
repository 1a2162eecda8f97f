{{- $criSocket := trimPrefix "unix://" .Values.liveness.criSocket -}}
{{- $noMeshLabels := include "nsprobe.noMeshLabels" . | fromYaml -}}
{{- $annotations := set (include "nsprobe.noMeshAnnotations" . | fromYaml) "kubectl.kubernetes.io/default-container" "agent" -}}
{{- $agentUser := int64 .Values.agentUser -}}
{{- $launcherSocket := "/run/launcher/socket" -}}
{{- $stateFolder := "/run/state" -}}
{{- $cgroupRoot := "/run/cgroup" -}}
{{- /* An upgrade with --reuse-values has no such value. */ -}}
{{- $readCgroups := ne (toString .Values.readCgroups) "false" -}}
{{- $sandboxes := include "nsprobe.sandboxes" . -}}
{{- $needsRuntime := or .Values.liveness.enabled $sandboxes -}}
{{- if and $sandboxes (not .Values.webhook.enabled) -}}
{{- fail "sandboxes.enabled needs webhook.enabled, since the webhook gives sandboxed pods their sidecar" -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nsprobe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
  {{- with .Values.daemonsetAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "nsprobe.selector" "nsprobe" | nindent 6 }}
  updateStrategy:
    {{- if .Values.updateStrategy }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- else if .Values.hostNetwork }}
    type: RollingUpdate
    rollingUpdate:
      # Two pods cannot share the node's metrics port, so the old agent ends before the new one starts.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      # The new agent starts beside the old one, shows that it can work, and acts only once the old one has gone.
      maxSurge: {{ .Values.maxUnavailable }}
      maxUnavailable: 0
    {{- end }}
  template:
    metadata:
      # The agent must not wait for a mesh's sidecar, so it opts out of injection.
      labels:
        {{- include "nsprobe.labels" (list $ "nsprobe" .Values.podLabels $noMeshLabels) | nindent 8 }}
      annotations:
        {{- toYaml (merge $annotations (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: nsprobe
      # Only the agent's container mounts a token.
      automountServiceAccountToken: false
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
        # Node.js: it reads all that pods write and send, and has no privilege.
        - name: agent
          image: {{ include "nsprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --own-pod=$(POD_NAMESPACE)/$(POD_NAME)
            - --metrics-address=:{{ .Values.metricsPort }}
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.namespaces }}
            - {{ printf "--namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.shadow.namespaces }}
            - {{ printf "--shadow-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- include "nsprobe.ownPodEnv" . | nindent 12 }}
            # Not flags, so that `nsprobe probe` and `nsprobe doctor` in this container see them too.
            - name: NSPROBE_LAUNCHER_SOCKET
              value: {{ $launcherSocket }}
            - name: NSPROBE_UNSUPPORTED_RUNTIME_CLASSES
              value: {{ join "," .Values.unsupportedRuntimeClasses | quote }}
            # Turns the supervisor on. The folder outlives the container, so the next agent learns why the last ended.
            - name: NSPROBE_STATE_DIR
              value: {{ $stateFolder }}
            {{- if $readCgroups }}
            - name: NSPROBE_CGROUP_ROOT
              value: {{ $cgroupRoot }}
            {{- end }}
            {{- if .Values.liveness.enabled }}
            - name: NSPROBE_LIVENESS
              value: 'true'
            {{- end }}
            {{- if $sandboxes }}
            - name: NSPROBE_SANDBOXES
              value: 'true'
            {{- end }}
            {{- if .Values.nodeScopedReads }}
            - name: NSPROBE_NODE_SCOPED_READS
              value: 'true'
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
          # Passes while the agent can watch, write and reach its launcher, once it has entered a pod. A rollout goes by it.
          # Neither probe uses the port, which a flood or a NetworkPolicy can close to kubelet. This one waits for a new agent.
          readinessProbe:
            exec:
              command: [nsprobe-helper, await-ready]
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 2
          # Behind the supervisor, and slow: this cannot tell a frozen agent from one that is only starved of CPU.
          livenessProbe:
            exec:
              command: [nsprobe-helper, await-beat]
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 4
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            runAsUser: {{ $agentUser }}
            # With hostPID, it could read the files and memory of any process that has both its user and its group.
            runAsGroup: 61973
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
            # AppArmor is left unset, which gives the runtime's default profile. Naming it fails on a node without AppArmor.
            seLinuxOptions:
              # The usual type, container_t, may not list other containers' processes or use their sockets.
              type: spc_t
          volumeMounts:
            - name: token
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
            - name: launcher
              mountPath: {{ dir $launcherSocket }}
              readOnly: true
            - name: state
              mountPath: {{ $stateFolder }}
            {{- if $readCgroups }}
            - name: cgroup
              mountPath: {{ $cgroupRoot }}
              readOnly: true
              # On cgroup v1, each controller is a mount of its own.
              recursiveReadOnly: IfPossible
            {{- end }}
        # C: it starts the helpers, reads nothing that an app sends, and checks all that the agent asks of it.
        - name: launcher
          image: {{ include "nsprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - nsprobe-helper
            - launcher
            - {{ $launcherSocket }}
            - {{ quote $agentUser }}
            {{- if .Values.liveness.enabled }}
            # The stopper, which runs only while a container is being stopped.
            # It is started with one exec, since a second would let root processes trace it.
            - node
            - --disable-sigusr1
            - /opt/nsprobe/bin/nsprobe.js
            - stopper
            {{- with .Values.namespaces }}
            - {{ printf "--namespaces=%s" (join "," .) | quote }}
            {{- end }}
            - {{ printf "/run/cri/%s" (base $criSocket) | quote }}
            {{- end }}
            {{- if $sandboxes }}
            # The opener, which runs only while a stream to a sandboxed pod's relay is being opened.
            - --relays
            - node
            - --disable-sigusr1
            - /opt/nsprobe/bin/nsprobe.js
            - relay-opener
            - {{ printf "--image=%s" .Values.image.repository | quote }}
            {{- with .Values.namespaces }}
            - {{ printf "--namespaces=%s" (join "," .) | quote }}
            {{- end }}
            - {{ printf "/run/cri/%s" (base $criSocket) | quote }}
            {{- end }}
          # Seldom, since an exec costs as much as a hundred probes, and running helpers do not need the launcher.
          livenessProbe:
            exec:
              command: [nsprobe-helper, ping, {{ $launcherSocket }}]
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 3
          {{- with .Values.launcher.resources }}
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
                # To read a probe's file as its container's user, and not as root.
                - SETUID
                - SETGID
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default profile denies that access to processes under any other profile.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
            {{- end }}
          volumeMounts:
            - name: launcher
              mountPath: {{ dir $launcherSocket }}
            {{- if $needsRuntime }}
            - name: cri
              mountPath: /run/cri
              # Connecting to a socket needs no writable mount.
              readOnly: true
              # containerd keeps other pods' mounts below this directory. A private copy would pin them.
              mountPropagation: HostToContainer
            {{- end }}
      volumes:
        - name: launcher
          emptyDir:
            medium: Memory
            sizeLimit: 1Mi
        - name: state
          emptyDir:
            medium: Memory
            sizeLimit: 2Mi
        {{- if $readCgroups }}
        # The counters that explain a timeout. Any user of the node can read them, and only root can change a limit.
        - name: cgroup
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
        {{- end }}
        # What Kubernetes would mount in both containers.
        - name: token
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  # With just this lifetime, the API server keeps the token valid while kubelet cannot renew it.
                  expirationSeconds: 3607
              - configMap:
                  name: kube-root-ca.crt
                  items:
                    - { key: ca.crt, path: ca.crt }
              - downwardAPI:
                  items:
                    - { path: namespace, fieldRef: { fieldPath: metadata.namespace } }
        {{- if $needsRuntime }}
        # The directory, because a restarted runtime makes a new socket and a mount of the file would keep the old one.
        - name: cri
          hostPath:
            path: {{ dir $criSocket | quote }}
            type: Directory
        {{- end }}
