# For `promtool test rules`. The clock starts at 0, so an expiry timestamp is also the time left.
rule_files: [../chart/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy berth raises nothing, whatever dry runs and other webhooks do
    interval: 1m
    input_series:
      - {series: berth_policy_valid, values: 1+0x90}
      - {series: berth_policy_missing, values: 0+0x90}
      - {series: 'berth_drift{code="untainted-node",group="team-a"}', values: 0+0x90}
      - {series: berth_cache_stale, values: 0+0x90}
      - {series: 'berth_capacity_requested_ratio{nodes="dedicated",resource="cpu"}', values: 0.8+0x90}
      - {series: 'berth_capacity_requested_ratio{nodes="shared",resource="cpu"}', values: 1+0x90}
      - {series: 'berth_drift{code="empty-group"}', values: 0+0x90}
      - {series: 'berth_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 2592000+0x90}
      - {series: 'berth_live_reads_total{result="ok"}', values: 0+1x90}
      - {series: 'berth_decisions_total{outcome="denied",code="retry",dry_run="true"}', values: 0+1x90}
      - {series: 'berth_decisions_total{outcome="would-deny",code="taint",dry_run="false"}', values: 0+1x90}
      - {series: 'berth_request_duration_seconds_bucket{phase="mutate",le="0.01"}', values: 0+60x90}
      - {series: 'berth_request_duration_seconds_bucket{phase="mutate",le="+Inf"}', values: 0+60x90}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+1x90}
      - {series: 'apiserver_admission_webhook_rejection_count{name="tenant-pods.berth.dev",error_type="no_error"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}

  - name: no metrics at all mean that berth is down
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="BerthDown"}', value: 1}]

  - name: a deleted policy is not called a bad one
    interval: 1m
    input_series:
      - {series: berth_policy_valid, values: 0+0x20}
      - {series: berth_policy_missing, values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="BerthPolicyMissing"}', value: 1}]

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - {series: berth_policy_valid, values: 0+0x90}
      - {series: 'berth_drift{code="untainted-node",group="team-a"}', values: 1+0x90}
      - {series: 'berth_drift{code="contested-namespace",group="team-a"}', values: 1+0x90}
      - {series: 'berth_node_repairs_total{result="error"}', values: 0+1x90}
      - {series: berth_cache_stale, values: 1+0x90}
      - {series: 'berth_capacity_requested_ratio{nodes="dedicated",resource="cpu"}', values: 0.95+0x90}
      - {series: 'berth_drift{code="empty-group"}', values: 1+0x90}
      - {series: 'berth_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 86400+0x90}
      - {series: 'berth_live_reads_total{result="error"}', values: 0+1x90}
      - {series: 'berth_refused_requests_total{reason="body-size"}', values: 0+1x90}
      - {series: 'berth_decisions_total{outcome="denied",code="retry",dry_run="false"}', values: 0+1x90}
      - {series: 'berth_decisions_total{outcome="denied",code="taint",dry_run="false"}', values: 0+1x90}
      - {series: 'berth_request_duration_seconds_bucket{phase="mutate",le="0.5"}', values: 0+30x90}
      - {series: 'berth_request_duration_seconds_bucket{phase="mutate",le="1"}', values: 0+60x90}
      - {series: 'berth_request_duration_seconds_bucket{phase="mutate",le="+Inf"}', values: 0+60x90}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="ordinary-pods.berth.dev"}', values: 0+1x90}
      - {series: 'apiserver_admission_webhook_rejection_count{name="tenant-pods.berth.dev",error_type="calling_webhook_error"}', values: 0+1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="BerthCallsFailingClosed"}', value: 1}
          - {labels: '{alertname="BerthCallsFailingOpen"}', value: 1}
          - {labels: '{alertname="BerthSlow"}', value: 1}
          - {labels: '{alertname="BerthCacheStale"}', value: 1}
          - {labels: '{alertname="BerthLiveReadsFailing"}', value: 1}
          - {labels: '{alertname="BerthAskingForRetries"}', value: 1}
          - {labels: '{alertname="BerthRefusingRequests"}', value: 1}
          - {labels: '{alertname="BerthDenyingPods"}', value: 1}
          - {labels: '{alertname="BerthPolicyInvalid"}', value: 1}
          - {labels: '{alertname="BerthGroupEmpty"}', value: 1}
          - {labels: '{alertname="BerthGroupNearlyFull"}', value: 1}
          - {labels: '{alertname="BerthIsolationDrift"}', value: 1}
          - {labels: '{alertname="BerthNamespaceContested"}', value: 1}
          - {labels: '{alertname="BerthNodeRepairFailing"}', value: 1}
          - {labels: '{alertname="BerthCertificateNotRenewed"}', value: 1}
          - {labels: '{alertname="BerthCertificateExpiring"}', value: 1}
