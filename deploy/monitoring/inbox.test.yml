# For `promtool test rules`. Each alert is looked at once while it must be quiet, and once when it must fire.
rule_files: [inbox.rules.yml]
tests:
  - name: trouble starts after ten minutes
    interval: 1m
    input_series:
      - {series: 'weir_oldest_waiting_event_seconds{job="weir", class="live"}', values: 0x10 120x20}
      - {series: 'weir_oldest_waiting_event_seconds{job="weir", class="bulk"}', values: 3600x30}
      - {series: 'weir_escalated_events{job="weir"}', values: 0x10 1x20}
      - {series: 'weir_waiting_events{job="weir", waiting_for="turn"}', values: 9x30}
      - {series: 'weir_waiting_events{job="weir", waiting_for="breaker"}', values: 0x10 9x20}
      - {series: 'weir_ingress_requests_total{job="weir", result="duplicate"}', values: 0+9x30}
      - {series: 'weir_ingress_requests_total{job="weir", result="unavailable"}', values: 0x10 1+1x20}
    alert_rule_test:
      - {alertname: WeirEventsWaiting, eval_time: 10m}
      - {alertname: WeirReviewOverdue, eval_time: 10m}
      - {alertname: WeirTargetUnwell, eval_time: 14m}
      - {alertname: WeirIngressUnavailable, eval_time: 14m}
      - alertname: WeirEventsWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, class: live}
            exp_annotations: {summary: Events of the class live are not being delivered in time.}
      - alertname: WeirReviewOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: Events in the review queue are overdue.}
      - alertname: WeirTargetUnwell
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: A target is failing or refuses deliveries.}
      - alertname: WeirIngressUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir}
            exp_annotations: {summary: Senders of webhooks are being answered 503.}
