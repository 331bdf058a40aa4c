# For `promtool test rules`.
rule_files: [admin.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'weir_n8n_process_conditions{job="weir", n8n_instance="default", role="main", condition="silent"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: WeirN8nProcessSilent, eval_time: 13m}
      - alertname: WeirN8nProcessSilent
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: weir, n8n_instance: default, role: main, severity: critical}
            exp_annotations: {summary: A main process of n8n default sends no heartbeats.}

  - interval: 1m
    input_series:
      - {series: 'weir_replica_zones{job="weir"}', values: 1x10 2x20}
    alert_rule_test:
      - {alertname: WeirZonesDiffer, eval_time: 13m}
      - alertname: WeirZonesDiffer
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: weir, severity: warning}
            exp_annotations: {summary: Replicas differ in their time zone.}

  - interval: 1m
    input_series:
      - {series: 'weir_alerts_oldest_seconds{job="weir"}', values: 0x10 400x20}
    alert_rule_test:
      - {alertname: WeirAlertsWaiting, eval_time: 13m}
      - alertname: WeirAlertsWaiting
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: weir, severity: warning}
            exp_annotations: {summary: The receiver does not take quota alerts.}
