# For each kind in rules.yaml: [verdict, part of the message, object]. mod.rs explains the shorthand.
admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy: [[Ready, "", {status: {observedGeneration: 2}}]]
certificates.k8s.io/v1 CertificateSigningRequest:
- [Ready, "", {status: {certificate: LS0t}}]
- [Progressing, no status.certificate yet, {status: {conditions: [Approved]}}]
flowcontrol.apiserver.k8s.io/v1 FlowSchema: [[Ready, exists, {status: {conditions: [Dangling=False]}}]]
storage.k8s.io/v1 VolumeAttachment: [[Ready, "", {status: {attached: true}}]]
snapshot.storage.k8s.io/v1 VolumeSnapshot:
- [Ready, "", {status: {readyToUse: true}}]
- [Degraded, no space, {status: {readyToUse: false, error: {message: no space}}}]
snapshot.storage.k8s.io/v1 VolumeSnapshotClass: [[Ready, exists, {}]]
autoscaling.k8s.io/v1 VerticalPodAutoscaler: [[Ready, "", {status: {conditions: [RecommendationProvided]}}]]

source.toolkit.fluxcd.io/v1 HelmRepository:
- [Ready, oci, {spec: {type: oci}, status: {}}]
- [Progressing, no Ready condition, {spec: {type: default}, status: {}}]
notification.toolkit.fluxcd.io/v1beta3 Alert: [[Ready, "", {}]]
helm.toolkit.fluxcd.io/v2 HelmRelease:
- [Ready, UpgradeSucceeded, {status: {observedGeneration: 2, conditions: ["Ready:UpgradeSucceeded@2"]}}]
- [Progressing, no Ready condition, {spec: {chart: {}}}]
- [Progressing, Reconciling, {status: {conditions: [Ready, Reconciling]}}]
- [Progressing, "suspended: status describes generation 1", {spec: {suspend: true}, status: {observedGeneration: 1, conditions: [Ready]}}]
- [Progressing, "at generation 2: Ready is False (DependencyNotReady)", {status: {observedGeneration: -1, conditions: ["Ready=False:DependencyNotReady@2"]}}]
- [Degraded, UpgradeFailed, {status: {conditions: ["Ready=False:UpgradeFailed", Reconciling]}}]
- [Failed, RetriesExceeded, {status: {conditions: [Ready=False, "Stalled:RetriesExceeded@2"]}}]

argoproj.io/v1alpha1 Application:
- [Ready, Healthy, {status: {health: {status: Healthy}, sync: {status: Synced}}}]
- [Progressing, "OutOfSync, not Synced", {status: {health: {status: Healthy}, sync: {status: OutOfSync}}}]
- [Progressing, Running, {status: {health: {status: Healthy}, sync: {status: Synced}, operationState: {phase: Running}}}]
- [Degraded, no such path, {status: {health: {status: Healthy}, sync: {status: Synced}, conditions: [{type: ComparisonError, message: no such path}]}}]
argoproj.io/v1alpha1 ApplicationSet: [[Ready, "", {status: {conditions: [ErrorOccurred=False, ResourcesUpToDate]}}]]
argoproj.io/v1alpha1 Rollout:
- [Ready, Healthy, {status: {observedGeneration: "2", phase: Healthy}}]
- [Ready, Available, {spec: {replicas: 2}, status: {observedGeneration: 6cb88c6bcf, replicas: 2, updatedReplicas: 2, availableReplicas: 2, conditions: [Available]}}]
- [Progressing, 2 of 3 updated replicas, {spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2, conditions: [Available]}}]
- [Progressing, "generation 1, and the object is at generation 2", {status: {observedGeneration: "1", phase: Healthy}}]
- [Progressing, "Paused, not Healthy: CanaryPauseStep", {status: {observedGeneration: "2", phase: Paused, message: CanaryPauseStep}}]
- [Progressing, "Paused, not Healthy: CanaryPauseStep", {status: {phase: Paused, message: CanaryPauseStep, pauseConditions: [{reason: CanaryPauseStep}]}}]
- [Progressing, workloadObservedGeneration is 4, {metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}}, spec: {workloadRef: {name: web}}, status: {phase: Healthy, workloadObservedGeneration: "4"}}]
- [Degraded, RolloutAborted, {status: {phase: Degraded, conditions: ["Progressing=False:RolloutAborted"]}}]
argoproj.io/v1alpha1 AnalysisRun: [[Ready, "", {status: {phase: Successful}}]]
argoproj.io/v1alpha1 Workflow: [[Ready, "", {status: {phase: Succeeded}}], [Progressing, Running, {status: {phase: Running}}]]
argoproj.io/v1alpha1 CronWorkflow: [[Ready, exists, {}], [Degraded, SpecError, {status: {conditions: [SpecError]}}]]
argoproj.io/v1alpha1 ClusterWorkflowTemplate: [[Ready, exists, {}]]
promoter.argoproj.io/v1alpha1 ChangeTransferPolicy:
- [Ready, "", {status: {conditions: [Ready], active: {dry: {sha: aa}}, proposed: {dry: {sha: aa}}}}]
- [Progressing, sha is bb, {status: {conditions: [Ready], active: {dry: {sha: aa}}, proposed: {dry: {sha: bb}}}}]
promoter.argoproj.io/v1alpha1 PromotionStrategy:
- [Ready, "", {status: {conditions: [Ready], environments: [{active: {dry: {sha: aa}}, proposed: {dry: {sha: aa}}}]}}]
promoter.argoproj.io/v1alpha1 CommitStatus: [[Ready, "", {status: {conditions: [Ready], phase: pending}}]]
promoter.argoproj.io/v1alpha1 GitCommitStatus: [[Ready, "", {status: {conditions: [Ready], environments: [{phase: success}]}}]]

