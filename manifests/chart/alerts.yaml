# A plain Prometheus rule file, which the chart wraps in a PrometheusRule.
groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(berth_policy_valid)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No berth replica is reporting.
          description: While berth is down, tenants' pods are refused and other pods go unchecked. Look at its Deployment.

      # The API server's own counters, since berth cannot count the calls that never reach it.
      - alert: BerthCallsFailingClosed
        expr: sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~".+\\.berth\\.dev", error_type="calling_webhook_error"}[5m])) > 0
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: The API server refuses requests because it cannot call berth.
          description: Calls to {{ $labels.name }} fail. Run `berth doctor`.

      - alert: BerthCallsFailingOpen
        expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+\\.berth\\.dev"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server admits requests unchecked because it cannot call berth.
          description: Calls to {{ $labels.name }} fail. Run `berth doctor`.

      - alert: BerthSlow
        expr: histogram_quantile(0.99, sum by (le, phase) (rate(berth_request_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: berth is slow to answer.
          description: One {{ $labels.phase }} call in 100 takes {{ $value | humanizeDuration }} or more, and the API server waits 3 s. Look for CPU starvation and slow live reads.

      - alert: BerthCacheStale
        expr: berth_cache_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: berth has lost its watch on the cluster.
          description: "{{ $labels.instance }} may admit unschedulable pods, and holds isolation on the last known state. berth_cache_age_seconds shows which resource is behind."

      - alert: BerthLiveReadsFailing
        expr: >-
          sum(rate(berth_live_reads_total{result="error"}[5m])) > 0
          or sum(rate(berth_cache_confirmations_total{result="error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: berth cannot read from the API server what its cache lacks.
          description: >-
            Pods in new namespaces, or bound to new nodes, may be refused, and pods that cannot run may be admitted.
            berth's log has the error.

      - alert: BerthAskingForRetries
        expr: sum(rate(berth_decisions_total{code="retry", outcome="denied", dry_run="false"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: berth refuses pods whose isolation it cannot check.
          description: Live reads of namespaces or nodes fail. Check berth's RBAC and its connection to the API server.

      - alert: BerthRefusingRequests
        # After a burst the API server keeps spare connections that it never uses, and those end as header-time.
        expr: sum by (reason) (rate(berth_refused_requests_total{reason!="header-time"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: berth turns requests away without deciding them.
          description: The reason is {{ $labels.reason }}. Either a limit is reached, or something other than the API server is calling.

      - alert: BerthDenyingPods
        expr: sum by (code) (increase(berth_decisions_total{outcome="denied", code!="retry", dry_run="false"}[20m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: berth has been denying pods for an hour.
          description: A controller is probably retrying a pod denied as {{ $labels.code }}. Look for FailedCreate events, or run `berth audit`.

      - alert: BerthPolicyInvalid
        expr: berth_policy_valid == 0 unless berth_policy_missing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: berth has refused its policy.
          description: "{{ $labels.instance }} keeps the last good policy, which a restart would lose. Its log names the line at fault."

      - alert: BerthPolicyMissing
        expr: berth_policy_missing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: berth's policy has been deleted.
          description: Running replicas keep the last one, and a new replica stays unready. Apply the chart again.

      # A new node may have its taint a few minutes before its label.
      - alert: BerthIsolationDrift
        expr: max by (code, group) (berth_drift{code=~"untainted-node|unlabelled-node|contested-node|misplaced-pod|unconfined-pod|outdated-pin|outdated-template|not-pinned|not-fenced"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Dedicated nodes are not as their group says.
          description: "{{ or $labels.group \"The cluster\" }} has {{ $value }} findings of {{ $labels.code }}. Run `berth audit`, and `berth repair`."

      - alert: BerthGroupNearlyFull
        expr: max by (group, resource) (berth_capacity_requested_ratio{nodes="dedicated"}) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A group's nodes are nearly full.
          description: "{{ or $labels.group \"A group\" }} has {{ $value | humanizePercentage }} of its {{ $labels.resource }} requested. Run `berth audit`."

      - alert: BerthNamespaceContested
        expr: max by (group) (berth_drift{code="contested-namespace"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Two groups claim one namespace.
          description: It belongs to {{ or $labels.group "one of them" }} for now. Run `berth audit`.

      - alert: BerthNodeRepairFailing
        expr: sum(rate(berth_node_repairs_total{result="error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: berth cannot patch a group's node.
          description: The node may lack its taint, or the record that keeps its group guarded. berth's log has the error, and `berth doctor` checks its RBAC.

      # berth cannot see every autoscaler's pools, hence the low severity.
      - alert: BerthGroupEmpty
        expr: max by (group) (berth_drift{code="empty-group"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A dedicated group has no nodes.
          description: The pods of {{ or $labels.group "that group" }} wait until it has one. Run `berth audit`.

      # Renewal is due with 30 days left, so at 21 it has been failing for over a week.
      - alert: BerthCertificateNotRenewed
        expr: min by (certificate) (berth_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A berth certificate is overdue for renewal.
          description: The {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}. Run `berth doctor`.

      - alert: BerthCertificateExpiring
        expr: min by (certificate) (berth_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A berth certificate is about to expire.
          description: The {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}, and tenants' pods will then be refused.
