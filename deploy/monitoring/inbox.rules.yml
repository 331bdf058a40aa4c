# docs/runbook.md says what to do about each alert.
groups:
  - name: weir-inbox
    rules:
      - alert: WeirEventsWaiting
        expr: >-
          max by (job, class) (
            weir_oldest_waiting_event_seconds{class="live"} > 60
            or weir_oldest_waiting_event_seconds{class="event"} > 900
            or weir_oldest_waiting_event_seconds > 21600)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Events of the class {{ $labels.class }} are not being delivered in time.

      - alert: WeirReviewOverdue
        expr: max by (job) (weir_escalated_events) > 0
        labels: {severity: warning}
        annotations:
          summary: Events in the review queue are overdue.

      - alert: WeirTargetUnwell
        expr: max by (job) (weir_waiting_events{waiting_for=~"breaker|repair"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A target is failing or refuses deliveries.

      - alert: WeirIngressUnavailable
        expr: sum by (job) (rate(weir_ingress_requests_total{result="unavailable"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Senders of webhooks are being answered 503.
