# For each kind in rules.yaml: [verdict, part of the message, object]. mod.rs explains the shorthand.
admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy: [[Ready, "", {status: {observedGeneration: 2}}]]
certificates.k8s.io/v1 CertificateSigningRequest:
- [Ready, "", {status: {certificate: LS0t}}]
- [Progressing, no status.certificate yet, {status: {conditions: [Approved]}}]
- [Failed, Denied, {status: {conditions: [Denied]}}]
certificates.k8s.io/v1 PodCertificateRequest:
- [Ready, Issued, {status: {conditions: [Issued]}}]
- [Progressing, no Issued condition, {}]
- [Failed, Denied, {status: {conditions: [Denied]}}]
internal.apiserver.k8s.io/v1alpha1 StorageVersion: [[Ready, "", {status: {conditions: [AllEncodingVersionsEqual]}}]]
lifecycle.k8s.io/v1alpha1 Eviction: [[Ready, "", {status: {conditions: [TargetEvicted, Failed=False]}}]]
lifecycle.k8s.io/v1alpha1 EvictionRequest:
- [Ready, "", {status: {conditions: [TargetEvicted]}}]
- [Degraded, Failed is True, {status: {conditions: [Failed]}}]
networking.k8s.io/v1 ServiceCIDR: [[Ready, "", {status: {conditions: [Ready]}}]]
resource.k8s.io/v1 DeviceTaintRule:
- [Ready, "", {spec: {taint: {effect: NoExecute}}, status: {conditions: [EvictionInProgress=False]}}]
- [Ready, "", {spec: {taint: {effect: NoSchedule}}}]
- [Progressing, "", {spec: {taint: {effect: NoExecute}}}]
- [Progressing, EvictionInProgress is True, {spec: {taint: {effect: NoExecute}}, status: {conditions: [EvictionInProgress]}}]
resource.k8s.io/v1alpha3 ResourcePoolStatusRequest:
- [Ready, "", {status: {conditions: [Complete]}}]
- [Failed, "", {status: {conditions: [Failed]}}]
scheduling.k8s.io/v1beta1 PodGroup:
- [Ready, "", {status: {conditions: [PodGroupInitiallyScheduled]}}]
- [Degraded, Unschedulable, {status: {conditions: [PodGroupInitiallyScheduled=False:Unschedulable]}}]
- [Degraded, DisruptionTarget, {status: {conditions: [PodGroupInitiallyScheduled, DisruptionTarget]}}]
scheduling.k8s.io/v1alpha3 CompositePodGroup: [[Ready, "", {status: {conditions: [CompositePodGroupInitiallyScheduled]}}]]
storagemigration.k8s.io/v1 StorageVersionMigration:
- [Ready, "", {status: {conditions: [Running=False, Succeeded]}}]
- [Progressing, "", {status: {conditions: [Running]}}]
- [Failed, "", {status: {conditions: [Running=False, Failed]}}]
image.openshift.io/v1 ImageStream:
- [Ready, "", {status: {dockerImageRepository: registry/app}}]
- [Ready, "", {spec: {tags: [{name: latest}]}}]
- [Ready, "", {spec: {tags: [{from: {name: a}, generation: 2}]}, status: {tags: [{tag: "1", items: [{generation: 2}]}]}}]
- [Progressing, "", {spec: {tags: [{from: {name: a}, generation: 2}]}, status: {tags: [{tag: "1", items: [{generation: 1}]}]}}]
- [Progressing, "", {spec: {tags: [{from: {name: a}}]}}]
- [Degraded, tag 1, {status: {tags: [{tag: "1", conditions: [ImportSuccess=False]}]}}]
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
image.toolkit.fluxcd.io/v1 ImagePolicy:
- [Ready, "", {status: {conditions: [Ready]}}]
- [Progressing, Reconciling, {status: {conditions: [Ready, Reconciling]}}]
notification.toolkit.fluxcd.io/v1beta3 Alert: [[Ready, "", {}]]
helm.toolkit.fluxcd.io/v2 HelmRelease:
- [Ready, UpgradeSucceeded, {status: {observedGeneration: 2, conditions: ["Ready:UpgradeSucceeded@2"]}}]
- [Progressing, no Ready condition, {spec: {chart: {}}}]
- [Progressing, Reconciling, {status: {conditions: [Ready, Reconciling]}}]
- [Progressing, "suspended: status describes generation 1", {spec: {suspend: true}, status: {observedGeneration: 1, conditions: [Ready]}}]
- [Progressing, "generation 2 yet: Ready is False (DependencyNotReady)", {status: {observedGeneration: -1, conditions: ["Ready=False:DependencyNotReady@2"]}}]
- [Degraded, UpgradeFailed, {status: {conditions: ["Ready=False:UpgradeFailed", Reconciling]}}]
- [Failed, RetriesExceeded, {status: {conditions: [Ready=False, "Stalled:RetriesExceeded@2"]}}]
fleet.cattle.io/v1alpha1 GitRepo:
- [Ready, Ready is True, {status: {readyClusters: 2, desiredReadyClusters: 2, conditions: [Ready]}}]
- [Progressing, desiredReady, {status: {readyClusters: 0, desiredReadyClusters: 0, conditions: [Ready, Accepted]}}]

