image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: nsprobe
  # Empty means the chart's appVersion.
  tag: ''
  # sha256:..., used in place of the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []
# For every object and pod that the chart makes.
commonLabels: {}

# For the agent's container. The requests cover 220 HTTP attempts a second, and fewer on a node with no CPU to spare.
# The limit covers 1,100 attempts a second: see docs/performance.md.
# No CPU limit: a throttled agent sends every probe on its node late.
resources:
  requests:
    cpu: 70m
    memory: 96Mi
  limits:
    memory: 256Mi

launcher:
  # For the privileged container, which runs one small process for each probed pod and is charged for its sockets.
  resources:
    requests:
      cpu: 20m
      memory: 48Mi
    limits:
      memory: 256Mi

# With hostPID, the agent is close to every process of this user on its node. No common image has this one, and systemd
# hands out no user in its range.
agentUser: 60973
# Makes the launcher privileged, for nodes whose security policy makes its four capabilities too few.
privileged: false
# Lets the agent start before the node's network plugin does. The metrics port then opens on the node.
hostNetwork: false
# Mounts the node's /sys/fs/cgroup in the agent, read-only. Without it, a full accept queue is the only cause of a timeout
# that it can name.
readCgroups: true

liveness:
  # Lets liveness probes stop containers. The runtime's socket amounts to root on the node.
  enabled: false
  # containerd  /run/containerd/containerd.sock
  # CRI-O       /run/crio/crio.sock
  # k3s, RKE2   /run/k3s/containerd/containerd.sock
  # k0s         /run/k0s/containerd.sock
  # MicroK8s    /var/snap/microk8s/common/run/containerd.sock
  criSocket: /run/containerd/containerd.sock

sandboxes:
  # Probes pods of unsupportedRuntimeClasses, through a sidecar that the webhook gives them. It needs webhook.enabled, and
  # mounts liveness.criSocket, which amounts to root on the node.
  enabled: false

controller:
  # Marks the pods of nodes that have no agent. Turn it off if your agents run outside this DaemonSet.
  enabled: true
  # How long a pod may go unchecked.
  graceSeconds: 120
  # Then `unready` takes it out of service, if enough of its workload's other pods are verified. `hold` leaves it in.
  whenUnverified: unready
  # Several do no harm, and each watches every pod.
  replicas: 1
  # The request covers 10,000 pods, and the limit 150,000: see docs/performance.md.
  resources:
    requests:
      cpu: 40m
      memory: 96Mi
    limits:
      memory: 512Mi
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  affinity: {}
  tolerations: []
  # In place of the chart's own, which spreads the replicas over nodes.
  topologySpreadConstraints: []
  deploymentAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  # The security contexts of the pod and of its container. What you leave out stays at the restricted level.
  # The image names no user, so set runAsUser to null only where the cluster assigns one.
  securityContext: {}
  containerSecurityContext: {}

# The pods of `helm test` and of the check before `helm uninstall`.
hooks:
  # For the test. Empty means the release's own, which `namespaces` must then include.
  testNamespace: ''
  tolerations: []

shadow:
  # Where the agent also runs kubelet's own probes, only to compare and explain. ['*'] is everywhere.
  namespaces: []

