name: burst
description: Three shops each send more at once than the provider takes, and send a fifth of it twice.
tenants:
  - name: shop
    count: 3
    burst: 250
    repeats: 0.2
    payloadBytes: 2048
provider:
  latency: 100ms
  requests: 100
  per: 10s
  drops: 0.02 # taken, and never answered
pacedBy: dispatcher
settle: 5m
assert:
  - uniqueEventsAccepted == uniqueEventsSent
  - actionsCompleted == uniqueEventsSent
  - sideEffects == uniqueEventsSent
  - duplicateSideEffects == 0
  - unknownOutcomes == 0
  - providerViolations == 0
  - ackP99 <= 3s # Slack's deadline, the shortest
