# Rendered from deploy/chart by scripts/render-manifests.sh. Edit the chart, not this file.
---
# Source: nsprobe/templates/network-policy.yaml
# The metrics name pods of every namespace, and their health.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nsprobe-agent-metrics
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nsprobe
  policyTypes: [Ingress]
  ingress:
    - ports:
        - protocol: TCP
          port: 9797
      from:
        - namespaceSelector:
            matchExpressions:
            - key: kubernetes.io/metadata.name
              operator: In
              values:
              - monitoring
              - prometheus
              - observability
              - kube-prometheus-stack
              - kube-system
              - gmp-system
              - cattle-monitoring-system
              - openshift-monitoring
              - openshift-user-workload-monitoring
        - namespaceSelector:
            matchLabels:
              nsprobe.io/scrape: allowed
---
# Source: nsprobe/templates/quota.yaml
# GKE makes no pod of a system- priority class outside kube-system, unless a quota there names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: nsprobe-priority-class
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  hard:
    # More than any cluster has nodes: it is a permit, not a limit.
    pods: 1M
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-node-critical"]
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
rules:
  # To follow the node's pods. Only nodeScopedReads narrows this to one node.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
  # To write conditions. The admission policy narrows this to nsprobe.io/ conditions on the agent's own node.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  # To explain a condition in `kubectl describe pod`. The admission policy narrows this to the agent's own Events.
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe
subjects:
  - kind: ServiceAccount
    name: nsprobe
    namespace: "nsprobe"
---
# Source: nsprobe/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nsprobe
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nsprobe
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # A node must have one writer, so the old agent ends before the new one starts.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      # The agent must not wait for a mesh's sidecar, so it opts out of injection.
      labels:
        app.kubernetes.io/name: nsprobe
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        kubectl.kubernetes.io/default-container: agent
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: nsprobe
      # Only the agent's container mounts a token.
      automountServiceAccountToken: false
      # A pod's namespace is found through its processes in the node's /proc.
      hostPID: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        # Node.js: it reads all that pods write and send, and has no privilege.
        - name: agent
          image: "nsprobe:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --metrics-address=:9797
            - --log-level=info
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Not flags, so that `nsprobe probe` and `nsprobe doctor` in this container see them too.
            - name: NSPROBE_LAUNCHER_SOCKET
              value: /run/launcher/socket
            - name: NSPROBE_UNSUPPORTED_RUNTIME_CLASSES
              value: "gvisor,runsc,kata"
            # Turns the supervisor on. The folder outlives the container, so the next agent learns why the last ended.
            - name: NSPROBE_STATE_DIR
              value: /run/state
          ports:
            - name: metrics
              containerPort: 9797
          # Passes once the agent has listed its node's pods and reached the launcher, so a rollout halts at an agent that cannot.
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 70m
              memory: 96Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            runAsUser: 60973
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
              mountPath: /run/launcher
              readOnly: true
            - name: state
              mountPath: /run/state
        # C: it starts the helpers, reads nothing that an app sends, and checks all that the agent asks of it.
        - name: launcher
          image: "nsprobe:0.1.0"
          imagePullPolicy: IfNotPresent
          command:
            - nsprobe-helper
            - launcher
            - /run/launcher/socket
            - "60973"
          # Seldom, since an exec costs as much as a hundred probes, and running helpers do not need the launcher.
          livenessProbe:
            exec:
              command: [nsprobe-helper, ping, /run/launcher/socket]
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 3
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 48Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            # Kubernetes gives added capabilities to root only.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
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
          volumeMounts:
            - name: launcher
              mountPath: /run/launcher
      volumes:
        - name: launcher
          emptyDir:
            medium: Memory
            sizeLimit: 1Mi
        - name: state
          emptyDir:
            medium: Memory
            sizeLimit: 2Mi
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
---
# Source: nsprobe/templates/admission-policy.yaml
# `patch` on pods/status would let an agent change any pod's labels, IPs and readiness. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:nsprobe:nsprobe'
  variables:
    - name: agentNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - name: othersBefore
      expression: oldObject.status.?conditions.orValue([]).filter(c, !c.type.startsWith('nsprobe.io/'))
    - name: othersAfter
      expression: object.status.?conditions.orValue([]).filter(c, !c.type.startsWith('nsprobe.io/'))
  # The API server itself discards changes to the spec on this subresource.
  validations:
    - expression: has(oldObject.spec.nodeName) && variables.agentNodes == [oldObject.spec.nodeName]
      reason: Forbidden
      message: an nsprobe agent may write only to pods on its own node, with the token of its own pod
    # dyn() walks the fields as a map, which covers those that later versions of Kubernetes add.
    # managedFields is the API server's record of this very write.
    - expression: >-
        dyn(oldObject.metadata).all(field, field == 'managedFields' || field in dyn(object.metadata)) &&
        dyn(object.metadata).all(field, field == 'managedFields' ||
        (field in dyn(oldObject.metadata) && dyn(object.metadata)[field] == dyn(oldObject.metadata)[field]))
      reason: Forbidden
      message: an nsprobe agent may not change a pod's metadata
    - expression: >-
        dyn(oldObject.status).all(field, field == 'conditions' || field in dyn(object.status)) &&
        dyn(object.status).all(field, field == 'conditions' ||
        (field in dyn(oldObject.status) && dyn(object.status)[field] == dyn(oldObject.status)[field]))
      reason: Forbidden
      message: an nsprobe agent may change nothing in a pod's status but conditions
    # A strategic merge can reorder a list in which a type is repeated, so order is not compared.
    - expression: >-
        variables.othersAfter == variables.othersBefore ||
        (size(variables.othersAfter) == size(variables.othersBefore) &&
        sets.equivalent(variables.othersAfter, variables.othersBefore))
      reason: Forbidden
      message: an nsprobe agent may change only conditions whose type starts with nsprobe.io/
---
# Source: nsprobe/templates/event-policy.yaml
# `create` on events would let an agent speak as kubelet, or about a Node. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe-events
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  failurePolicy: Fail
  matchConstraints:
    # An Event of events.k8s.io, should another role allow one, is converted and checked too.
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [events]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:nsprobe:nsprobe'
  variables:
    - name: agentNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  # An Event names its author twice, and readers differ in which they show.
  validations:
    - expression: >-
        object.?source.?component.orValue('') == 'nsprobe' && object.?reportingComponent.orValue('') == 'nsprobe'
      reason: Forbidden
      message: an nsprobe agent may create Events only as the component nsprobe
    - expression: >-
        variables.agentNodes == [object.?source.?host.orValue('')] &&
        variables.agentNodes == [object.?reportingInstance.orValue('')]
      reason: Forbidden
      message: an nsprobe agent may create Events only from its own node, with the token of its own pod
    - expression: >-
        object.involvedObject.?apiVersion.orValue('') == 'v1' && object.involvedObject.?kind.orValue('') == 'Pod' &&
        object.involvedObject.?namespace.orValue('') == request.namespace && !has(object.related)
      reason: Forbidden
      message: an nsprobe agent may create Events only about a Pod in the Event's namespace
---
# Source: nsprobe/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  policyName: nsprobe
  validationActions: [Deny]
---
# Source: nsprobe/templates/event-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe-events
  labels:
    app.kubernetes.io/name: nsprobe
spec:
  policyName: nsprobe-events
  validationActions: [Deny]
