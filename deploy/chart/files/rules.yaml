# A plain Prometheus rule file. It expects honor_labels: true, job="nsprobe" and a `node` target label for the agents,
# job="nsprobe-controller" for the controller, and job="nsprobe-webhook" for the webhook.
groups:
  - name: nsprobe
    rules:
      # An agent that was never scheduled is not a scrape target either. The controller names each such node that has
      # gated pods. kube-state-metrics adds the others, unless the DaemonSet leaves them out on purpose.
      - alert: NsprobeAgentMissing
        expr: |
          max by (node) (nsprobe_agent_missing)
          or (
            max by (node) (kube_node_status_condition{condition="Ready", status="true"} == 1)
            unless on (node) kube_node_info{os_image=~"Windows.*"}
            unless on (node) (
              kube_pod_info{created_by_kind="DaemonSet", created_by_name="nsprobe"}
              and on (namespace, pod) kube_pod_status_ready{condition="true"} == 1
            )
          )
          unless on () kube_daemonset_status_number_unavailable{daemonset="nsprobe"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A node has no ready nsprobe agent.
          description: On {{ $labels.node }}, no pod is probed and new gated pods cannot become Ready.

      - alert: NsprobePodsUnverified
        expr: max by (node) (nsprobe_unverified_pods) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Nothing is checking some pods.
          description: Node {{ $labels.node }} has {{ $value }} of them. Their conditions and Events say why.

      - alert: NsprobeControllerFailing
        expr: |
          max(up{job="nsprobe-controller"}) == 0
          or max(nsprobe_controller_watching) == 0
          or sum(rate(nsprobe_controller_writes_total{result="error"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: nsprobe's controller is down, or cannot watch or write.
          description: The pods of a node that loses its agent would keep their state, and no Event would say so.

      - alert: NsprobeControllerHoldingBack
        expr: max(nsprobe_controller_outage) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: So many nodes lack an nsprobe agent that the controller takes no pod out of service.
          description: Pods that break on those nodes keep their traffic.

      # With no pod at all there is no target, so a webhook that was there in the last hour counts too.
      - alert: NsprobeWebhookDown
        expr: |
          max(up{job="nsprobe-webhook"}) == 0
          or (max(max_over_time(up{job="nsprobe-webhook"}[1h])) unless max(up{job="nsprobe-webhook"}))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica of nsprobe's webhook answers.
          description: New pods miss their takeover, or are refused under failurePolicy Fail.

      # Only the API server sees a call that a firewall or a wrong certificate has stopped. Its counters first appear at 1.
      - record: nsprobe:webhook_failed_calls:sum
        expr: |
          sum(
            apiserver_admission_webhook_fail_open_count{name=~".+[.]takeover[.]nsprobe[.]io"}
            or apiserver_admission_webhook_rejection_count{name=~".+[.]takeover[.]nsprobe[.]io", error_type="calling_webhook_error"}
          )
          or 0 * sum(up{job="nsprobe-webhook"})

      - alert: NsprobeWebhookCallsFailing
        expr: |
          nsprobe:webhook_failed_calls:sum > min_over_time(nsprobe:webhook_failed_calls:sum[15m])
          or sum(increase(nsprobe_webhook_requests_total{result="error"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Calls to nsprobe's webhook have failed in the last 15 minutes.
          description: Some new pods may have missed their takeover, or been refused.

      - alert: NsprobeWebhookCertificateExpiring
        expr: (min(nsprobe_webhook_certificate_expiry_timestamp_seconds) - time()) / 86400 < 14
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The certificate of nsprobe's webhook has not been renewed.
          description: It has {{ printf "%.0f" $value }} days left, after which no pod is taken over.

      - alert: NsprobeAgentUnreachable
        expr: max by (node) (up{job="nsprobe"}) == 0 or absent(up{job="nsprobe"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape an nsprobe agent.
          description: No metrics come from {{ or $labels.node "any node" }}, so the other nsprobe alerts cannot fire there.

      # A healthy watch makes contact at least every 90 s.
      - alert: NsprobeWatchStale
        expr: time() - max by (node) (nsprobe_watch_last_contact_timestamp_seconds) > 180
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An nsprobe agent has lost its watch on pods.
          description: The agent on {{ $labels.node }} does not see new pods, edits or container restarts.

      - alert: NsprobeWritesFailing
        expr: sum by (node) (rate(nsprobe_condition_writes_total{result="error"}[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: An nsprobe agent cannot write conditions.
          description: Verdicts on {{ $labels.node }} are not reaching their pods.

      - alert: NsprobeAgentErrors
        # A pod's author can cause `relay` errors at will. Their pod becomes Unverified, which has its own alert.
        expr: sum by (node, cause) (rate(nsprobe_agent_errors_total{cause!="relay"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An nsprobe agent keeps having errors of its own.
          description: The agent on {{ $labels.node }} has had {{ $labels.cause }} errors for 15 minutes.

      - alert: NsprobeAgentRestarted
        expr: sum by (node, cause) (increase(nsprobe_agent_restarts_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: An nsprobe agent ended abruptly, and was replaced.
          description: The agent on {{ $labels.node }} ended in the last 30 minutes. The cause was {{ $labels.cause }}.

      - alert: NsprobePodsSuspended
        expr: sum by (node, namespace) (nsprobe_suspended_pods) > 0
        labels:
          severity: warning
        annotations:
          summary: Some pods are not probed, because they were blamed for the end of an nsprobe agent.
          description: Namespace {{ $labels.namespace }} has {{ $value }} of them on {{ $labels.node }}.

      - alert: NsprobePodsRefused
        expr: sum by (node, namespace) (nsprobe_refused_pods) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Some pods are not probed, because an nsprobe agent has no memory for them.
          description: Namespace {{ $labels.namespace }} has {{ $value }} of them on {{ $labels.node }}.

      - alert: NsprobeProbesLate
        expr: histogram_quantile(0.99, sum by (node, le) (rate(nsprobe_schedule_lag_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An nsprobe agent sends its probes late.
          description: On {{ $labels.node }}, more than 1% of attempts start over half a second late.

      - alert: NsprobeInvalidProbes
        expr: sum by (namespace) (nsprobe_invalid_probes) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some nsprobe annotations are invalid.
          description: Namespace {{ $labels.namespace }} has {{ $value }} of them. Its pods' Events say what to fix.

      # A change of status also changes `reason` and so starts a new series, in which changes() would see nothing.
      - record: namespace_pod_probe:nsprobe_probe_status:max
        expr: max by (namespace, pod, probe) (nsprobe_probe_status)

      - alert: NsprobeProbeFlapping
        expr: |
          changes(namespace_pod_probe:nsprobe_probe_status:max[30m]) >= 6
          and namespace_pod_probe:nsprobe_probe_status:max
        labels:
          severity: warning
        annotations:
          summary: A probe keeps changing between True and False.
          description: Probe {{ $labels.probe }} of {{ $labels.namespace }}/{{ $labels.pod }} changed {{ $value }} times in 30 minutes.
