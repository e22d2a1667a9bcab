# Prometheus rules for a scrape job named moorage. The chart puts in the name of its PodMonitor's job.
# The manual's reference has the comment above each rule.
groups:
  - name: moorage
    rules:
      # No replica leads.
      - alert: MoorageHasNoLeader
        expr: absent(leader_election_master_status{job="moorage"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Moorage holds the Lease. Traffic flows, and nothing follows changes.
      # An owner needs somebody to act. Without `/metrics/owners`, this and the next count the owners and name none.
      - alert: MoorageOwnersBlocked
        expr: |
          sum by (kind, owner, reason) (moorage_owner_state{job="moorage", state="blocked"})
            or on (kind, reason) sum by (kind, reason) (moorage_owners{job="moorage", state="blocked"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ or $labels.owner (printf `(%v of them)` $value) }} is blocked by {{ $labels.reason }}."
          description: &look >-
            Run: {{ if eq $labels.kind "Node" }}kubectl describe node {{ $labels.owner }}
            {{- else if $labels.owner }}moorage status {{ $labels.kind }} {{ $labels.owner }}
            {{- else }}moorage status --problems{{ end }}
      # An owner waits for anything but a pause or the cloud's usual work, which turns into `Stuck` by itself.
      - alert: MoorageOwnersWaiting
        expr: |
          sum by (kind, owner, reason) (moorage_owner_state{job="moorage", state="waiting", reason!~"Provisioning|Paused"})
            or on (kind, reason)
          sum by (kind, reason) (moorage_owners{job="moorage", state="waiting", reason!~"Provisioning|Paused"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ or $labels.owner (printf `(%v of them)` $value) }} is waiting on {{ $labels.reason }}."
          description: *look
      # A pool's Services have no ready endpoint. Of this and the next two, only the first that applies fires.
      - alert: MoorageBackendHasNoReadyPods
        expr: max by (kind, owner, backend) (moorage_pool_ready_endpoints{job="moorage"}) == 0
        for: 5m
        labels: {severity: warning}  # it may have been scaled to zero on purpose
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.owner }} leads to {{ $labels.backend }}, which has no ready Pod."
          description: *look
      # A pool has no members.
      - alert: MooragePoolIsEmpty
        expr: |
          max by (kind, owner, backend) (
            moorage_pool_members{job="moorage"} == 0 unless moorage_pool_ready_endpoints{job="moorage"} == 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The pool of {{ $labels.kind }} {{ $labels.owner }} for {{ $labels.backend }} has no members."
          description: *look
      # All members of a pool fail their health check.
      - alert: MooragePoolHasNoHealthyMembers
        expr: |
          max by (kind, owner, backend) (
            moorage_pool_healthy_members{job="moorage"} == 0 and moorage_pool_members{job="moorage"} > 0
              unless moorage_pool_ready_endpoints{job="moorage"} == 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.kind }} {{ $labels.owner }} for {{ $labels.backend }} passes its health check."
          description: *look
      # A certificate has less than a fifth of its life left, and less than 14 days.
      - alert: MoorageCertificateExpiresSoon
        expr: |
          min by (kind, owner, secret) (
            moorage_certificate_expiry_timestamp_seconds{job="moorage"} - time() < clamp_max(
              (moorage_certificate_expiry_timestamp_seconds{job="moorage"}
                - moorage_certificate_start_timestamp_seconds{job="moorage"}) / 5,
              14 * 86400
            )
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Secret {{ $labels.secret }} of {{ $labels.kind }} {{ $labels.owner }} expires in {{ humanizeDuration $value }}."
          description: *look
      # The cloud is working on one owner, without an end.
      - alert: MoorageChangeIsSlow
        expr: |
          time() - min by (kind, owner) (moorage_owner_change_start_timestamp_seconds{job="moorage"})
            unless on (kind, owner) moorage_owner_state{job="moorage", reason!="Provisioning"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A change of {{ $labels.kind }} {{ $labels.owner }} has been under way for {{ humanizeDuration $value }}."
          description: *look
      # 90% of a quota of Neutron or Octavia is used.
      - alert: MoorageQuotaIsNearlyUsed
        expr: max by (api, quota) (moorage_quota_used{job="moorage"} / (moorage_quota_limit{job="moorage"} > 0)) >= 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ humanizePercentage $value }} of {{ $labels.api }}'s quota {{ $labels.quota }} is used."
          description: "Run: moorage doctor"
      # Moorage has got over some trouble by itself. Nothing is wrong any more, so do not page for it.
      - alert: MoorageOwnerHasRecovered
        expr: time() - max by (kind, owner, reason) (moorage_owner_last_recovery_timestamp_seconds{job="moorage"}) < 900
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.owner }} has met {{ $labels.reason }} in the last 15 minutes."
          description: *look
      # More than half of all requests to OpenStack fail.
      - alert: MoorageCloudRequestsFail
        expr: |
          sum(rate(openstack_api_request_errors_total{job="moorage"}[10m]))
            / sum(rate(openstack_api_requests_total{job="moorage"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most requests to OpenStack fail. See moorage doctor.
      # One kind of resource needs repair again and again.
      - alert: MoorageDriftKeepsReturning
        expr: sum by (kind) (increase(moorage_drift_repairs_total{job="moorage"}[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps changing a {{ $labels.kind }} of this cluster. See the DriftRepaired Events."
      # A replica has restarted more than three times in an hour.
      - alert: MoorageKeepsRestarting
        expr: changes(process_start_time_seconds{job="moorage"}[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: A replica of Moorage keeps exiting, as it does when it cannot renew the Lease.
