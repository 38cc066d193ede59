# For promtool test rules. Each alert fires for the series named bad, and not for those named good.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="gale",instance="bad"}', values: 0x30}
      - {series: 'up{job="gale",instance="good"}', values: 1x30}
      - {series: 'gale_daemon_healthy{instance="bad"}', values: 0x30}
      - {series: 'gale_daemon_healthy{instance="good"}', values: 1x30}
      - {series: 'gale_nimbus_leader{instance="bad"}', values: 0x30}
      - {series: 'gale_certificate_expiry_timestamp_seconds{instance="bad"}', values: 86400x30}
      - {series: 'gale_certificate_expiry_timestamp_seconds{instance="good"}', values: 86400000x30}
      - {series: 'gale_topology_workers{topology="bad"}', values: 1x30}
      - {series: 'gale_topology_workers_wanted{topology="bad"}', values: 2x30}
      - {series: 'gale_topology_workers{topology="good"}', values: 2x30}
      - {series: 'gale_topology_workers_wanted{topology="good"}', values: 2x30}
      - {series: 'gale_worker_up{topology="bad"}', values: 0x30}
      - {series: 'gale_worker_up{topology="good"}', values: 1x30}
      - {series: 'gale_worker_restarts_total{topology="bad"}', values: 0+1x30}
      - {series: 'gale_worker_restarts_total{topology="good"}', values: 9x30}
      - {series: 'gale_task_restarts_total{topology="bad"}', values: 0+1x30}
      - {series: 'gale_task_restarts_total{topology="good"}', values: 9x30}
      - {series: 'gale_task_stuck_seconds{topology="bad"}', values: 30+60x30}
      - {series: 'gale_task_stuck_seconds{topology="good"}', values: 0x30}
      - {series: 'gale_spout_failed_total{topology="bad"}', values: 0+50x30}
      - {series: 'gale_spout_acked_total{topology="bad"}', values: 0+1000x30}
      - {series: 'gale_spout_failed_total{topology="good"}', values: 0+5x30}
      - {series: 'gale_spout_acked_total{topology="good"}', values: 0+1000x30}
      - {series: 'gale_task_busy_seconds_total{topology="bad"}', values: 0+59x30}
      - {series: 'gale_bolt_queued_tuples{topology="bad"}', values: 100x30}
      - {series: 'gale_task_busy_seconds_total{topology="good",component="spout"}', values: 0+59x30}
      - {series: 'gale_kafka_lag{topology="bad"}', values: 20000+100x30}
      - {series: 'gale_kafka_lag{topology="good"}', values: 90000-100x30}
      - {series: 'gale_problems{topology="bad",kind="worker_dying",severity="critical"}', values: 1x30}
      - {series: 'gale_problems{topology="bad",kind="crashing",severity="warning"}', values: 1x30}
      - {series: 'gale_problems{topology="seldom",kind="crashing",severity="warning"}', values: 1x30}
      - {series: 'gale_problems{kind="supervisor_stopped",severity="warning"}', values: 1x30}
      - {series: 'gale_problems{topology="good",kind="not_reporting",severity="critical"}', values: 0x9 1 1 0x18}
      - {series: 'gale_problems{topology="good",kind="not_running",severity="warning"}', values: 0x9 1x5 0x14}
      - {series: 'gale_topology_active{topology="bad"}', values: 1x30}
      - {series: 'gale_topology_active{topology="good"}', values: 1x30}
      - {series: 'gale_watermark_lag_seconds{topology="bad"}', values: 1000+60x30}
      - {series: 'gale_watermark_lag_seconds{topology="good",component="catching up"}', values: 90000-600x30}
      - {series: 'gale_watermark_lag_seconds{topology="good",component="an hour out of order"}', values: 3600x30}
      - {series: 'gale_source_backlog_bytes{topology="bad"}', values: 200000000+1000x30}
      - {series: 'gale_source_backlog_bytes{topology="good"}', values: 900000000-1000x30}
      - {series: 'gale_checkpoint_duration_seconds{topology="bad"}', values: 15x30}
      - {series: 'gale_checkpoint_number{topology="bad"}', values: 1+3x30}
      - {series: 'gale_checkpoint_duration_seconds{topology="good"}', values: 15x30}
      - {series: 'gale_checkpoint_number{topology="good"}', values: 1x30}
    alert_rule_test:
      - alertname: GaleProblem
        eval_time: 11m
        exp_alerts:
          - exp_labels: {topology: bad, kind: worker_dying, severity: critical}
            exp_annotations: {summary: bad has the problem worker_dying. storm describe and the UI say more.}
      - alertname: GaleWarning
        eval_time: 15m
        exp_alerts:
          - exp_labels: {kind: supervisor_stopped, severity: warning}
            exp_annotations: {summary: The cluster has the warning supervisor_stopped. storm describe and the UI say more.}
          - exp_labels: {topology: seldom, kind: crashing, severity: warning}
            exp_annotations: {summary: seldom has the warning crashing. storm describe and the UI say more.}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples: [{value: 18}]
      - expr: ALERTS{topology="good"} or ALERTS{instance="good"}
        eval_time: 29m
        exp_samples: []
