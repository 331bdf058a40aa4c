# For `promtool test rules`. Each case looks once while its alert must be quiet, and once when it must fire.
rule_files: [quotas.rules.yml]
tests:
  - name: one replica is enough
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="a"}', values: 0x30}
      - {series: 'up{job="weir", instance="b"}', values: 1x10 0x20}
      - {series: 'up{job="other"}', values: 1x30}
    alert_rule_test:
      - {alertname: WeirDown, eval_time: 10m}
      - alertname: WeirDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica answers, so runs go unchecked."}

  - name: a restart is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="a"}', values: 0x30}
      - {series: 'up{job="weir", instance="b"}', values: 1x10 0x20}
      - {series: 'up{job="other"}', values: 1x30}
    alert_rule_test:
      - {alertname: WeirReplicaDown, eval_time: 4m}
      - alertname: WeirReplicaDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: a}
            exp_annotations: {summary: "a does not answer."}

  - name: one replica loses a store
    interval: 1m
    input_series:
      - {series: 'weir_store_up{job="weir", instance="a", store="redis"}', values: 1x5 0x5}
      - {series: 'weir_store_up{job="weir", instance="b", store="redis"}', values: 1x11}
      - {series: 'weir_store_up{job="weir", instance="a", store="postgres"}', values: 1x11}
    alert_rule_test:
      - {alertname: WeirStoreDown, eval_time: 6m}
      - alertname: WeirStoreDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, store: redis}
            exp_annotations: {summary: "A replica cannot reach redis."}

  - name: exempt runs do not hide those that fail open
    interval: 1m
    input_series:
      - {series: 'weir_decisions_total{job="weir", reason="ok"}', values: 0+900x20}
      - {series: 'weir_decisions_total{job="weir", reason="exempt"}', values: 0+90000x20}
      - {series: 'weir_decisions_total{job="weir", reason="fail_open"}', values: 0+1x10 110+100x9}
    alert_rule_test:
      - {alertname: WeirFailingOpen, eval_time: 10m}
      - alertname: WeirFailingOpen
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir}
            exp_annotations: {summary: "10% of runs are allowed unchecked."}

  - name: flushes stop
    interval: 1m
    input_series:
      - {series: 'weir_flush_lag_seconds{job="weir", instance="a"}', values: 4 60 120 180}
    alert_rule_test:
      - {alertname: WeirFlushLagging, eval_time: 2m}
      - alertname: WeirFlushLagging
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: a}
            exp_annotations: {summary: "a has finished no flush for 3m 0s."}

  - name: decisions slow down
    interval: 1m
    input_series:
      - {series: 'weir_decision_seconds_bucket{job="weir", le="0.1"}', values: 0+100x20 2090+90x20}
      - {series: 'weir_decision_seconds_bucket{job="weir", le="0.25"}', values: 0+100x41}
      - {series: 'weir_decision_seconds_bucket{job="weir", le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: WeirSlowDecisions, eval_time: 20m}
      - alertname: WeirSlowDecisions
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Over 1% of decisions take more than 100 ms."}

  - name: one rehydration is not eviction
    interval: 1m
    input_series:
      - {series: 'weir_reloads_total{job="weir"}', values: 0 100000x39 100000+600x40}
    alert_rule_test:
      - {alertname: WeirRecordsKeepReloading, eval_time: 35m}
      - alertname: WeirRecordsKeepReloading
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "Redis keeps losing records, so limits may be passed."}

  - name: monitor mode is left on
    interval: 1m
    input_series:
      - {series: 'weir_enforcement_mode{job="weir", mode="enforce"}', values: 1x70 0x70}
      - {series: 'weir_enforcement_mode{job="weir", mode="monitor"}', values: 0x70 1x70}
    alert_rule_test:
      - {alertname: WeirNotEnforcing, eval_time: 100m}
      - alertname: WeirNotEnforcing
        eval_time: 135m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, mode: monitor}
            exp_annotations: {summary: "Limits are not enforced, because the mode is monitor."}

  - name: a hook has an old token
    interval: 1m
    input_series:
      - {series: 'weir_refused_tokens_total{job="weir", routes="other"}', values: 0+5x30}
      - {series: 'weir_refused_tokens_total{job="weir", routes="hook"}', values: 0x10 1+1x19}
    alert_rule_test:
      - {alertname: WeirHookTokenRefused, eval_time: 10m}
      - alertname: WeirHookTokenRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir}
            exp_annotations: {summary: "A hook's token is refused, so its runs go unchecked."}