gateway.networking.k8s.io/v1 GatewayClass:
- [Ready, Accepted, {status: {conditions: [Accepted@2]}}]
- [Degraded, no such ConfigMap, {status: {conditions: [{type: Accepted, status: "False", message: no such ConfigMap}]}}]
- [Degraded, Waiting, {status: {conditions: ["Accepted=False:Waiting"]}}]
- [Progressing, Pending, {status: {conditions: ["Accepted=Unknown:Pending"]}}]
- [Progressing, Accepted describes generation 1, {status: {conditions: [Accepted=False@1]}}]
gateway.networking.k8s.io/v1 Gateway:
- [Ready, "", {status: {conditions: [Accepted, Programmed], listeners: [{name: web, conditions: [Programmed, Conflicted=False]}]}}]
- [Progressing, no Programmed condition, {status: {conditions: [Accepted]}}]
- [Degraded, "listener tls: ResolvedRefs is False", {status: {conditions: [Accepted, Programmed], listeners: [{name: tls, conditions: [ResolvedRefs=False]}]}}]
gateway.networking.k8s.io/v1 HTTPRoute:
- [Ready, parent edge, {spec: {parentRefs: [{name: edge}]}, status: {parents: [{parentRef: {name: former}, conditions: [Accepted=False@1]}, {parentRef: {name: edge}, conditions: [Accepted@2, ResolvedRefs@2]}]}}]
- [Progressing, "parent inner: no status", {spec: {parentRefs: [{name: edge}, {name: inner}]}, status: {parents: [{parentRef: {name: edge}, conditions: [Accepted@2]}]}}]
- [Progressing, "parent edge: no status for this generation", {spec: {parentRefs: [{name: edge}]}, status: {parents: [{parentRef: {name: edge}, conditions: [Accepted@1]}]}}]
- [Progressing, "parent edge: no status", {spec: {parentRefs: [{name: edge, sectionName: a}, {name: edge, sectionName: b}]}, status: {parents: [{parentRef: {name: edge}, conditions: [Accepted@2]}]}}]
- [Degraded, BackendNotFound, {spec: {parentRefs: [{name: edge}]}, status: {parents: [{parentRef: {name: edge}, conditions: [Accepted, "ResolvedRefs=False:BackendNotFound"]}]}}]
gateway.networking.k8s.io/v1 BackendTLSPolicy:
- [Ready, "", {status: {ancestors: [{conditions: [Accepted@2]}]}}]
- [Progressing, generation 1, {status: {ancestors: [{conditions: [Accepted@2]}, {conditions: [Accepted@1]}]}}]
gateway.networking.k8s.io/v1beta1 ReferenceGrant: [[Ready, exists, {}]]
networking.istio.io/v1 VirtualService: [[Ready, exists, {}], [Degraded, ERROR, {status: {validationMessages: [{level: ERROR}]}}]]
gloo.solo.io/v1 Upstream:
- [Ready, "", {status: {statuses: {gloo-system: {state: 1}}}}]
- [Degraded, no such secret, {status: {statuses: {a: {state: Accepted}, b: {state: Rejected, reason: no such secret}}}}]
projectcontour.io/v1 HTTPProxy: [[Ready, "", {status: {currentStatus: valid}}], [Progressing, generation 1, {status: {currentStatus: valid, conditions: [Valid@1]}}]]
traefik.io/v1alpha1 IngressRoute: [[Ready, exists, {}]]
cilium.io/v2 CiliumNetworkPolicy: [[Ready, exists, {}], [Degraded, Valid is False, {status: {conditions: [Valid=False]}}]]
metallb.io/v1beta1 IPAddressPool: [[Ready, exists, {}]]
externaldns.k8s.io/v1alpha1 DNSEndpoint: [[Ready, "", {status: {observedGeneration: 2}}]]