argoproj.io/v1alpha1 Application:
- [Ready, Healthy, {status: {health: {status: Healthy}, sync: {status: Synced}}}]
- [Progressing, "OutOfSync, not Synced", {status: {health: {status: Healthy}, sync: {status: OutOfSync}}}]
- [Progressing, Running, {status: {health: {status: Healthy}, sync: {status: Synced}, operationState: {phase: Running}}}]
- [Degraded, no such path, {status: {health: {status: Healthy}, sync: {status: Synced}, conditions: [{type: ComparisonError, message: no such path}]}}]
argoproj.io/v1alpha1 ApplicationSet: [[Ready, "", {status: {conditions: [ErrorOccurred=False, ResourcesUpToDate]}}]]
argoproj.io/v1alpha1 Rollout:
- [Ready, Healthy, {status: {observedGeneration: "2", phase: Healthy}}]
- [Progressing, no status.phase yet, {spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2, conditions: [Available]}}] # Before 1.0.
- [Progressing, "generation 1, and the object is at generation 2", {status: {observedGeneration: "1", phase: Healthy}}]
- [Progressing, "Paused, not Healthy: CanaryPauseStep", {status: {observedGeneration: "2", phase: Paused, message: CanaryPauseStep}}]
- [Progressing, "Paused, not Healthy: CanaryPauseStep", {status: {phase: Paused, message: CanaryPauseStep, pauseConditions: [{reason: CanaryPauseStep}]}}]
- [Progressing, workloadObservedGeneration is 4, {metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}}, spec: {workloadRef: {name: web}}, status: {phase: Healthy, workloadObservedGeneration: "4"}}]
- [Degraded, RolloutAborted, {status: {phase: Degraded, conditions: ["Progressing=False:RolloutAborted"]}}]
argoproj.io/v1alpha1 AnalysisRun:
- [Ready, "", {status: {phase: Successful}}]
- [Failed, Error, {status: {phase: Error}}]
argoproj.io/v1alpha1 Workflow:
- [Ready, "", {status: {phase: Succeeded}}]
- [Progressing, Running, {status: {phase: Running}}]
- [Failed, "Failed: step seed failed", {status: {phase: Failed, message: step seed failed}}]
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
- [Degraded, PartiallyInvalid, {spec: {parentRefs: [{name: edge}]}, status: {parents: [{parentRef: {name: edge}, conditions: [Accepted, PartiallyInvalid]}]}}]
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
cilium.io/v2 CiliumBGPClusterConfig:
- [Ready, exists, {}]
- [Ready, exists, {status: {conditions: [cilium.io/NoMatchingNode=False]}}]
- [Degraded, NoMatchingNode, {status: {conditions: [cilium.io/NoMatchingNode]}}]
- [Degraded, Conflicting, {status: {conditions: [cilium.io/ConflictingClusterConfig]}}]
metallb.io/v1beta1 IPAddressPool: [[Ready, exists, {}]]
externaldns.k8s.io/v1alpha1 DNSEndpoint: [[Ready, "", {status: {observedGeneration: 2}}]]
elbv2.k8s.aws/v1beta1 TargetGroupBinding:
- [Ready, "", {status: {observedGeneration: 2}}]

