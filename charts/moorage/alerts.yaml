# Prometheus rules for a scrape job named moorage. The chart puts in the name of its PodMonitor's job.
groups:
  - name: moorage
    rules:
      - alert: MoorageHasNoLeader
        expr: absent(leader_election_master_status{job="moorage"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Moorage holds the Lease. Traffic flows, and nothing follows changes.
      - alert: MoorageOwnersBlocked
        expr: sum by (kind, reason) (moorage_owners{job="moorage", state="blocked"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} blocked by {{ $labels.reason }}. See moorage status."
      # A wait for the cloud's own work turns into the blocked reason Stuck by itself.
      - alert: MoorageOwnersWaiting
        expr: sum by (kind, reason) (moorage_owners{job="moorage", state="waiting", reason!~"Provisioning|Paused"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} waiting on {{ $labels.reason }}. See moorage status."
      - alert: MoorageCloudRequestsFail
        expr: |
          sum(rate(openstack_api_request_errors_total{job="moorage"}[10m]))
            / sum(rate(openstack_api_requests_total{job="moorage"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most requests to OpenStack fail. See moorage doctor.
      - alert: MoorageDriftKeepsReturning
        expr: sum by (kind) (increase(moorage_drift_repairs_total{job="moorage"}[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps changing a {{ $labels.kind }} of this cluster. See the DriftRepaired Events."
      - alert: MoorageKeepsRestarting
        expr: changes(process_start_time_seconds{job="moorage"}[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: A replica of Moorage keeps exiting, as it does when it cannot renew the Lease.
