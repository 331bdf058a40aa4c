# docs/runbook.md says what to do about each alert.
groups:
  - name: weir-quotas
    rules:
      - alert: WeirDown
        expr: absent(up{job=~".*weir.*"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers, so runs go unchecked.

      - alert: WeirReplicaDown
        expr: up{job=~".*weir.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: WeirStoreDown
        expr: min by (job, store) (weir_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach {{ $labels.store }}.

      - alert: WeirFailingOpen
        expr: >-
          sum by (job) (rate(weir_decisions_total{reason="fail_open"}[2m]))
          / sum by (job) (rate(weir_decisions_total{reason!~"exempt|no_project|disabled"}[2m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs are allowed unchecked."

      - alert: WeirFlushLagging
        expr: weir_flush_lag_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has finished no flush for {{ $value | humanizeDuration }}."

      - alert: WeirSlowDecisions
        expr: histogram_quantile(0.99, sum by (job, le) (rate(weir_decision_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of decisions take more than 100 ms.

      - alert: WeirRecordsKeepReloading
        expr: sum by (job) (rate(weir_reloads_total[5m])) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Redis keeps losing records, so limits may be passed.

      - alert: WeirNotEnforcing
        expr: max by (job, mode) (weir_enforcement_mode{mode!="enforce"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Limits are not enforced, because the mode is {{ $labels.mode }}.

      - alert: WeirHookTokenRefused
        expr: sum by (job) (rate(weir_refused_tokens_total{routes="hook"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A hook's token is refused, so its runs go unchecked.
