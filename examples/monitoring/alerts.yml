# Alert rules for the gauges of `agentfootprint report SCANS --prometheus FILE`, written daily.
# Add this file to rule_files in prometheus.yml. docs/tasks/watching.md describes the gauges.
groups:
  - name: agentfootprint
    rules:
      - alert: AgentStoreGrowsUnusually
        expr: agentfootprint_unusual_growth_bytes_per_day > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.place }} in {{ $labels.source }} grows by {{ $value | humanize }}B a day more than usual."

      # It needs --forecast SIZE, and goes on firing once that size is reached.
      - alert: AgentStoreNearsItsLimit
        expr: agentfootprint_forecast_timestamp_seconds - time() < 14 * 86400
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.source }} is within 14 days of its limit, or past it."

      # It needs scan --by tenant. Names in brackets, such as (others), are not tenants.
      - alert: AgentStoreHeldByOneTenant
        expr: |
          sum by (instance, source, tenant) (agentfootprint_breakdown_bytes{tenant=~"[^(].*"})
            / on (instance, source) group_left () (agentfootprint_retained_bytes > 1e9)
          > 0.5
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.tenant }} holds {{ $value | humanizePercentage }} of {{ $labels.source }}."

      # It needs scan --by idle.
      - alert: AgentStoreMostlyIdle
        expr: |
          sum by (instance, source) (agentfootprint_breakdown_bytes{idle=~"30 to 365 days|over a year"})
            / on (instance, source) (agentfootprint_retained_bytes > 1e9)
          > 0.5
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.source }} is sessions that have been idle for 30 days."

      - alert: AgentStoreScanIncomplete
        expr: agentfootprint_complete == 0
        labels:
          severity: warning
        annotations:
          summary: "Part of {{ $labels.source }} could not be measured."

      # The gauges' file stays when the job that writes it stops, and the rules above see no change.
      - alert: AgentStoreScanIsStale
        expr: time() - agentfootprint_scan_timestamp_seconds > 2 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.source }} has not been scanned for two days."

      - alert: AgentStoreIsNotWatched
        expr: absent(agentfootprint_scan_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no gauges from any scan.
