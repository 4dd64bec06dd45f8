# The operator runs no programs. What only a command can check goes in a Job, and the gate waits for the Job.
# The Job's name holds the version, so that the last version's success cannot pass this one.
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop-smoke-test
  namespace: shop
spec:
  links:
  - name: web
    budget: 10m
    waitFor:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      require: metadata.labels['app.kubernetes.io/version'] == '2.4.0'
  - name: smoke-test
    budget: 2m
    failAfter: 0s
    waitFor:
    - {apiVersion: batch/v1, kind: Job, name: smoke-test-2-4-0}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test-2-4-0
  namespace: shop
spec:
  backoffLimit: 0
  # A gate starts nothing, so the Job runs from the outset and must keep trying through both budgets.
  activeDeadlineSeconds: 720
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: check
        image: busybox:1.37
        command: [sh, -c, 'until wget -q -T 5 -O - http://web/version | grep -Fx 2.4.0; do sleep 5; done']
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
