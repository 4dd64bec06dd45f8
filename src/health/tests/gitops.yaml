# What rules/flux.rs and rules/argocd.rs decide in states that tests/gitops/recorded lacks, such as those of older
# releases: [verdict, part of the message, object]. mod.rs explains the shorthand.
kustomize.toolkit.fluxcd.io/v1 Kustomization:
# A routine reconcile before there was a history.
- [Ready, is applied, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# A new spec.
- [Progressing, generation 1, {status: {observedGeneration: 1, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# Asked for, and long since handled.
- [Progressing, Reconciling, {metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}, status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
- [Ready, is applied, {metadata: {annotations: {reconcile.fluxcd.io/requestedAt: then}}, status: {observedGeneration: 2, lastHandledReconcileAt: then, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing"]}}]
# A retry of a revision that once succeeded, or what may be one.
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, history: [{lastReconciledStatus: HealthCheckFailed}], conditions: [Ready=Unknown, Healthy=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, Healthy=Unknown, "Reconciling:Progressing"]}}]
- [Progressing, web is down, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: [Ready=Unknown, "Reconciling:Progressing", {type: Healthy, status: "False", reason: HealthCheckFailed, message: web is down}]}}]
- [Degraded, BuildFailed, {status: {observedGeneration: 2, lastAppliedRevision: a, lastAttemptedRevision: a, conditions: ["Ready=False:BuildFailed", "Reconciling:ProgressingWithRetry"]}}]
helm.toolkit.fluxcd.io/v2 HelmRelease:
- [Progressing, Reconciling, {status: {observedGeneration: 2, lastAttemptedRevision: 1.1.0, history: [{chartVersion: 1.0.0}], conditions: [Ready, "Reconciling:Progressing"]}}]
- [Progressing, "'test' action", {status: {observedGeneration: 2, conditions: [Ready, {type: Reconciling, status: "True", reason: Progressing, message: Running 'test' action with timeout of 5m0s}]}}]
- [Progressing, suspended, {spec: {suspend: true}, status: {observedGeneration: 2, conditions: [Ready, "Reconciling:Progressing"]}}]
- [Ready, Ready is True, {status: {conditions: [Ready, "TestSuccess=False:TestFailed"]}}]
# The last chart under a new spec. A range, a chart from Git, a "v" and build metadata are no difference.
- [Progressing, "chart 1.7.0, and its spec asks for 1.8.0", {spec: {chart: {spec: {version: 1.8.0, sourceRef: {kind: HelmRepository}}}}, status: {observedGeneration: 2, lastAttemptedRevision: 1.7.0, conditions: [Ready]}}]
- [Progressing, chart 1.8.0-rc.1, {spec: {chart: {spec: {version: 1.8.0, sourceRef: {kind: HelmRepository}}}}, status: {observedGeneration: 2, history: [{chartVersion: 1.8.0-rc.1}], conditions: [Ready, "Reconciling:Progressing"]}}]
- [Ready, Ready is True, {spec: {chart: {spec: {version: 1.8.0, sourceRef: {kind: HelmRepository}}}}, status: {lastAttemptedRevision: v1.8.0+1, conditions: [Ready]}}]
- [Ready, Ready is True, {spec: {chart: {spec: {version: 1.7.x, sourceRef: {kind: HelmRepository}}}}, status: {lastAttemptedRevision: 1.7.4, conditions: [Ready]}}]
- [Ready, Ready is True, {spec: {chart: {spec: {version: 1.7.0-0 - 2.0.0, sourceRef: {kind: HelmRepository}}}}, status: {lastAttemptedRevision: 1.7.4, conditions: [Ready]}}]
- [Ready, Ready is True, {spec: {chart: {spec: {version: 1.8.0, sourceRef: {kind: GitRepository}}}}, status: {lastAttemptedRevision: 1.7.0, conditions: [Ready]}}]

argoproj.io/v1alpha1 Application:
# What was compared.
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
# Compared again since a sync, and found to be the same at a later commit.
- [Ready, Healthy, {status: {reconciledAt: "2030-01-01T00:00:01Z", health: {status: Healthy}, sync: {status: Synced, revision: b}, operationState: {phase: Succeeded, finishedAt: "2030-01-01T00:00:00Z", syncResult: {revision: a}}}}]
