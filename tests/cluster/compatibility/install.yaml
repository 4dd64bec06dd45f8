# What `record` has the operator work on. Between them, these gates use every field of the spec.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app: shop}}
data: {digest: "sha256:0123"}
---
apiVersion: v1
kind: Pod
metadata: {name: stuck}
spec:
  containers: [{name: main, image: none}]
---
apiVersion: v1
kind: Event
metadata: {name: stuck}
involvedObject: {apiVersion: v1, kind: Pod, name: stuck, namespace: stored-gates}
type: Warning
reason: FailedScheduling
message: no nodes available
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: passed}
spec:
  revision: "1"
  budget: 1m30s
  diagnostics: {maxEvents: 5, logLines: 0, namespaces: [kube-public]}
  links:
  - name: source
    stableFor: 1s
    failAfter: 10s
    waitFor:
    - apiVersion: v1
      kind: ConfigMap
      namespace: stored-gates
      name: settings
      state: Ready
      cel: has(data.digest)
      lua: return {status = "Healthy"}
      require: gate.revision != ''
      failWhen: has(data.broken)
      capture: {digest: data.digest}
      ignoreGeneration: true
    - apiVersion: v1
      kind: ConfigMap
      allNamespaces: true
      selector:
        matchLabels: {app: shop}
        matchExpressions: [{key: app, operator: In, values: [shop]}]
      where: metadata.namespace == 'stored-gates'
      minCount: 1
      maxCount: 3
      state: Exists
    - {apiVersion: gone.example.com/v1, kind: Pool, all: true, state: Absent, allowUnserved: true}
  - name: optional
    budget: 1s
    onFailure: Continue
    waitFor: [{apiVersion: v1, kind: Pod, name: stuck, condition: Ready=True}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: waiting}
spec:
  budget: 1h
  links:
  - name: settings
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: settings}]
  - name: later
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: later}]
  - name: migrated
    waitFor:
    - {apiVersion: batch/v1, kind: Job, name: migrate}
    - {apiVersion: v1, kind: Service, name: old, state: Absent}
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: failed}
spec:
  links:
  - name: never
    budget: 1s
    onFailure: Recover
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: never}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: stopped}
spec:
  serviceAccountName: default
  links:
  - name: forbidden
    budget: 1s
    onFailure: Stop
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: settings}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: invalid}
spec:
  links:
  - name: itself
    waitFor: [{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: invalid}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  managedBy: example.com/test
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none}]
