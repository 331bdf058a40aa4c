# docs/runbook.md says what to do about each alert.
groups:
  - name: weir-actions
    rules:
      - alert: WeirCanaryFailing
        expr: max by (job) (weir_canary_passed) == 0
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: Events are not getting through n8n and back.

      - alert: WeirActionsUnknown
        expr: max by (job) (weir_reconciliation_age_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: Nobody knows whether some side effects happened.

      - alert: WeirActionReviewOverdue
        expr: max by (job) (weir_escalated_actions) > 0
        labels: {severity: warning}
        annotations:
          summary: Actions in the review queue are overdue.

      - alert: WeirReconcilerFailing
        expr: sum by (job) (increase(weir_reconciliations_total{outcome="error"}[10m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: A reconciler gives no answer that can be used.

      - alert: WeirProviderRefusesCredentials
        expr: sum by (job) (rate(weir_action_reports_total{failure="auth"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Actions keep failing on their credentials.

      - alert: WeirProviderBreakerOpen
        expr: max by (job, provider) (weir_provider_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The provider {{ $labels.provider }} is failing, and its work waits.

      - alert: WeirProviderThrottling
        expr: >-
          sum by (job, provider) (rate(weir_provider_responses_total{status="429"}[5m]))
          > 0.05 * sum by (job, provider) (rate(weir_provider_responses_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The provider {{ $labels.provider }} answers over 5% of calls with 429.

      - alert: WeirProviderBudgetsFailingOpen
        expr: sum by (job) (rate(weir_provider_takes_total{reason="fail_open"}[2m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Calls to providers are being allowed unchecked.
