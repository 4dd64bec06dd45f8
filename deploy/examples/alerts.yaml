# A Prometheus rule file. For the Prometheus Operator, put `groups` under the spec of a PrometheusRule.
groups:
- name: installgate
  rules:
  - alert: InstallGateHasNoLeader
    expr: sum by (job) (installgate_leader) == 0 or absent(installgate_leader)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No InstallGate operator is leading, so no gate can pass.
  - alert: InstallGateFailed
    # Needs --per-gate-metrics. A new cause or a new leader must not start the 15 minutes again.
    expr: |
      max by (namespace, name, phase, link, cause) (installgate_gate_not_passed{phase=~"Failed|Invalid"})
        and on (namespace, name) installgate_gate_not_passed{phase=~"Failed|Invalid"} offset 15m
    labels: {severity: warning}
    annotations:
      summary: >-
        Gate {{ $labels.namespace }}/{{ $labels.name }} is {{ $labels.phase }}
        {{- with $labels.link }} at link {{ . }}{{ end }}{{ with $labels.cause }}: {{ . }}{{ end }}.
        See: installgate status {{ $labels.name }} -n {{ $labels.namespace }}
  - alert: InstallGateFailed
    # The same without --per-gate-metrics.
    expr: sum by (phase) (installgate_gates{phase=~"Failed|Invalid"}) > 0 unless on () installgate_gate_not_passed
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} gates are {{ $labels.phase }}. See: kubectl get installgates --all-namespaces"
  - alert: InstallGateBudgetNearlySpent
    expr: |
      sum(increase(installgate_link_budget_used_ratio_count{outcome="passed"}[1d]))
        - sum(increase(installgate_link_budget_used_ratio_bucket{outcome="passed", le="0.9"}[1d])) > 0.5
    labels: {severity: info}
    annotations:
      summary: A link passed with less than a tenth of its budget left. Raise the budget before it fails a deploy.
  - alert: InstallGateApiRequestsFailing
    # A gate that waits for a missing kind gets 404s, and a lost race a 409: neither is a fault.
    expr: |
      sum(rate(installgate_api_requests_total{code!~"2..|404|409|410"}[5m]))
        / sum(rate(installgate_api_requests_total[5m])) > 0.2
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: More than a fifth of the InstallGate operator's API requests fail.
