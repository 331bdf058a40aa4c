# docs/runbook.md says what to do about each alert.
groups:
  - name: weir-admin
    rules:
      - alert: WeirN8nProcessSilent
        expr: max by (job, n8n_instance, role) (weir_n8n_process_conditions{condition="silent"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.role }} process of n8n {{ $labels.n8n_instance }} sends no heartbeats.

      - alert: WeirZonesDiffer
        expr: max by (job) (weir_replica_zones) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replicas differ in their time zone.

      - alert: WeirAlertsWaiting
        expr: max by (job) (weir_alerts_oldest_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The receiver does not take quota alerts.
