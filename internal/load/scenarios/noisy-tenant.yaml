name: noisy-tenant
description: One tenant's import must not hold up the events of four others, even in the same class.
tenants:
  - name: noisy
    start: 2s
    burst: 2000
  - name: quiet
    count: 4
    rate: 1
    duration: 20s
    repeats: 0.1
provider:
  latency: 300ms
  requests: 1000
  per: 10s
pacedBy: dispatcher
settle: 15m
assert:
  - uniqueEventsAccepted == uniqueEventsSent
  - actionsCompleted == uniqueEventsSent
  - sideEffects == uniqueEventsSent
  - duplicateSideEffects == 0
  - unknownOutcomes == 0
  - providerViolations == 0
  - quiet.endToEndP95 <= 5s
  - quiet.endToEndMax < noisy.endToEndP50
