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
- name: a failed gate is named, through a new cause and a new leader
  interval: 1m
  input_series:
  - {series: 'installgate_gates{phase="Failed"}', values: 2+0x30}
  - series: installgate_gate_not_passed{pod="1", namespace="shop", name="web", phase="Failed", link="db", cause="NotFound"}
    values: 1+0x25 stale
  - series: installgate_gate_not_passed{pod="2", namespace="shop", name="web", phase="Failed", link="db", cause="ImagePull"}
    values: _x26 1+0x4
  - {series: 'installgate_gate_not_passed{namespace="shop", name="recent", phase="Failed"}', values: _x20 1+0x10}
  - {series: 'installgate_gate_not_passed{namespace="shop", name="slow", phase="Waiting"}', values: 1+0x30}
  alert_rule_test:
  - alertname: InstallGateFailed
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: web, phase: Failed, link: db, cause: ImagePull}
      exp_annotations: {summary: "Gate shop/web is Failed at link db: ImagePull. See: installgate status web -n shop"}
- name: no operator at all
  interval: 1m
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="InstallGateHasNoLeader"}', value: 1}