cert-manager.io/v1 Certificate:
- [Ready, Ready is True, {status: {conditions: [Ready@2]}}]
- [Progressing, Issuing, {status: {conditions: [Ready, Issuing]}}]
- [Progressing, Issuing, {status: {conditions: [Ready=False, Issuing]}}]
- [Degraded, Ready is False, {status: {conditions: [Ready=False, "Issuing=False:Failed"]}}]
- [Ready, Ready is True, {status: {conditions: [Ready@2, "Issuing=False:Failed@1"]}}]
- [Ready, Ready is True, {status: {conditions: [Ready@2, "Issuing=False:Failed@2"]}}]
- [Progressing, generation 1, {status: {conditions: [Ready@1]}}]
- [Degraded, rate limited, {status: {conditions: ["Ready=False:DoesNotExist", {type: Issuing, status: "False", reason: Failed, message: rate limited}]}}]
cert-manager.io/v1 CertificateRequest:
- [Ready, Issued, {status: {conditions: [Approved, "Ready:Issued"]}}]
- [Progressing, Pending, {status: {conditions: [Approved, "Ready=False:Pending"]}}]
- [Failed, Failed, {status: {conditions: [Approved, "Ready=False:Failed"]}}]
cert-manager.io/v1 ClusterIssuer: [[Ready, "", {status: {conditions: [Ready]}}]]
acme.cert-manager.io/v1 Order:
- [Ready, "", {status: {state: valid}}]
- [Progressing, not valid, {status: {state: ready}}]
- [Failed, no TXT record, {status: {state: invalid, reason: no TXT record}}]
external-secrets.io/v1 ClusterExternalSecret:
- [Ready, "", {status: {conditions: [Ready]}}]
- [Degraded, shop, {status: {conditions: [Ready], failedNamespaces: [{namespace: shop}]}}]
external-secrets.io/v1 ExternalSecret:
- [Ready, "", {status: {syncedResourceVersion: 2-9f, conditions: [Ready]}}]
- [Progressing, "generation 2, and the object is at generation 21", {metadata: {generation: 21}, status: {syncedResourceVersion: 2-9f, conditions: [Ready]}}]
- [Progressing, generation 1, {spec: {refreshPolicy: OnChange, refreshInterval: 0s}, status: {syncedResourceVersion: 1-9f, conditions: [Ready]}}]
- [Ready, "", {spec: {refreshPolicy: CreatedOnce}, status: {syncedResourceVersion: 1-9f, conditions: [Ready]}}]
- [Ready, "", {spec: {refreshInterval: "0"}, status: {syncedResourceVersion: 1-9f, conditions: [Ready]}}]
- [Progressing, SecretMissing, {status: {conditions: ["Ready:SecretMissing"]}}]
bitnami.com/v1alpha1 SealedSecret: [[Ready, "", {status: {conditions: [Synced]}}]]

cluster.x-k8s.io/v1beta2 Cluster:
- [Ready, "", {status: {phase: Provisioned, conditions: [Available, RollingOut=False]}}]
- [Degraded, Ready is False, {status: {phase: Provisioned, conditions: [Ready=False]}}]
- [Progressing, RollingOut, {status: {phase: Provisioned, conditions: [Available, RollingOut]}}]
- [Progressing, TopologyReconciled describes generation 1, {status: {phase: Provisioned, conditions: [Available@2, TopologyReconciled@1]}}]
cluster.x-k8s.io/v1beta1 Machine:
- [Ready, "", {status: {phase: Running, conditions: [Ready]}}]
- [Progressing, not Running, {status: {phase: Provisioned}}]
- [Failed, no such image, {status: {phase: Failed, failureReason: CreateError, failureMessage: no such image}}]
cluster.x-k8s.io/v1beta2 MachineDeployment:
- [Ready, "", {spec: {replicas: 2}, status: {phase: Running, replicas: 2, readyReplicas: 2, upToDateReplicas: 2}}]
- [Progressing, 1 of 2 updated replicas, {spec: {replicas: 2}, status: {phase: Running, replicas: 2, readyReplicas: 2, updatedReplicas: 1}}]
cluster.x-k8s.io/v1beta1 MachineHealthCheck: [[Ready, "", {status: {currentHealthy: 2, expectedMachines: 2, conditions: [RemediationAllowed]}}]]
controlplane.cluster.x-k8s.io/v1beta1 KubeadmControlPlane:
- [Ready, "", {spec: {version: v1.34.0}, status: {version: v1.34.0, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: [Ready]}}]
- [Progressing, status.version is v1.33.0, {spec: {version: v1.34.0}, status: {version: v1.33.0, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: [Ready]}}]
bootstrap.cluster.x-k8s.io/v1beta1 KubeadmConfigTemplate: [[Ready, exists, {}]]

