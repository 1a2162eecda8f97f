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
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
spec:
  hard:
    # More than any cluster has nodes: it is a permit, not a limit.
    pods: 1M
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-node-critical","system-cluster-critical"]
---
# Source: nsprobe/templates/controller-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe-controller
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe-controller
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsprobe
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
---
# Source: nsprobe/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe-controller
  labels:
    app.kubernetes.io/name: nsprobe-controller
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
rules:
  # To see which nodes have an agent, and which of a workload's pods are Ready.
  - apiGroups: ['']
    resources: [pods, nodes]
    verbs: [list, watch]
  # To write conditions. The admission policy narrows this to nsprobe.io/ conditions, and allows no new True.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  # To explain them in `kubectl describe pod`. The admission policy narrows this to the controller's own Events.
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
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
# Source: nsprobe/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe-controller
  labels:
    app.kubernetes.io/name: nsprobe-controller
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsprobe-controller
subjects:
  - kind: ServiceAccount
    name: nsprobe-controller
    namespace: "nsprobe"
---
# Source: nsprobe/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nsprobe
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The new agent starts beside the old one, shows that it can work, and acts only once the old one has gone.
      maxSurge: 10%
      maxUnavailable: 0
  template:
    metadata:
      # The agent must not wait for a mesh's sidecar, so it opts out of injection.
      labels:
        app.kubernetes.io/name: nsprobe
        app.kubernetes.io/part-of: nsprobe
        app.kubernetes.io/version: 0.2.0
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
          image: "nsprobe:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --own-pod=$(POD_NAMESPACE)/$(POD_NAME)
            - --metrics-address=:9797
            - --log-level=info
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # Not flags, so that `nsprobe probe` and `nsprobe doctor` in this container see them too.
            - name: NSPROBE_LAUNCHER_SOCKET
              value: /run/launcher/socket
            - name: NSPROBE_UNSUPPORTED_RUNTIME_CLASSES
              value: "gvisor,runsc,kata"
            # Turns the supervisor on. The folder outlives the container, so the next agent learns why the last ended.
            - name: NSPROBE_STATE_DIR
              value: /run/state
            - name: NSPROBE_CGROUP_ROOT
              value: /run/cgroup
          ports:
            - name: metrics
              containerPort: 9797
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
            - name: cgroup
              mountPath: /run/cgroup
              readOnly: true
              # On cgroup v1, each controller is a mount of its own.
              recursiveReadOnly: IfPossible
        # C: it starts the helpers, reads nothing that an app sends, and checks all that the agent asks of it.
        - name: launcher
          image: "nsprobe:0.2.0"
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
        # The counters that explain a timeout. Any user of the node can read them, and only root can change a limit.
        - name: cgroup
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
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
# Source: nsprobe/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nsprobe-controller
  namespace: "nsprobe"
  labels:
    app.kubernetes.io/name: nsprobe-controller
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nsprobe-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nsprobe-controller
        app.kubernetes.io/part-of: nsprobe
        app.kubernetes.io/version: 0.2.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: nsprobe-controller
      terminationGracePeriodSeconds: 10
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      tolerations:
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 10
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 10
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: nsprobe-controller
      containers:
        - name: controller
          image: "nsprobe:0.2.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 40m
              memory: 96Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 61974
            runAsNonRoot: true
            runAsUser: 61974
            seccompProfile:
              type: RuntimeDefault
          args:
            - controller
            - --grace-seconds=120
            - --when-unverified=unready
            - --own-namespace=nsprobe
            - --log-level=info
          # It is Ready while it follows pods and nodes, so a release that cannot leaves the old controller at work.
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
---
# Source: nsprobe/templates/admission-policy.yaml
# `patch` on pods/status would let an agent or the controller change any pod's labels, IPs and readiness. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: from-nsprobe
      expression: request.userInfo.username in ['system:serviceaccount:nsprobe:nsprobe', 'system:serviceaccount:nsprobe:nsprobe-controller']
  variables:
    - name: isController
      expression: request.userInfo.username == 'system:serviceaccount:nsprobe:nsprobe-controller'
    - name: agentNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - name: before
      expression: oldObject.status.?conditions.orValue([])
    - name: othersBefore
      expression: variables.before.filter(c, !c.type.startsWith('nsprobe.io/'))
    - name: othersAfter
      expression: object.status.?conditions.orValue([]).filter(c, !c.type.startsWith('nsprobe.io/'))
  # The API server itself discards changes to the spec on this subresource.
  validations:
    - expression: variables.isController || (has(oldObject.spec.nodeName) && variables.agentNodes == [oldObject.spec.nodeName])
      reason: Forbidden
      message: an nsprobe agent may write only to pods on its own node, with the token of its own pod
    # dyn() walks the fields as a map, which covers those that later versions of Kubernetes add.
    # managedFields is the API server's record of this very write.
    - expression: >-
        dyn(oldObject.metadata).all(field, field == 'managedFields' || field in dyn(object.metadata)) &&
        dyn(object.metadata).all(field, field == 'managedFields' ||
        (field in dyn(oldObject.metadata) && dyn(object.metadata)[field] == dyn(oldObject.metadata)[field]))
      reason: Forbidden
      message: nsprobe may not change a pod's metadata
    - expression: >-
        dyn(oldObject.status).all(field, field == 'conditions' || field in dyn(object.status)) &&
        dyn(object.status).all(field, field == 'conditions' ||
        (field in dyn(oldObject.status) && dyn(object.status)[field] == dyn(oldObject.status)[field]))
      reason: Forbidden
      message: nsprobe may change nothing in a pod's status but conditions
    # A strategic merge can reorder a list in which a type is repeated, so order is not compared.
    - expression: >-
        variables.othersAfter == variables.othersBefore ||
        (size(variables.othersAfter) == size(variables.othersBefore) &&
        sets.equivalent(variables.othersAfter, variables.othersBefore))
      reason: Forbidden
      message: nsprobe may change only conditions whose type starts with nsprobe.io/
    # Only the first condition of a type counts, so a True must not take the place of another one's repeat either.
    - expression: >-
        !variables.isController ||
        object.status.?conditions.orValue([]).all(c, c.status != 'True' || !c.type.startsWith('nsprobe.io/') ||
        (variables.before.exists(old, old.type == c.type) &&
        variables.before.all(old, old.type != c.type || (old.status == 'True' &&
        (old == c || (c.?reason.orValue('') == 'Unverified' && old.?lastProbeTime == c.?lastProbeTime))))))
      reason: Forbidden
      message: nsprobe's controller may set no condition True, and may change a True only to Unverified
    - expression: >-
        !variables.isController ||
        variables.before.all(old, old.?reason.orValue('') != 'Released' || old in object.status.?conditions.orValue([]))
      reason: Forbidden
      message: nsprobe's controller may not change a condition that is Released
