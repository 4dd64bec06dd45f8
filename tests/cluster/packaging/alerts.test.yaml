rule_files: [../../../deploy/examples/alerts.yaml]
tests:
- name: a healthy operator with a standby
  interval: 1m
  input_series:
  - {series: 'installgate_leader{job="a", pod="1"}', values: 1+0x30}
  - {series: 'installgate_leader{job="a", pod="2"}', values: 0+0x30}
  - {series: 'installgate_gates{phase="Waiting"}', values: 5+0x30}
  - {series: 'installgate_gates{phase="Failed"}', values: 0+0x30}
  - {series: 'installgate_link_budget_used_ratio_count{outcome="passed"}', values: 0+1x30}
  - {series: 'installgate_link_budget_used_ratio_bucket{outcome="passed", le="0.9"}', values: 0+1x30}
  - {series: 'installgate_api_requests_total{code="200"}', values: 0+10x30}
  - {series: 'installgate_api_requests_total{code="404"}', values: 0+10x30}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 30m, exp_samples: []}
- name: everything wrong
  interval: 1m
  input_series:
  - {series: 'installgate_leader{job="a", pod="1"}', values: 0+0x30}
  - {series: 'installgate_gates{phase="Failed"}', values: 2+0x30}
  - {series: 'installgate_link_budget_used_ratio_count{outcome="passed"}', values: 0+0x10 1+0x20}
  - {series: 'installgate_link_budget_used_ratio_bucket{outcome="passed", le="0.9"}', values: 0+0x30}
  - {series: 'installgate_api_requests_total{code="200"}', values: 0+10x30}
  - {series: 'installgate_api_requests_total{code="503"}', values: 0+10x30}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="InstallGateHasNoLeader"}', value: 1}
    - {labels: '{alertname="InstallGateFailed"}', value: 1}
    - {labels: '{alertname="InstallGateBudgetNearlySpent"}', value: 1}
    - {labels: '{alertname="InstallGateApiRequestsFailing"}', value: 1}
- name: no operator at all
  interval: 1m
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="InstallGateHasNoLeader"}', value: 1}
