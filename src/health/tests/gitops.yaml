# What rules/flux.rs and rules/argocd.rs decide: [verdict, part of the message, object]. mod.rs explains the shorthand.
kustomize.toolkit.fluxcd.io/v1 Kustomization:
# A routine reconcile: as it fetches, as it checks health, and with no history.
- - Ready
  - revision main@sha1:aa is applied
  - status:
      observedGeneration: 2
      lastAppliedRevision: main@sha1:aa
      lastAttemptedRevision: main@sha1:aa
      history: [{lastReconciledStatus: ReconciliationSucceeded}, {lastReconciledStatus: HealthCheckFailed}]
      conditions:
      - Ready=Unknown:Progressing@2
      - Healthy@2
      - {type: Reconciling, status: "True", reason: Progressing, message: "Fetching manifests for revision main@sha1:aa with a timeout of 5m0s"}
- [Ready, is applied, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, history: [{lastReconciledStatus: ReconciliationSucceeded}], conditions: [Ready=Unknown, Healthy=Unknown, "Reconciling:Progressing"]}}]
- [Ready, is applied, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# Something new: a revision that is being fetched, one that is being applied, a spec, and the first run.
- [Progressing, revision b, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, {type: Reconciling, status: "True", reason: Progressing, message: Fetching manifests for revision b with a timeout of 5m0s}]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: b, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, generation 1, {status: {observedGeneration: 1, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# Asked for, and long since handled.
- [Progressing, Reconciling, {metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}, status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
- [Ready, is applied, {metadata: {annotations: {reconcile.fluxcd.io/requestedAt: then}}, status: {observedGeneration: 2, lastHandledReconcileAt: then, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# A retry of a revision that once succeeded, or what may be one.
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, history: [{lastReconciledStatus: HealthCheckFailed}], conditions: [Ready=Unknown, Healthy=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, Healthy=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, web is down, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing", {type: Healthy, status: "False", reason: HealthCheckFailed, message: web is down}]}}]
- [Degraded, BuildFailed, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: ["Ready=False:BuildFailed", "Reconciling:ProgressingWithRetry"]}}]
helm.toolkit.fluxcd.io/v2 HelmRelease:
- [Ready, InstallSucceeded, {status: {observedGeneration: 2, lastAttemptedRevision: 1.0.0, history: [{chartVersion: 1.0.0}], conditions: ["Ready:InstallSucceeded@2", "Reconciling:Progressing@2"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAttemptedRevision: 1.1.0, history: [{chartVersion: 1.0.0}], conditions: [Ready, "Reconciling:Progressing"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, "'test' action", {status: {observedGeneration: 2, conditions: [Ready, {type: Reconciling, status: "True", reason: Progressing, message: Running 'test' action with timeout of 5m0s}]}}]
- [Progressing, suspended, {spec: {suspend: true}, status: {observedGeneration: 2, conditions: [Ready, "Reconciling:Progressing"]}}]
- [Ready, Ready is True, {status: {conditions: [Ready, "TestSuccess=False:TestFailed"]}}]
- - Failed
  - "after 2 attempt(s); Released is False (UpgradeFailed): field is immutable"
  - status:
      conditions:
      - {type: Stalled, status: "True", reason: RetriesExceeded, message: Failed to upgrade after 2 attempt(s)}
      - {type: Ready, status: "False", reason: RollbackSucceeded, message: rolled back}
      - {type: Released, status: "False", reason: UpgradeFailed, message: field is immutable}
source.toolkit.fluxcd.io/v1 GitRepository:
- [Ready, Ready is True, {status: {observedGeneration: 2, conditions: [Ready, "Reconciling:Progressing"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, conditions: [Ready=Unknown, ArtifactOutdated, "Reconciling:Progressing"]}}]

argoproj.io/v1alpha1 Application:
# What was compared.
- [Progressing, earlier source, {spec: {source: {chart: shop, targetRevision: 2.0.0}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {chart: shop, targetRevision: 1.0.0}}}}}]
- [Progressing, earlier source, {spec: {sources: [{path: a}, {path: b}]}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {repoURL: ""}, sources: [{path: a}]}}}}]
- [Progressing, earlier source, {spec: {source: {path: a, helm: {valuesObject: {cache: false}}}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a}}}}}]
- [Progressing, earlier destination, {spec: {destination: {namespace: new}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {destination: {namespace: old}}}}}]
- [Ready, Healthy, {spec: {source: {path: a, chart: "", directory: {recurse: false, jsonnet: {}}, helm: {valuesObject: {a: 1, b: null}}}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a, helm: {valuesObject: {a: 1}}}}}}}]
- [Ready, Healthy, {spec: {sources: [{path: a}], destination: {name: here}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {repoURL: ""}, sources: [{path: a}], destination: {name: here, server: there}}}}}]
# The last sync.
- [Degraded, "Failed: the smoke test failed", {status: {health: {status: Healthy}, sync: {status: Synced, revision: a}, operationState: {phase: Failed, message: the smoke test failed, syncResult: {revision: a}}}}]
- [Degraded, Error, {status: {health: {status: Healthy}, sync: {status: Synced, revisions: [a, b]}, operationState: {phase: Error, syncResult: {revision: "", revisions: [a, b]}}}}]
- [Ready, Healthy, {status: {health: {status: Healthy}, sync: {status: Synced, revisions: [a, c]}, operationState: {phase: Failed, syncResult: {revisions: [a, b]}}}}]
- [Ready, Healthy, {spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: Synced, revision: a}, operationState: {phase: Failed, syncResult: {revision: a, source: {path: reverted}}}}}]