---
# Source: nsprobe/templates/event-policy.yaml
# `create` on events would let an agent or the controller speak as kubelet, or about a Node. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe-events
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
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
    - name: from-nsprobe
      expression: request.userInfo.username in ['system:serviceaccount:nsprobe:nsprobe', 'system:serviceaccount:nsprobe:nsprobe-controller']
  variables:
    - name: component
      expression: "request.userInfo.username == 'system:serviceaccount:nsprobe:nsprobe' ? 'nsprobe' : 'nsprobe-controller'"
    # The controller speaks for no node.
    - name: hosts
      expression: >-
        variables.component == 'nsprobe' ?
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) : ['']
  # An Event names its author twice, and readers differ in which they show.
  validations:
    - expression: >-
        object.?source.?component.orValue('') == variables.component &&
        object.?reportingComponent.orValue('') == variables.component
      reason: Forbidden
      message: nsprobe may create Events only as the component nsprobe, and its controller as nsprobe-controller
    - expression: >-
        variables.hosts == [object.?source.?host.orValue('')] &&
        variables.hosts == [object.?reportingInstance.orValue('')]
      reason: Forbidden
      message: an nsprobe agent may create Events only from its own node, with the token of its own pod, and the controller from none
    - expression: >-
        object.involvedObject.?apiVersion.orValue('') == 'v1' && object.involvedObject.?kind.orValue('') == 'Pod' &&
        object.involvedObject.?namespace.orValue('') == request.namespace && !has(object.related)
      reason: Forbidden
      message: nsprobe may create Events only about a Pod in the Event's namespace
---
# Source: nsprobe/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe
  labels:
    app.kubernetes.io/name: nsprobe
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/part-of: nsprobe
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: nsprobe-events
  validationActions: [Deny]
