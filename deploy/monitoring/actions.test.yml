# For `promtool test rules`. Each alert is looked at once while it must be quiet, and once when it must fire.
rule_files: [actions.rules.yml]
tests:
  - name: trouble starts after ten minutes
    interval: 1m
    input_series:
      - {series: 'weir_canary_passed{job="weir"}', values: 1x10 0x20}
      - {series: 'weir_reconciliation_age_seconds{job="weir"}', values: 0x10 60+60x20}
      - {series: 'weir_escalated_actions{job="weir"}', values: 0x10 1x20}
      - {series: 'weir_reconciliations_total{job="weir", outcome="found"}', values: 0+9x30}
      - {series: 'weir_reconciliations_total{job="weir", outcome="error"}', values: 0x10 1+1x20}
      - {series: 'weir_action_reports_total{job="weir", outcome="failed", failure="transient"}', values: 0+9x30}
      - {series: 'weir_action_reports_total{job="weir", outcome="failed", failure="auth"}', values: 0x10 1+1x20}
      - {series: 'weir_provider_breaker_open{job="weir", provider="shop"}', values: 0x10 1x20}
      - {series: 'weir_provider_responses_total{job="weir", provider="shop", status="200"}', values: 0+100x30}
      - {series: 'weir_provider_responses_total{job="weir", provider="shop", status="429"}', values: 0+1x10 60+50x20}
      - {series: 'weir_provider_takes_total{job="weir", provider="shop", reason="ok"}', values: 0+9x30}
      - {series: 'weir_provider_takes_total{job="weir", provider="shop", reason="fail_open"}', values: 0x10 1+1x20}
    alert_rule_test:
      - {alertname: WeirCanaryFailing, eval_time: 15m}
      - alertname: WeirCanaryFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir}
            exp_annotations: {summary: "Events are not getting through n8n and back."}
      - {alertname: WeirActionsUnknown, eval_time: 24m}
      - alertname: WeirActionsUnknown
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Nobody knows whether some side effects happened."}
      - {alertname: WeirActionReviewOverdue, eval_time: 10m}
      - alertname: WeirActionReviewOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Actions in the review queue are overdue."}
      - {alertname: WeirReconcilerFailing, eval_time: 11m}
      - alertname: WeirReconcilerFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "A reconciler gives no answer that can be used."}
      - {alertname: WeirProviderRefusesCredentials, eval_time: 19m}
      - alertname: WeirProviderRefusesCredentials
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Actions keep failing on their credentials."}
      - {alertname: WeirProviderBreakerOpen, eval_time: 14m}
      - alertname: WeirProviderBreakerOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, provider: shop}
            exp_annotations: {summary: "The provider shop is failing, and its work waits."}
      - {alertname: WeirProviderThrottling, eval_time: 19m}
      - alertname: WeirProviderThrottling
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, provider: shop}
            exp_annotations: {summary: "The provider shop answers over 5% of calls with 429."}
      - {alertname: WeirProviderBudgetsFailingOpen, eval_time: 11m}
      - alertname: WeirProviderBudgetsFailingOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Calls to providers are being allowed unchecked."}