pkg.crossplane.io/v1 Provider:
- [Ready, "", {status: {conditions: [Installed, Healthy]}}]
- [Progressing, no Healthy, {status: {conditions: [Installed]}}]
- [Progressing, "currentIdentifier is aws:v1", {spec: {package: "aws:v2"}, status: {currentIdentifier: "aws:v1", conditions: [Installed, Healthy]}}]
pkg.crossplane.io/v1 ProviderRevision: [[Ready, "", {status: {conditions: [RevisionHealthy]}}]]
apiextensions.crossplane.io/v1 CompositeResourceDefinition:
- [Ready, "", {status: {conditions: [Established]}}]
- [Progressing, no Offered condition, {spec: {claimNames: {kind: Queue}}, status: {conditions: [Established]}}]
ops.crossplane.io/v1alpha1 Operation: [[Ready, "", {status: {conditions: [Succeeded]}}], [Failed, PipelineError, {status: {conditions: ["Succeeded=False:PipelineError"]}}]]
ops.crossplane.io/v1alpha1 CronOperation: [[Ready, Scheduling, {status: {conditions: [Synced, Scheduling]}}]]
gcp.upbound.io/v1beta1 ProviderConfig: [[Ready, exists, {}]]
s3.aws.upbound.io/v1beta1 Bucket:
- [Ready, "", {status: {conditions: [Ready, Synced]}}]
- [Degraded, ReconcileError, {status: {conditions: [Ready, "Synced=False:ReconcileError"]}}]
s3.services.k8s.aws/v1alpha1 Bucket:
- [Ready, "", {status: {conditions: [ACK.ResourceSynced]}}]
- [Degraded, ACK.Terminal, {status: {conditions: [ACK.ResourceSynced, ACK.Terminal]}}]
core.cnrm.cloud.google.com/v1beta1 ConfigConnector:
- [Ready, "", {status: {healthy: true}}]
- [Degraded, no such account, {status: {healthy: false, errors: [no such account]}}]
run.cnrm.cloud.google.com/v1beta1 RunJob:
- [Ready, UpToDate, {status: {state: RUNNING, conditions: ["Ready:UpToDate"]}}]
karpenter.sh/v1 NodePool:
- [Ready, "", {status: {conditions: [Ready]}}]
- [Degraded, RegistrationFailed, {status: {conditions: [Ready, "NodeRegistrationHealthy=False:RegistrationFailed"]}}]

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
- [Degraded, ReconcileError, {status: {scale: {statusReplicas: 1/1}, conditions: ["Ready=False:ReconcileError"]}}]
opentelemetry.io/v1alpha1 Instrumentation: [[Ready, exists, {}]]
operator.victoriametrics.com/v1beta1 VMAgent: [[Ready, "", {status: {updateStatus: operational}}]]
elasticsearch.k8s.elastic.co/v1 Elasticsearch:
- [Ready, "", {spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 3}}]
- [Progressing, 2 of 3 available nodes, {spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 2}}]
kibana.k8s.elastic.co/v1 Kibana:
- [Ready, "", {status: {health: green}}]
- [Degraded, red, {status: {health: red}}]
- [Progressing, status.version is 9.0.1, {spec: {version: 9.1.0}, status: {health: green, version: 9.0.1}}]
- [Progressing, 1 of 2 available nodes, {spec: {count: 1}, status: {health: green, count: 2, availableNodes: 1}}]
metrics.keptn.sh/v1 Analysis: [[Ready, "", {status: {state: Completed, pass: true}}], [Degraded, pass is false, {status: {state: Completed, pass: false}}]]
metrics.keptn.sh/v1 KeptnMetric: [[Ready, "", {status: {value: "0"}}]]

