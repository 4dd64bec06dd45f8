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
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: only-for-run}
spec:
  links:
  - name: probes
    waitFor:
    - admits: {apiVersion: v1, kind: ConfigMap, metadata: {name: probe}, data: {a: "1"}}
    - command: [git, ls-remote, origin]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: probing}
spec:
  budget: 1h
  links:
  - name: refused
    waitFor:
    - http: {service: web, port: web, scheme: https, path: /up, headers: {A: b}, status: [200, 300-399], insecure: true}
    - http: {url: 'https://shop.invalid', bodyContains: ok, caBundle: '-----BEGIN CERTIFICATE----- AAAA -----END CERTIFICATE-----'}
    - tcp: {service: db, port: 5432}
    - tcp: {address: 'db.invalid:5432'}
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: slow}
spec:
  budget: 1h
  links:
  - name: whole
    waitFor:
    - objects: [{apiVersion: v1, kind: ConfigMap, name: settings, namespace: stored-gates}, {apiVersion: v1, kind: Pod, name: a}]
      except: [Pod]
    - {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {app: shop}}, minReady: 50%}
  - name: more
    waitFor: [{apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {app: shop}}, minCount: 2}]
  - name: later
    waitFor:
    - helmRelease: {name: shop, revision: 2}
    - {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: apps, contents: true}
    - {apiVersion: v1, kind: Service, name: web, state: Serving}
    - {apiVersion: v1, kind: Pod, name: once, state: Succeeded}
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: stalled}
spec:
  links:
  - name: never
    noProgressFor: 1s
    onFailure: Stop
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: never}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: member-failed}
spec:
  links:
  - name: whole
    failAfter: 0s
    onFailure: Stop
    waitFor: [{objects: [{apiVersion: batch/v1, kind: Job, name: broken}]}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: followed}
spec:
  sourceRevision: abc1234
  rerun: OnChange
  links:
  - name: settings
    memberBudget: 1m
    waitFor: [{objects: [{apiVersion: v1, kind: ConfigMap, name: settings}]}]
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: budgeted}
spec:
  rerun: Never
  links:
  - name: members
    memberBudget: 1h
    waitFor:
    - objects: [{apiVersion: v1, kind: ConfigMap, name: settings}, {apiVersion: v1, kind: ConfigMap, name: never}]
    - {apiVersion: v1, kind: ServiceAccount, name: never}
  - name: later
    waitFor:
    - helmRelease: {name: shop, driver: configmap}
    - {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: apps, atRevision: abc1234}
---
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: cause-stood}
spec:
  links:
  - name: never
    failOnCause: 1s
    onFailure: Stop
    waitFor: [{apiVersion: v1, kind: ConfigMap, name: never}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: broken}
spec:
  activeDeadlineSeconds: 1
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none}]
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
