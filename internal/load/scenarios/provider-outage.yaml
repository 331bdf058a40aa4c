name: provider-outage
description: The provider answers 503 for 15 seconds. Its breaker must spare it, and nothing may be lost or done twice.
tenants:
  - name: shop
    count: 2
    rate: 5
    duration: 30s
    repeats: 0.1
provider:
  latency: 100ms
  requests: 100
  per: 10s
  drops: 0.02
  outages:
    - start: 5s
      duration: 15s
pacedBy: dispatcher
settle: 5m
assert:
  - uniqueEventsAccepted == uniqueEventsSent
  - actionsCompleted == uniqueEventsSent
  - sideEffects == uniqueEventsSent
  - duplicateSideEffects == 0
  - unknownOutcomes == 0
  - providerViolations == 0
  - providerErrors > 0
  - providerErrors <= 40 # of the 150 events that come in during the outage