postgresql.cnpg.io/v1 Cluster:
- [Ready, "", {status: {phase: Cluster in healthy state, conditions: [Ready]}}]
- [Progressing, Upgrading cluster, {status: {phase: Upgrading cluster, conditions: [Ready]}}]
- [Progressing, status.instances is 3, {spec: {instances: 2}, status: {phase: Cluster in healthy state, instances: 3}}]
- [Progressing, "status.image is pg:17.1", {spec: {imageName: "pg:17.2"}, status: {phase: Cluster in healthy state, image: "pg:17.1"}}]
- [Degraded, ContinuousArchivingFailing, {status: {phase: Cluster in healthy state, conditions: [Ready, "ContinuousArchiving=False:ContinuousArchivingFailing"]}}]
- [Ready, "", {status: {phase: Cluster in healthy state, conditions: [Ready, "LastBackupSucceeded=False:LastBackupFailed"]}}]
postgresql.cnpg.io/v1 Database: [[Ready, "", {status: {applied: true}}]]
postgresql.cnpg.io/v1 Backup:
- [Ready, "", {status: {phase: completed}}]
- [Failed, no bucket, {status: {phase: failed, error: no bucket}}]
postgresql.cnpg.io/v1 Pooler:
- [Ready, "", {spec: {instances: 2}, status: {instances: 2}}]
- [Degraded, no such image, {status: {instances: 1, phase: failed, phaseReason: no such image}}]
- [Progressing, inactive, {status: {instances: 1, phase: inactive}}]
postgresql.cnpg.io/v1 ScheduledBackup: [[Ready, exists, {}]]
postgres-operator.crunchydata.com/v1beta1 PostgresCluster:
- [Ready, "", {spec: {instances: [{replicas: 2}]}, status: {instances: [{readyReplicas: 2, updatedReplicas: 2}]}}]
psmdb.percona.com/v1 PerconaServerMongoDBBackup:
- [Ready, "", {status: {state: ready}}]
- [Failed, no bucket, {status: {state: error, error: no bucket}}]
k8s.mariadb.com/v1alpha1 SqlJob:
- [Ready, "", {status: {conditions: ["Complete:JobComplete"]}}]
- [Failed, JobFailed, {status: {conditions: ["Complete:JobFailed"]}}]
mongodbcommunity.mongodb.com/v1 MongoDBCommunity:
- [Ready, "", {spec: {members: 3}, status: {phase: Running, currentMongoDBMembers: 3}}]
- [Progressing, spec.members is 5, {spec: {members: 5}, status: {phase: Running, currentMongoDBMembers: 3}}]
psmdb.percona.com/v1 PerconaServerMongoDB:
- [Ready, ready, {status: {state: ready, conditions: [initializing, ready, sharding=False]}}]
- [Progressing, pendingSmartUpdate, {status: {state: ready, conditions: [ready, pendingSmartUpdate]}}]
mysql.oracle.com/v2 InnoDBCluster:
- [Ready, ONLINE, {spec: {instances: 3}, status: {cluster: {status: ONLINE, onlineInstances: 3}}}]
- [Progressing, 1 of 3 online instances, {spec: {instances: 3}, status: {cluster: {status: ONLINE, onlineInstances: 1}}}]
mongodb.com/v1 MongoDBUser:
- [Ready, "", {status: {phase: Updated}}]
redis.redis.opstreelabs.in/v1beta2 RedisCluster:
- [Ready, "", {spec: {clusterSize: 3}, status: {state: Ready, readyLeaderReplicas: 3, readyFollowerReplicas: 3}}]
- [Progressing, 3 of 5 ready leader replicas, {spec: {clusterSize: 5}, status: {state: Ready, readyLeaderReplicas: 3, readyFollowerReplicas: 3}}]
redis.redis.opstreelabs.in/v1beta2 RedisReplication:
- [Ready, cache-0, {status: {masterNode: cache-0}}]
- [Progressing, no status.masterNode, {status: {masterNode: ""}}]
opensearch.org/v1 OpensearchRole:
- [Ready, CREATED, {status: {state: CREATED}}]
- [Progressing, already exists, {status: {state: IGNORED, reason: role already exists}}]
- [Degraded, no access, {status: {state: ERROR, reason: no access}}]
datadoghq.com/v2alpha1 DatadogAgent:
- [Ready, "", {status: {agent: {state: Running, desired: 3, ready: 3}, clusterAgent: {state: Running, replicas: 2, readyReplicas: 2}}}]
- [Progressing, 1 of 3, {status: {agent: {state: Running, desired: 3, ready: 1}}}]
- [Progressing, 1 of 2, {status: {agent: {state: Running, desired: 3, ready: 3}, clusterAgent: {state: Running, replicas: 2, readyReplicas: 1}}}]
- [Progressing, Updating, {status: {agent: {state: Updating, desired: 3, ready: 3}}}]
- [Progressing, status.agent.ready, {status: {agent: {state: Running, desired: 0, ready: 0}}}]
- [Degraded, ReconcileError, {status: {agent: {state: Running, desired: 3, ready: 3}, conditions: [DatadogAgentReconcileError]}}]
secrets.hashicorp.com/v1beta1 VaultStaticSecret:
- [Ready, "", {status: {lastGeneration: 2, conditions: [Healthy, Ready]}}]
- [Ready, "", {status: {lastGeneration: 2}}]
- [Progressing, generation 1, {status: {lastGeneration: 1}}]
- [Degraded, Ready is False, {status: {lastGeneration: 2, conditions: [Healthy=False, Ready=False]}}]
apps.emqx.io/v2beta1 EMQX:
- [Ready, Ready is True, {status: {conditions: [Ready, Available, CoreNodesProgressing]}}]
- [Progressing, no Ready condition, {status: {conditions: [Available, CoreNodesProgressing]}}]
metal3.io/v1alpha1 BareMetalHost:
- [Ready, provisioned, {status: {operationalStatus: OK, provisioning: {state: externally provisioned}}}]
- [Ready, available, {spec: {online: true}, status: {operationalStatus: OK, provisioning: {state: available}}}]
- [Progressing, spec.online, {spec: {online: true, image: {url: disk.img}}, status: {operationalStatus: OK, provisioning: {state: available}}}]
- [Progressing, match profile, {status: {operationalStatus: OK, provisioning: {state: match profile}}}]
- [Degraded, no power, {status: {operationalStatus: error, errorMessage: no power, provisioning: {state: provisioned}}}]
kamaji.clastix.io/v1alpha1 TenantControlPlane:
- [Ready, Ready, {status: {kubernetesResources: {version: {status: Ready}}}}]
- [Progressing, Upgrading, {status: {kubernetesResources: {version: {status: Upgrading}}}}]
- [Progressing, v1.33.0, {spec: {kubernetes: {version: v1.33.0}}, status: {kubernetesResources: {version: {status: Ready, version: v1.32.0}}}}]
apps.foundationdb.org/v1beta2 FoundationDBCluster:
- [Ready, reconciled is 2, {status: {generations: {reconciled: 2}, health: {available: true}}}]
- [Progressing, generation 1, {status: {generations: {reconciled: 1}, health: {available: true}}}]
- [Progressing, status.health.available, {status: {generations: {reconciled: 2}, health: {}}}]
batch.volcano.sh/v1alpha1 Job:
- [Ready, Completed, {status: {state: {phase: Completed}}}]
- [Progressing, Running, {status: {state: {phase: Running}}}]
- [Failed, Terminated, {status: {state: {phase: Terminated}}}]
scheduling.volcano.sh/v1beta1 Queue: [[Ready, Open, {status: {state: Open}}], [Progressing, Closed, {status: {state: Closed}}]]
autoscaling.agones.dev/v1 FleetAutoscaler: [[Ready, is true, {status: {ableToScale: true}}], [Progressing, is false, {status: {ableToScale: false}}]]
clickhouse.altinity.com/v1 ClickHouseInstallation:
- [Ready, Completed, {status: {status: Completed, errors: [a host was down]}}]
- [Degraded, a host was down, {status: {status: Aborted, error: a host was down}}]
- [Degraded, the latest, {status: {status: Aborted, errors: [the latest, an older one]}}]
core.strimzi.io/v1 StrimziPodSet:
- [Ready, "", {status: {pods: 3, readyPods: 3, currentPods: 3}}]
- [Ready, "", {status: {pods: 0, readyPods: 0, currentPods: 0}}]
- [Progressing, no status.pods, {status: {observedGeneration: 2}}]
- [Progressing, 1 of 3 current pods, {status: {pods: 3, readyPods: 3, currentPods: 1}}]
kafka.strimzi.io/v1beta2 KafkaNodePool: [[Ready, "", {spec: {replicas: 3}, status: {replicas: 3}}]]
kafka.strimzi.io/v1beta2 Kafka:
- [Ready, "", {status: {conditions: [Warning, Ready]}}]
- [Degraded, NotReady, {status: {conditions: [NotReady]}}]
- [Progressing, kafkaVersion is 4.0.0, {spec: {kafka: {version: 4.1.0}}, status: {kafkaVersion: 4.0.0, conditions: [Ready]}}]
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
longhorn.io/v1beta2 Volume:
- [Ready, "", {status: {state: attached, robustness: healthy}}]
- [Ready, detached, {status: {state: detached, robustness: unknown, conditions: [Scheduled]}}]
- [Degraded, Scheduled is False, {status: {state: detached, robustness: unknown, conditions: [Scheduled=False]}}]
trident.netapp.io/v1 TridentBackendConfig: [[Ready, "", {status: {phase: Bound, lastOperationStatus: Success}}]]
protect.trident.netapp.io/v1 Schedule: [[Ready, exists, {}]]
velero.io/v1 Schedule: [[Ready, "", {status: {phase: Enabled}}]]
velero.io/v1 Restore:
- [Ready, "", {status: {phase: Completed, warnings: 2}}]
- [Failed, no such backup, {status: {phase: FailedValidation, validationErrors: [no such backup]}}]
- [Degraded, FinalizingPartiallyFailed, {status: {phase: FinalizingPartiallyFailed}}]
velero.io/v1 VolumeSnapshotLocation: [[Ready, exists, {}]]

