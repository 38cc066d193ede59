groups:
  - name: gale-cluster
    rules:
      - alert: GaleDaemonDown
        expr: up{job="gale"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer. Run storm doctor there."}
      - alert: GaleDaemonCutOff
        expr: gale_daemon_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.daemon }} at {{ $labels.instance }} cannot reach ZooKeeper or nimbus. Its /health says why."}
      - alert: GaleNoLeader
        expr: max(gale_nimbus_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No nimbus leads, so lost workers are not reassigned."}
      - alert: GaleCertificateExpiring
        expr: gale_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations: {summary: "The certificate of {{ $labels.instance }} expires within 30 days. Renew it with storm certs node."}
  # These two fire for what storm describe and the UI show first. They leave out what a rule of its own already tells of.
  - name: gale-problems
    rules:
      - alert: GaleProblem
        expr: max by (topology, component, kind) (gale_problems{severity="critical",kind!="stuck"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ or $labels.topology "The cluster" }} has the problem {{ $labels.kind }}. storm describe and the UI say more.'}
      - alert: GaleWarning
        expr: >-
          max by (topology, component, kind) (gale_problems{severity="warning"}) > 0
          unless on (topology, kind) (
            label_replace(ALERTS{alertname="GaleShortOfSlots"}, "kind", "unscheduled", "", "")
            or label_replace(ALERTS{alertname="GaleTaskPanicking"}, "kind", "crashing", "", "")
            or label_replace(ALERTS{alertname="GaleTuplesFailing"}, "kind", "tuples_failing", "", ""))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: '{{ or $labels.topology "The cluster" }} has the warning {{ $labels.kind }}. storm describe and the UI say more.'}
  - name: gale-state-and-time
    rules:
      - alert: GaleWatermarkFallingBehind
        expr: >-
          gale_watermark_lag_seconds > 900 and deriv(gale_watermark_lag_seconds[10m]) > 0.1
          and on (topology) gale_topology_active == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Event time in {{ $labels.component }} of {{ $labels.topology }} keeps falling behind. storm describe names what holds it."}
      - alert: GaleFileBacklogGrowing
        expr: gale_source_backlog_bytes > 1e8 and deriv(gale_source_backlog_bytes[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.component }} of {{ $labels.topology }} is falling behind its files."}
      - alert: GaleCheckpointsSlow
        expr: min_over_time(gale_checkpoint_duration_seconds[10m]) > 10 and changes(gale_checkpoint_number[10m]) > 1
        labels: {severity: warning}
        annotations: {summary: "Each checkpoint of {{ $labels.topology }} takes over 10 s, and its sinks deliver that late."}
  - name: gale-topologies
    rules:
      - alert: GaleShortOfSlots
        expr: gale_topology_workers < gale_topology_workers_wanted
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }} has fewer workers than it asks for."}
      - alert: GaleWorkerDown
        expr: gale_worker_up == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "A worker of {{ $labels.topology }} does not answer. See storm logs."}
      - alert: GaleWorkerRestarting
        expr: sum by (topology) (increase(gale_worker_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations: {summary: "Workers of {{ $labels.topology }} keep dying. See storm get-errors."}
      - alert: GaleTaskPanicking
        expr: sum by (topology, component) (increase(gale_task_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.component }} of {{ $labels.topology }} keeps being rebuilt. See storm get-errors."}
      - alert: GaleTaskStuck
        expr: max by (topology, component) (gale_task_stuck_seconds) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.component }} of {{ $labels.topology }} is stuck in one call. storm get-errors has its stack."}
      - alert: GaleTuplesFailing
        expr: sum by (topology) (rate(gale_spout_failed_total[5m])) > 0.01 * sum by (topology) (rate(gale_spout_acked_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of the trees of {{ $labels.topology }} fail. storm describe gives the causes."}
      - alert: GaleBoltSaturated
        expr: max by (topology, component) (rate(gale_task_busy_seconds_total[5m]) and gale_bolt_queued_tuples) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.component }} is the bottleneck of {{ $labels.topology }}."}
      - alert: GaleKafkaLagGrowing
        expr: sum by (topology, component) (gale_kafka_lag) > 10000 and sum by (topology, component) (deriv(gale_kafka_lag[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }} is falling behind Kafka."}
