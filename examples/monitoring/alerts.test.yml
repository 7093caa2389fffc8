# promtool test rules alerts.test.yml
# Time starts at 0. The store "ill" sets off each rule, and "well" none.
rule_files: [alerts.yml]
evaluation_interval: 30m
tests:
  - interval: 30m
    input_series:
      - {series: 'agentfootprint_unusual_growth_bytes_per_day{source="ill",place="writes"}', values: 5e6+0x100}
      - {series: 'agentfootprint_forecast_timestamp_seconds{source="ill"}', values: 864000+0x100}
      - {series: 'agentfootprint_forecast_timestamp_seconds{source="well"}', values: 8640000+0x100}
      - {series: 'agentfootprint_retained_bytes{source="ill"}', values: 4e9+0x100}
      - {series: 'agentfootprint_retained_bytes{source="well"}', values: 4e9+0x100}
      - {series: 'agentfootprint_breakdown_bytes{source="ill",tenant="acme",idle="over a year"}', values: 2e9+0x100}
      - {series: 'agentfootprint_breakdown_bytes{source="ill",tenant="acme",idle="30 to 365 days"}', values: 1e9+0x100}
      - {series: 'agentfootprint_breakdown_bytes{source="well",tenant="acme",idle="over a year"}', values: 1e9+0x100}
      - {series: 'agentfootprint_breakdown_bytes{source="well",tenant="(others)",idle="(others)"}', values: 3e9+0x100}
      - {series: 'agentfootprint_complete{source="ill"}', values: 0+0x100}
      - {series: 'agentfootprint_complete{source="well"}', values: 1+0x100}
      - {series: 'agentfootprint_scan_timestamp_seconds{source="ill"}', values: 0+0x100}
      - {series: 'agentfootprint_scan_timestamp_seconds{source="well"}', values: 0+1800x100}
    alert_rule_test:
      - alertname: AgentStoreGrowsUnusually
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, source: ill, place: writes}
            exp_annotations: {summary: writes in ill grows by 5MB a day more than usual.}
      - alertname: AgentStoreNearsItsLimit
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, source: ill}
            exp_annotations: {summary: "ill is within 14 days of its limit, or past it."}
      - alertname: AgentStoreHeldByOneTenant
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, source: ill, tenant: acme}
            exp_annotations: {summary: acme holds 75% of ill.}
      - alertname: AgentStoreMostlyIdle
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, source: ill}
            exp_annotations: {summary: 75% of ill is sessions that have been idle for 30 days.}
      - alertname: AgentStoreScanIncomplete
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: Part of ill could not be measured.}
      - {alertname: AgentStoreScanIsStale, eval_time: 47h}
      - alertname: AgentStoreScanIsStale
        eval_time: 49h
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: ill has not been scanned for two days.}
      - {alertname: AgentStoreIsNotWatched, eval_time: 49h}
      - alertname: AgentStoreIsNotWatched
        eval_time: 53h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Prometheus has no gauges from any scan.}