cert-manager.io/v1 Certificate:
- [Ready, Ready is True, {status: {conditions: [Ready@2]}}]
- [Progressing, Issuing, {status: {conditions: [Ready, Issuing]}}]
- [Progressing, Issuing, {status: {conditions: [Ready=False, Issuing]}}]
- [Degraded, Ready is False, {status: {conditions: [Ready=False, "Issuing=False:Failed"]}}]
cert-manager.io/v1 ClusterIssuer: [[Ready, "", {status: {conditions: [Ready]}}]]
acme.cert-manager.io/v1 Order: [[Ready, "", {status: {state: valid}}], [Progressing, not valid, {status: {state: ready}}]]
external-secrets.io/v1 ClusterExternalSecret:
- [Ready, "", {status: {conditions: [Ready]}}]
- [Degraded, shop, {status: {conditions: [Ready], failedNamespaces: [{namespace: shop}]}}]
bitnami.com/v1alpha1 SealedSecret: [[Ready, "", {status: {conditions: [Synced]}}]]

cluster.x-k8s.io/v1beta2 Cluster:
- [Ready, "", {status: {phase: Provisioned, conditions: [Available, RollingOut=False]}}]
- [Degraded, Ready is False, {status: {phase: Provisioned, conditions: [Ready=False]}}]
- [Progressing, RollingOut, {status: {phase: Provisioned, conditions: [Available, RollingOut]}}]
cluster.x-k8s.io/v1beta1 Machine: [[Ready, "", {status: {phase: Running, conditions: [Ready]}}], [Progressing, not Running, {status: {phase: Provisioned}}]]
cluster.x-k8s.io/v1beta2 MachineDeployment:
- [Ready, "", {spec: {replicas: 2}, status: {phase: Running, replicas: 2, readyReplicas: 2, upToDateReplicas: 2}}]
- [Progressing, 1 of 2 updated replicas, {spec: {replicas: 2}, status: {phase: Running, replicas: 2, readyReplicas: 2, updatedReplicas: 1}}]
cluster.x-k8s.io/v1beta1 MachineHealthCheck: [[Ready, "", {status: {currentHealthy: 2, expectedMachines: 2, conditions: [RemediationAllowed]}}]]
controlplane.cluster.x-k8s.io/v1beta1 KubeadmControlPlane:
- [Ready, "", {spec: {version: v1.34.0}, status: {version: v1.34.0, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: [Ready]}}]
- [Progressing, status.version is v1.33.0, {spec: {version: v1.34.0}, status: {version: v1.33.0, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: [Ready]}}]
bootstrap.cluster.x-k8s.io/v1beta1 KubeadmConfigTemplate: [[Ready, exists, {}]]

pkg.crossplane.io/v1 Provider: [[Ready, "", {status: {conditions: [Installed, Healthy]}}], [Progressing, no Healthy, {status: {conditions: [Installed]}}]]
pkg.crossplane.io/v1 ProviderRevision: [[Ready, "", {status: {conditions: [RevisionHealthy]}}]]
apiextensions.crossplane.io/v1 CompositeResourceDefinition: [[Ready, "", {status: {conditions: [Established]}}]]
gcp.upbound.io/v1beta1 ProviderConfig: [[Ready, exists, {}]]
s3.aws.upbound.io/v1beta1 Bucket:
- [Ready, "", {status: {conditions: [Ready, Synced]}}]
- [Degraded, ReconcileError, {status: {conditions: [Ready, "Synced=False:ReconcileError"]}}]
s3.services.k8s.aws/v1alpha1 Bucket:
- [Ready, "", {status: {conditions: [ACK.ResourceSynced]}}]
- [Degraded, ACK.Terminal, {status: {conditions: [ACK.ResourceSynced, ACK.Terminal]}}]
karpenter.sh/v1 NodePool: [[Ready, "", {status: {conditions: [Ready]}}]]