keda.sh/v1alpha1 ScaledObject:
- [Ready, "", {status: {conditions: [Ready, Active=False, Fallback=Unknown]}}]
- [Degraded, Fallback, {status: {conditions: [Ready, Fallback]}}]
- [Degraded, HPAActive, {status: {conditions: [Ready, "HPAActive=False:FailedGetExternalMetric"]}}]
keda.sh/v1alpha1 TriggerAuthentication: [[Ready, exists, {}]]
eventing.keda.sh/v1alpha1 CloudEventSource: [[Ready, Active, {status: {conditions: [Active]}}]]
serving.knative.dev/v1 Service: [[Ready, "", {status: {conditions: [Ready]}}], [Progressing, no Ready, {status: {conditions: [RoutesReady]}}]]
serving.kserve.io/v1beta1 InferenceService:
- [Ready, "", {status: {conditions: [Ready], modelStatus: {transitionStatus: ""}}}]
- [Progressing, InProgress, {status: {conditions: [Ready], modelStatus: {transitionStatus: InProgress}}}]
- [Degraded, no model, {status: {conditions: [Ready=False], modelStatus: {lastFailureInfo: {message: no model}}}}]
flagger.app/v1beta1 Canary: [[Ready, "", {status: {phase: Initialized}}], [Degraded, Failed, {status: {phase: Failed}}]]
flagger.app/v1beta1 MetricTemplate: [[Ready, exists, {}]]
kubevirt.io/v1 VirtualMachine:
- [Ready, "", {status: {printableStatus: Running, conditions: [Ready]}}]
- [Progressing, Paused, {status: {conditions: [Ready, Paused]}}]
- [Degraded, Stopped, {status: {printableStatus: Stopped, conditions: ["Ready=False:VMINotExists"]}}]
- [Degraded, ErrorUnschedulable, {status: {printableStatus: ErrorUnschedulable}}]
- [Progressing, RestartRequired, {status: {conditions: [Ready, RestartRequired]}}]
- [Ready, "", {status: {conditions: [Ready, "LiveMigratable=False:DisksNotLiveMigratable"]}}]
cdi.kubevirt.io/v1beta1 DataVolume: [[Ready, "", {status: {phase: Succeeded}}]]
apps.kruise.io/v1alpha1 CloneSet:
- [Ready, "", {spec: {replicas: 2}, status: {observedGeneration: 2, updatedAvailableReplicas: 2}}]
- [Ready, "", {spec: {replicas: 3}, status: {observedGeneration: 2, availableReplicas: 3, updatedReadyReplicas: 1, expectedUpdatedReplicas: 1}}]
- [Progressing, of 3, {spec: {replicas: 3}, status: {observedGeneration: 2, availableReplicas: 3, updatedReadyReplicas: 1, expectedUpdatedReplicas: 3}}]
- [Progressing, 2 of 3 available, {spec: {replicas: 3}, status: {observedGeneration: 2, availableReplicas: 2, updatedReadyReplicas: 1, expectedUpdatedReplicas: 1}}]
- [Progressing, over quota, {status: {observedGeneration: 2, conditions: [{type: FailedScale, status: "True", message: over quota}]}}]
apps.kruise.io/v1alpha1 SidecarSet:
- [Ready, 2 of 2, {status: {observedGeneration: 2, matchedPods: 2, readyPods: 2, updatedReadyPods: 2}}]
- [Ready, NotUpdate, {spec: {updateStrategy: {type: NotUpdate}}, status: {observedGeneration: 2, matchedPods: 2, readyPods: 2}}]
- [Progressing, 1 of 2, {status: {observedGeneration: 2, matchedPods: 2, readyPods: 2, updatedReadyPods: 1}}]
apps.kruise.io/v1alpha1 ImagePullJob:
- [Ready, 2 of 2, {status: {desired: 2, succeeded: 2, completionTime: "2030-01-01T00:00:00Z"}}]
- [Ready, 2 of 2, {spec: {completionPolicy: {type: Never}}, status: {desired: 2, succeeded: 2}}]
- [Progressing, 1 of 2, {status: {desired: 2, succeeded: 1, active: 1}}]
- [Degraded, node-b, {status: {desired: 2, active: 1, failedNodes: [node-b]}}]
- [Failed, node-b, {status: {desired: 2, succeeded: 1, failedNodes: [node-b], completionTime: "2030-01-01T00:00:00Z"}}]
apps.kruise.io/v1alpha1 DaemonSet: [[Ready, "", {status: {observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}}]]
apps.kruise.io/v1alpha1 AdvancedCronJob: [[Ready, "", {status: {type: Job}}]]
apps.openshift.io/v1 DeploymentConfig: [[Ready, "", {status: {availableReplicas: 1, conditions: ["Progressing:NewReplicationControllerAvailable"]}}]]
operator.openshift.io/v1 IngressController: [[Ready, "", {status: {conditions: [Available, Degraded=False]}}]]
machineconfiguration.openshift.io/v1 MachineConfigPool:
- [Ready, Updated, {status: {machineCount: 2, readyMachineCount: 2, conditions: [Updated]}}]
- [Progressing, Updating, {status: {machineCount: 2, conditions: [Updated=False, Updating]}}]
operators.coreos.com/v1alpha1 Subscription:
- [Ready, "", {status: {state: AtLatestKnown, installedCSV: shop.v2}}]
- [Progressing, currentCSV is shop.v3, {status: {state: AtLatestKnown, installedCSV: shop.v2, currentCSV: shop.v3}}]
operators.coreos.com/v1alpha1 ClusterServiceVersion:
- [Ready, "", {status: {phase: Succeeded}}]
- [Progressing, "InstallReady, not Succeeded", {status: {phase: InstallReady}}]
- [Degraded, Failed, {status: {phase: Failed}}]
operators.coreos.com/v1alpha1 InstallPlan:
- [Ready, "", {status: {phase: Complete}}]
- [Failed, Failed, {status: {phase: Failed}}]
operators.coreos.com/v1alpha1 CatalogSource: [[Ready, "", {status: {connectionState: {lastObservedState: READY}}}]]
operators.coreos.com/v1 OperatorGroup: [[Ready, "", {status: {lastUpdated: "2030-01-01T00:00:00Z"}}]]
tekton.dev/v1 Pipeline: [[Ready, exists, {}]]
tekton.dev/v1 TaskRun:
- [Ready, "", {status: {conditions: [Succeeded]}}]
- [Progressing, Running, {status: {conditions: ["Succeeded=Unknown:Running"]}}]
- [Failed, TaskRunTimeout, {status: {conditions: ["Succeeded=False:TaskRunTimeout"]}}]
triggers.tekton.dev/v1alpha1 ClusterInterceptor:
- [Ready, "", {status: {address: {url: "https://example.test"}}}]
kubeflow.org/v1 PyTorchJob:
- [Ready, "", {status: {conditions: [Created, Running=False, Succeeded]}}]
- [Failed, Failed, {status: {conditions: [Created, Failed]}}]
ray.io/v1 RayCluster:
- [Ready, "", {status: {state: ready, desiredWorkerReplicas: 3, readyWorkerReplicas: 3}}]
- [Ready, "", {status: {state: ready, desiredWorkerReplicas: 3, availableWorkerReplicas: 3}}]
- [Progressing, 0 of 3, {status: {state: ready, desiredWorkerReplicas: 3, conditions: [HeadPodReady]}}]
- [Progressing, 1 of 3, {status: {state: ready, desiredWorkerReplicas: 3, readyWorkerReplicas: 1, availableWorkerReplicas: 2}}]
ray.io/v1 RayJob:
- [Ready, "", {status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}}]
- [Degraded, FAILED, {status: {jobDeploymentStatus: Retrying, jobStatus: FAILED}}]
- [Failed, Failed, {status: {jobDeploymentStatus: Failed, jobStatus: FAILED}}]
ray.io/v1 RayService:
- [Ready, "", {status: {conditions: [Ready]}}]
- [Progressing, UpgradeInProgress, {status: {conditions: [Ready, UpgradeInProgress]}}]
flink.apache.org/v1beta1 FlinkDeployment:
- [Ready, "", {spec: {job: {state: running}}, status: {jobStatus: {state: RUNNING}}}]
- [Progressing, CREATED, {spec: {job: {state: running}}, status: {jobManagerDeploymentStatus: READY, jobStatus: {state: CREATED}}}]
sparkoperator.k8s.io/v1beta2 SparkApplication:
- [Ready, "", {spec: {restartPolicy: {type: Always}}, status: {applicationState: {state: RUNNING}}}]
- [Progressing, not COMPLETED, {status: {applicationState: {state: RUNNING}}}]
- [Failed, out of memory, {status: {applicationState: {state: FAILED, errorMessage: out of memory}}}]
- [Degraded, SUBMISSION_FAILED, {status: {applicationState: {state: SUBMISSION_FAILED}}}]
sparkoperator.k8s.io/v1beta2 ScheduledSparkApplication:
- [Ready, "", {status: {scheduleState: Scheduled}}]
numaflow.numaproj.io/v1alpha1 Pipeline: [[Ready, "", {status: {phase: Running, conditions: [Deployed]}}]]