webhook:
  # Moves a new pod's probes from kubelet to nsprobe, where the label nsprobe.io/takeover says so.
  # Liveness and startup probes move only with liveness.enabled.
  enabled: false
  # Also moves exec probes that are one plain call of a known HTTP, TCP, gRPC or database client, unless an app that
  # passed could then fail. For a password, it mounts that key of the Secret in the container.
  exec: false
  # Under a namespace's label, only pods with no owner or one of these are taken over. Your list replaces this one.
  # Kind.group, Kind for any group, or '*'. Add an operator's kind once you know that it goes by Ready and compares no probes.
  ownerKinds:
    - ReplicaSet.apps
    - StatefulSet.apps
    - DaemonSet.apps
    - Job.batch
    - ReplicationController
    - StrimziPodSet.core.strimzi.io
    - CloneSet.apps.kruise.io
    - StatefulSet.apps.kruise.io
    - DaemonSet.apps.kruise.io
  # While the webhook is down, Ignore lets a pod keep kubelet's probes, and Fail refuses it.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # The API server must be able to reach this port of the webhook's pods.
  port: 9443
  # For a control plane that cannot reach the pod network. Each replica then needs a node of its own.
  hostNetwork: false
  # Takes the certificate from cert-manager, with a CA of its own.
  certManager: false
  # Or from an issuer of yours that fills in ca.crt, such as {kind: ClusterIssuer, name: my-ca}.
  issuerRef: {}
  # Or from a kubernetes.io/tls Secret of yours, with the DNS name nsprobe-webhook.NAMESPACE.svc. caBundle is its CA, as PEM.
  tlsSecret: ''
  caBundle: ''
  # Otherwise the Deployment nsprobe-certificate makes and renews one. It is placed and secured as the webhook is.
  certificateResources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 128Mi
  replicas: 2
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      # For the worst that a client can do: 512 full connections, while a request of 19 MiB is parsed.
      memory: 512Mi
  priorityClassName: ''
  nodeSelector: {}
  affinity: {}
  tolerations: []
  # In place of the chart's own, which spreads the replicas over nodes.
  topologySpreadConstraints: []
  deploymentAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  # The security contexts of the pod and of its container. What you leave out stays at the restricted level.
  # The image names no user, so set runAsUser to null only where the cluster assigns one.
  securityContext: {}
  containerSecurityContext: {}

admissionPolicy:
  # Confines each agent to the nsprobe.io/ conditions of its own node's pods, and to Events in its own name.
  # The controller may write those of any pod, but no True.
  enabled: true

networkPolicy:
  # Lets only `from` reach the agent's metrics port, which names pods of every namespace. Not made with hostNetwork.
  enabled: true
  # Peers, as in a NetworkPolicy. Your list replaces this one, and an empty one lets nobody in.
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

# The agent lists pods as its own node, and so can list no others. Needs constrained impersonation, which is on from
# Kubernetes 1.36. Untested against such a server.
nodeScopedReads: false

gateInjection:
  # Gives each new pod a readiness gate for each of its readiness annotations. Needs MutatingAdmissionPolicy or the webhook.
  enabled: false
  # Label selectors that narrow it to some namespaces or pods.
  namespaceSelector: {}
  objectSelector: {}

# Where the agent acts, such as ['team-*', '!team-test']. Empty means everywhere. Elsewhere a probe is Unsupported.
namespaces: []
# Parts of the names of runtime classes that have their own network stack. Only sandboxes.enabled lets the agent in.
unsupportedRuntimeClasses: [gvisor, runsc, kata]

# debug, info, warn or error.
logLevel: info
# Also serves /healthz and /readyz.
metricsPort: 9797
# More flags for `nsprobe agent`, and more variables for its container. Give namespaces above and not here, so that
# the launcher enforces it too.
extraArgs: []
extraEnv: []

# A gated pod never becomes Ready on a node that has no agent, so narrow these with care. A namespace's takeover label
# then moves the probes only of pods that keep to the same nodes.
nodeSelector: {}
affinity: {}
tolerations:
  - operator: Exists
# Keeps the agent from being evicted.
priorityClassName: system-node-critical
priorityQuota:
  # A ResourceQuota that allows a system- priority class in this namespace, which GKE needs.
  enabled: true
# Nodes upgraded at once. The new agent starts beside the old one, unless hostNetwork is on.
maxUnavailable: 10%
# The DaemonSet's whole updateStrategy, if you want another than that.
updateStrategy: {}
daemonsetAnnotations: {}
# Added to those that opt the agent out of mesh injection.
podLabels: {}
podAnnotations: {}

# The next two need the Prometheus Operator. Their labels are for its selectors.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/alerts.md is served. Each alert then links to its entry.
  runbookUrl: ''

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'