monitoring.coreos.com/v1 Prometheus:
- [Ready, "", {status: {replicas: 2, updatedReplicas: 2, conditions: [Available, Reconciled]}}]
- [Degraded, Available is Degraded, {status: {conditions: [Available=Degraded, Reconciled]}}]
monitoring.coreos.com/v1 ServiceMonitor: [[Ready, exists, {}], [Degraded, binding main, {status: {bindings: [{name: main, conditions: [Accepted=False]}]}}]]
grafana.integreatly.org/v1beta1 Grafana: [[Ready, "", {status: {stage: complete, stageStatus: success}}], [Progressing, not complete, {status: {stage: service, stageStatus: success}}]]
grafana.integreatly.org/v1beta1 GrafanaFolder: [[Ready, "", {status: {conditions: [FolderSynchronized]}}]]
opentelemetry.io/v1beta1 OpenTelemetryCollector:
- [Ready, 2/2, {status: {scale: {statusReplicas: 2/2}}}]
- [Progressing, 1/2, {status: {scale: {statusReplicas: 1/2}}}]
- [Progressing, 0/0, {status: {scale: {statusReplicas: 0/0}}}]
opentelemetry.io/v1alpha1 Instrumentation: [[Ready, exists, {}]]
operator.victoriametrics.com/v1beta1 VMAgent: [[Ready, "", {status: {updateStatus: operational}}]]
elasticsearch.k8s.elastic.co/v1 Elasticsearch:
- [Ready, "", {spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 3}}]
- [Progressing, 2 of 3 available nodes, {spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 2}}]
kibana.k8s.elastic.co/v1 Kibana: [[Ready, "", {status: {health: green}}], [Degraded, red, {status: {health: red}}]]
metrics.keptn.sh/v1 Analysis: [[Ready, "", {status: {state: Completed, pass: true}}], [Degraded, pass is false, {status: {state: Completed, pass: false}}]]
metrics.keptn.sh/v1 KeptnMetric: [[Ready, "", {status: {value: "0"}}]]

postgresql.cnpg.io/v1 Cluster:
- [Ready, "", {status: {phase: Cluster in healthy state, conditions: [Ready]}}]
- [Progressing, Upgrading cluster, {status: {phase: Upgrading cluster, conditions: [Ready]}}]
postgresql.cnpg.io/v1 Database: [[Ready, "", {status: {applied: true}}]]
postgresql.cnpg.io/v1 Pooler: [[Ready, "", {spec: {instances: 2}, status: {instances: 2}}]]
postgresql.cnpg.io/v1 ScheduledBackup: [[Ready, exists, {}]]
postgres-operator.crunchydata.com/v1beta1 PostgresCluster:
- [Ready, "", {spec: {instances: [{replicas: 2}]}, status: {instances: [{readyReplicas: 2, updatedReplicas: 2}]}}]
kafka.strimzi.io/v1beta2 KafkaNodePool: [[Ready, "", {spec: {replicas: 3}, status: {replicas: 3}}]]
kafka.strimzi.io/v1beta2 Kafka: [[Ready, "", {status: {conditions: [Warning, Ready]}}], [Degraded, NotReady, {status: {conditions: [NotReady]}}]]
kafka.banzaicloud.io/v1beta1 KafkaCluster: [[Ready, "", {status: {state: ClusterRunning}}]]
rabbitmq.com/v1beta1 RabbitmqCluster: [[Ready, "", {status: {conditions: [AllReplicasReady, ClusterAvailable, NoWarnings=False]}}]]
ceph.rook.io/v1 CephCluster:
- [Ready, "", {status: {phase: Ready, ceph: {health: HEALTH_OK}}}]
- [Degraded, HEALTH_WARN, {status: {phase: Ready, ceph: {health: HEALTH_WARN}}}]
ceph.rook.io/v1 CephBlockPool: [[Ready, "", {status: {phase: Ready}}]]
scylla.scylladb.com/v1 ScyllaCluster:
- [Ready, "", {status: {racks: {a: {members: 2, readyMembers: 2}}}}]
- [Progressing, 1 of 2, {status: {racks: {a: {members: 2, readyMembers: 2}, b: {members: 2, readyMembers: 1}}}}]
minio.min.io/v2 Tenant: [[Ready, "", {status: {currentState: Initialized, healthStatus: green}}]]
longhorn.io/v1beta2 Volume: [[Ready, "", {status: {state: attached, robustness: healthy}}]]
trident.netapp.io/v1 TridentBackendConfig: [[Ready, "", {status: {phase: Bound, lastOperationStatus: Success}}]]
protect.trident.netapp.io/v1 Schedule: [[Ready, exists, {}]]
velero.io/v1 Schedule: [[Ready, "", {status: {phase: Enabled}}]]
velero.io/v1 VolumeSnapshotLocation: [[Ready, exists, {}]]

