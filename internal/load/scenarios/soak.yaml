name: soak
description: An hour of mixed work, with a provider that now and then fails or drops its answer. Shorten it with --duration.
tenants:
  - name: calls
    count: 2
    class: live
    rate: 1
    duration: 1h
  - name: orders
    count: 3
    rate: 2
    duration: 1h
    repeats: 0.05
    payloadBytes: 4096
  - name: sync
    class: bulk
    rate: 4
    duration: 1h
    payloadBytes: 16384
    maxActive: 4
provider:
  latency: 200ms
  requests: 100
  per: 10s
  errors: 0.01
  drops: 0.005
pacedBy: workflow
settle: 5m
assert:
  - uniqueEventsAccepted == uniqueEventsSent
  - actionsCompleted == uniqueEventsSent
  - sideEffects == uniqueEventsSent
  - duplicateSideEffects == 0
  - unknownOutcomes == 0
  - providerViolations == 0
  - ackP99 <= 3s
  - calls.endToEndP95 <= 5s