kyverno.io/v1 ClusterPolicy: [[Ready, "", {status: {ready: true}}]]
templates.gatekeeper.sh/v1 ConstraintTemplate:
- [Ready, "", {status: {created: true}}]
- [Progressing, "byPod b: observedGeneration describes generation 1", {status: {created: true, byPod: [{id: a, observedGeneration: 2}, {id: b, observedGeneration: 1}]}}]
expansion.gatekeeper.sh/v1beta1 ExpansionTemplate:
- [Ready, "", {status: {byPod: [{id: a, observedGeneration: 2}]}}]
constraints.gatekeeper.sh/v1beta1 RequiredLabels:
- [Ready, "", {status: {byPod: [{id: a, enforced: true}]}}]
- [Progressing, generation 1, {status: {byPod: [{id: a, enforced: true, observedGeneration: 1}]}}]
policy.open-cluster-management.io/v1 Policy: [[Ready, "", {status: {compliant: Compliant}}], [Degraded, NonCompliant, {status: {compliant: NonCompliant}}]]
work.karmada.io/v1alpha2 ResourceBinding:
- [Ready, "", {status: {conditions: [Scheduled, FullyApplied], aggregatedStatus: [{health: Healthy}]}}]
- [Degraded, west, {status: {conditions: [Scheduled, FullyApplied], aggregatedStatus: [{clusterName: west, health: Unhealthy}]}}]
operator.tigera.io/v1 Goldmane:
- [Ready, "", {}]
operator.tigera.io/v1 TigeraStatus:
- [Ready, Available, {status: {conditions: [Available, Degraded=False, Progressing=False]}}]
- [Progressing, Progressing, {status: {conditions: [Available, Degraded=False, Progressing]}}]
- [Degraded, PodFailure, {status: {conditions: [Available=False, "Degraded:PodFailure", Progressing=False]}}]