keda.sh/v1alpha1 ScaledObject:
- [Ready, "", {status: {conditions: [Ready, Active=False, Fallback=Unknown]}}]
- [Degraded, Fallback, {status: {conditions: [Ready, Fallback]}}]
keda.sh/v1alpha1 TriggerAuthentication: [[Ready, exists, {}]]
serving.knative.dev/v1 Service: [[Ready, "", {status: {conditions: [Ready]}}], [Progressing, no Ready, {status: {conditions: [RoutesReady]}}]]
serving.kserve.io/v1beta1 InferenceService:
- [Ready, "", {status: {conditions: [Ready], modelStatus: {transitionStatus: ""}}}]
- [Progressing, InProgress, {status: {conditions: [Ready], modelStatus: {transitionStatus: InProgress}}}]
flagger.app/v1beta1 Canary: [[Ready, "", {status: {phase: Initialized}}], [Degraded, Failed, {status: {phase: Failed}}]]
flagger.app/v1beta1 MetricTemplate: [[Ready, exists, {}]]
kubevirt.io/v1 VirtualMachine:
- [Ready, "", {status: {printableStatus: Running, conditions: [Ready]}}]
- [Progressing, Paused, {status: {conditions: [Ready, Paused]}}]
- [Degraded, ErrorUnschedulable, {status: {printableStatus: ErrorUnschedulable}}]
cdi.kubevirt.io/v1beta1 DataVolume: [[Ready, "", {status: {phase: Succeeded}}]]
apps.kruise.io/v1alpha1 CloneSet: [[Ready, "", {spec: {replicas: 2}, status: {observedGeneration: 2, updatedAvailableReplicas: 2}}]]
apps.kruise.io/v1alpha1 DaemonSet: [[Ready, "", {status: {observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}}]]
apps.kruise.io/v1alpha1 AdvancedCronJob: [[Ready, "", {status: {type: Job}}]]
apps.openshift.io/v1 DeploymentConfig: [[Ready, "", {status: {availableReplicas: 1, conditions: ["Progressing:NewReplicationControllerAvailable"]}}]]
operator.openshift.io/v1 IngressController: [[Ready, "", {status: {conditions: [Available, Degraded=False]}}]]
operators.coreos.com/v1alpha1 Subscription: [[Ready, "", {status: {state: AtLatestKnown, installedCSV: shop.v2}}]]
operators.coreos.com/v1alpha1 CatalogSource: [[Ready, "", {status: {connectionState: {lastObservedState: READY}}}]]
operators.coreos.com/v1 OperatorGroup: [[Ready, "", {status: {lastUpdated: "2030-01-01T00:00:00Z"}}]]
tekton.dev/v1 Pipeline: [[Ready, exists, {}]]
flink.apache.org/v1beta1 FlinkDeployment:
- [Ready, "", {spec: {job: {state: running}}, status: {jobStatus: {state: RUNNING}}}]
- [Progressing, CREATED, {spec: {job: {state: running}}, status: {jobManagerDeploymentStatus: READY, jobStatus: {state: CREATED}}}]
sparkoperator.k8s.io/v1beta2 SparkApplication:
- [Ready, "", {spec: {restartPolicy: {type: Always}}, status: {applicationState: {state: RUNNING}}}]
- [Progressing, not COMPLETED, {status: {applicationState: {state: RUNNING}}}]
numaflow.numaproj.io/v1alpha1 Pipeline: [[Ready, "", {status: {phase: Running, conditions: [Deployed]}}]]

kyverno.io/v1 ClusterPolicy: [[Ready, "", {status: {ready: true}}]]
templates.gatekeeper.sh/v1 ConstraintTemplate: [[Ready, "", {status: {created: true}}]]
constraints.gatekeeper.sh/v1beta1 RequiredLabels: [[Ready, "", {status: {byPod: [{id: a, enforced: true}]}}]]
policy.open-cluster-management.io/v1 Policy: [[Ready, "", {status: {compliant: Compliant}}], [Degraded, NonCompliant, {status: {compliant: NonCompliant}}]]
work.karmada.io/v1alpha2 ResourceBinding:
- [Ready, "", {status: {conditions: [Scheduled, FullyApplied], aggregatedStatus: [{health: Healthy}]}}]
- [Degraded, west, {status: {conditions: [Scheduled, FullyApplied], aggregatedStatus: [{clusterName: west, health: Unhealthy}]}}]
