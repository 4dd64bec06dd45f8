# For each kind: [verdict, part of the message, object]. mod.rs explains the shorthand.
apps/v1 Deployment:
- [Ready, 3 of 3 replicas available, {spec: {replicas: 3}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3}}]
- [Ready, 0 of 0, {spec: {replicas: 0}, status: {observedGeneration: 2}}]
- [Ready, 1 of 1, {spec: {paused: true}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}}]
- [Progressing, not observed any generation, {spec: {replicas: 0}, status: {}}]
- [Progressing, 2 old replicas still running, {spec: {replicas: 0}, status: {observedGeneration: 2, replicas: 2}}]
- [Progressing, 2 of 3 replicas updated, {spec: {replicas: 3}, status: {observedGeneration: 2, replicas: 4, updatedReplicas: 2, availableReplicas: 3}}]
- [Progressing, 1 old replica still running, {spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2, conditions: [Available]}}]
- [Progressing, 1 of 2 replicas available, {spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1}}]
- [Progressing, "paused: 0 of 2 replicas updated", {spec: {replicas: 2, paused: true}, status: {observedGeneration: 2, replicas: 2, availableReplicas: 2}}]
- [Degraded, ProgressDeadlineExceeded, {status: {observedGeneration: 2, conditions: ["Progressing=False:ProgressDeadlineExceeded"]}}]
- [Degraded, FailedCreate, {status: {observedGeneration: 2, conditions: ["ReplicaFailure:FailedCreate"]}}]
- [Progressing, "terminating, held by finalizers a.test/x", {metadata: {deletionTimestamp: "2030-01-01T00:00:00Z", finalizers: [a.test/x]}, spec: {replicas: 0}, status: {observedGeneration: 2}}]
apps/v1 StatefulSet:
- [Ready, 2 of 2 replicas ready, {spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2, currentRevision: new, updateRevision: new}}]
- [Ready, 0 of 0, {spec: {replicas: 0}, status: {observedGeneration: 2, currentRevision: old, updateRevision: new}}]
- [Ready, 5 of 5, {spec: {replicas: 5, updateStrategy: {rollingUpdate: {partition: 3}}}, status: {observedGeneration: 2, replicas: 5, readyReplicas: 5, updatedReplicas: 2, currentRevision: old, updateRevision: new}}]
- [Ready, 2 of 2, {spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 9}}}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, currentRevision: old, updateRevision: new}}]
- [Ready, 2 of 2, {spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, currentRevision: old, updateRevision: new}}]
- [Progressing, 0 of 2 replicas ready, {spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, replicas: 2}}]
- [Progressing, 1 of 2 replicas updated, {spec: {replicas: 5, updateStrategy: {rollingUpdate: {partition: 3}}}, status: {observedGeneration: 2, replicas: 5, readyReplicas: 5, updatedReplicas: 1}}]
- [Progressing, revision new has not replaced old, {status: {observedGeneration: 2, replicas: 1, readyReplicas: 1, updatedReplicas: 1, currentRevision: old, updateRevision: new}}]
- [Progressing, 0 of 1 replicas available, {spec: {minReadySeconds: 30}, status: {observedGeneration: 2, replicas: 1, readyReplicas: 1, updatedReplicas: 1}}]
- [Progressing, 1 old replica, {status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2}}]
apps/v1 DaemonSet:
- [Ready, 4 of 4 pods available, {status: {observedGeneration: 2, desiredNumberScheduled: 4, updatedNumberScheduled: 4, numberAvailable: 4}}]
- [Ready, 0 of 0, {status: {observedGeneration: 2, desiredNumberScheduled: 0}}]
- [Ready, 4 of 4, {spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 4, numberAvailable: 4}}]
- [Progressing, not observed any generation, {status: {desiredNumberScheduled: 0, numberReady: 0}}]
- [Progressing, not observed any generation, {metadata: {generation: null}, status: {desiredNumberScheduled: 0}}]
- [Progressing, 3 of 4 pods updated, {status: {observedGeneration: 2, desiredNumberScheduled: 4, updatedNumberScheduled: 3, numberAvailable: 4}}]
- [Progressing, 0 of 4 pods available, {spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 4}}]
apps/v1 ReplicaSet:
- [Ready, 1 of 1, {status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}}]
- [Degraded, 0 of 1, {status: {observedGeneration: 2, conditions: [ReplicaFailure]}}]
v1 ReplicationController:
- [Ready, 1 of 1, {status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}}]
batch/v1 Job:
- [Ready, complete, {status: {failed: 1, conditions: [Complete]}}]
- [Progressing, "1 of 3 completions, 1 active, 4 failed", {spec: {completions: 3}, status: {succeeded: 1, active: 1, failed: 4}}]
- [Progressing, "suspended: 0 of 1", {spec: {suspend: true}, status: {conditions: [Suspended]}}]
- [Progressing, 1 of 1, {status: {succeeded: 1, conditions: [SuccessCriteriaMet, Failed=False]}}]
- [Failed, BackoffLimitExceeded, {status: {conditions: ["Failed:BackoffLimitExceeded"]}}]
- [Failed, DeadlineExceeded, {status: {conditions: ["FailureTarget:DeadlineExceeded"]}}]
# Removed by its TTL, and by somebody before that.
- [Progressing, terminating, {metadata: {deletionTimestamp: "2030-01-01T00:00:59Z"}, spec: {ttlSecondsAfterFinished: 60}, status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}]}}]
batch/v1 CronJob:
- [Ready, scheduled, {status: {}}]
- [Ready, suspended, {spec: {suspend: true}, status: {}}]
v1 Pod:
- [Ready, running and ready, {status: {phase: Running, conditions: [Ready]}}]
- [Ready, succeeded, {status: {phase: Succeeded, conditions: ["Ready=False:PodCompleted"]}}]
- [Progressing, ContainersNotReady, {status: {phase: Running, conditions: ["Ready=False:ContainersNotReady"]}}]
- [Progressing, phase is Pending, {status: {phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}}]
- [Progressing, SchedulingGated, {status: {phase: Pending, conditions: ["PodScheduled=False:SchedulingGated"]}}]
- [Degraded, Unschedulable, {status: {phase: Pending, conditions: ["PodScheduled=False:Unschedulable"]}}]
- [Degraded, init container setup is in CrashLoopBackOff, {status: {phase: Pending, initContainerStatuses: [{name: setup, state: {waiting: {reason: CrashLoopBackOff}}}]}}]
- [Failed, "container app exited with code 137: OOMKilled", {status: {phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}}]
- [Failed, Evicted, {status: {phase: Failed, reason: Evicted}}]
- [Progressing, "container app still runs shop:1, not shop:2", {spec: {containers: [{name: app, image: "shop:2"}]}, status: {phase: Running, conditions: [Ready], containerStatuses: [{name: app, image: "shop:1"}]}}]
- [Ready, running, {spec: {containers: [{name: app, image: shop}]}, status: {phase: Running, conditions: [Ready], containerStatuses: [{name: app, image: "docker.io/library/shop:latest"}]}}]
- [Ready, running, {spec: {containers: [{name: app, image: "shop:2"}]}, status: {phase: Running, conditions: [Ready], containerStatuses: [{name: app, image: "sha256:0a1b"}]}}]
# Never edited, so this is another tag of the same image.
- [Ready, running, {metadata: {generation: 1}, spec: {containers: [{name: app, image: "shop:2"}]}, status: {phase: Running, conditions: [Ready], containerStatuses: [{name: app, image: "shop:stable"}]}}]
- [Degraded, Infeasible, {status: {phase: Running, conditions: [Ready, "PodResizePending:Infeasible"]}}]
- [Progressing, PodResizeInProgress, {status: {phase: Running, conditions: [Ready, PodResizeInProgress]}}]
- [Progressing, status.resize is Deferred, {status: {phase: Running, resize: Deferred, conditions: [Ready]}}]
v1 Service:
- [Ready, external IP 198.51.100.4, {spec: {type: LoadBalancer, externalIPs: [198.51.100.4]}}]
- [Ready, exists, {spec: {type: ClusterIP, clusterIP: None}}]
- [Ready, lb.example.test, {spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: lb.example.test}]}}}]
- [Progressing, no load balancer address, {spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{}]}}}]
networking.k8s.io/v1 Ingress:
- [Ready, 192.0.2.7, {status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}}]
- [Progressing, no load balancer address, {status: {loadBalancer: {}}}]
v1 PersistentVolumeClaim:
- [Ready, Bound, {status: {phase: Bound}}]
- [Progressing, "Pending, not Bound", {status: {phase: Pending}}]
- [Degraded, Lost, {status: {phase: Lost}}]
v1 PersistentVolume:
- [Ready, Available, {status: {phase: Available}}]
- [Progressing, Released, {status: {phase: Released}}]
v1 ResourceQuota:
- [Ready, in force, {spec: {hard: {pods: "5"}}, status: {hard: {pods: "5"}, used: {pods: "0"}}}]
- [Progressing, pods has not been counted, {spec: {hard: {pods: "9"}}, status: {hard: {pods: "5"}, used: {pods: "0"}}}]
v1 Node:
- [Progressing, taint node.kubernetes.io/not-ready, {spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}, status: {conditions: [Ready]}}]
- [Progressing, agent-not-ready, {spec: {taints: [{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]}, status: {conditions: [Ready]}}]
- [Ready, Ready is True, {spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: gpu, effect: NoSchedule}]}, status: {conditions: [Ready]}}]
- [Ready, Ready is True, {status: {conditions: [Ready, DiskPressure=False]}}]
- [Progressing, NetworkUnavailable, {status: {conditions: [Ready, NetworkUnavailable]}}]
- [Progressing, Unknown, {status: {conditions: [Ready=Unknown]}}]
- [Degraded, KubeletNotReady, {status: {conditions: ["Ready=False:KubeletNotReady"]}}]
v1 Namespace:
- [Ready, Active, {status: {phase: Active}}]
- [Progressing, Terminating, {status: {phase: Terminating}}]
v1 ConfigMap:
- [Ready, exists, {}]
v1 Secret:
- [Ready, exists, {type: Opaque}]
- [Ready, exists, {type: kubernetes.io/service-account-token, data: {token: ""}}]
- [Progressing, no token yet, {type: kubernetes.io/service-account-token, data: {namespace: ""}}]
v1 Endpoints:
- [Ready, 1 of 2 addresses ready, {subsets: [{addresses: [{}], notReadyAddresses: [{}]}]}]
- [Progressing, 0 of 2 addresses ready, {subsets: [{notReadyAddresses: [{}, {}]}]}]
- [Progressing, no address yet, {}]
discovery.k8s.io/v1 EndpointSlice:
- [Ready, 1 of 2, {endpoints: [{addresses: [198.51.100.4]}, {conditions: {ready: false}}]}]
- [Progressing, 0 of 1, {endpoints: [{conditions: {ready: false}}]}]
admissionregistration.k8s.io/v1 MutatingWebhookConfiguration:
- [Ready, exists, {webhooks: [{name: a, clientConfig: {service: {name: hook}, caBundle: LS0t}}]}]
- [Progressing, webhook b has no caBundle, {webhooks: [{name: a, clientConfig: {service: {name: hook}, caBundle: LS0t}}, {name: b, clientConfig: {service: {name: hook}}}]}]
- [Progressing, no caBundle, {webhooks: [{name: a, clientConfig: {service: {name: hook}, caBundle: Cg==}}]}]
admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration:
- [Ready, exists, {webhooks: [{name: a, clientConfig: {url: "https://example.test"}}]}]
- [Progressing, no caBundle, {metadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}, webhooks: [{name: a, clientConfig: {url: "https://example.test"}}]}]
apiregistration.k8s.io/v1 APIService:
- [Ready, Available, {status: {conditions: [Available]}}]
- [Degraded, MissingEndpoints, {status: {conditions: ["Available=False:MissingEndpoints"]}}]
apiextensions.k8s.io/v1 CustomResourceDefinition:
- [Ready, Established, {status: {conditions: [NamesAccepted, Established]}}]
- [Progressing, no Established condition, {status: {conditions: null}}]
- [Progressing, Installing, {status: {conditions: [NamesAccepted, "Established=False:Installing"]}}]
- [Degraded, KindConflict, {status: {conditions: ["NamesAccepted=False:KindConflict", Established]}}]
- [Progressing, conversion webhook has no caBundle, {spec: {conversion: {webhook: {clientConfig: {service: {name: hook}}}}}, status: {conditions: [Established]}}]
- [Ready, Established, {metadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}, spec: {conversion: {strategy: None}}, status: {conditions: [Established]}}]
autoscaling/v2 HorizontalPodAutoscaler:
- [Progressing, "is 1, below the minimum of 3", {spec: {minReplicas: 3, maxReplicas: 6}, status: {currentReplicas: 1, conditions: [AbleToScale]}}]
- [Progressing, "is 8, above the maximum of 6", {spec: {minReplicas: 3, maxReplicas: 6}, status: {currentReplicas: 8, conditions: [AbleToScale]}}]
- [Ready, AbleToScale, {spec: {minReplicas: 3, maxReplicas: 6}, status: {currentReplicas: 6, conditions: [AbleToScale]}}]
- [Ready, AbleToScale, {status: {conditions: [AbleToScale, ScalingActive, ScalingLimited]}}]
- [Ready, AbleToScale, {status: {conditions: [AbleToScale, "ScalingActive=False:ScalingDisabled"]}}]
- [Degraded, FailedGetResourceMetric, {status: {conditions: [AbleToScale, "ScalingActive=False:FailedGetResourceMetric"]}}]
- [Progressing, no AbleToScale condition, {status: {desiredReplicas: 0}}]
autoscaling/v1 HorizontalPodAutoscaler:
- [Ready, AbleToScale, {metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"AbleToScale","status":"True"}]'}}}]
policy/v1 PodDisruptionBudget:
- [Ready, 2 of 2, {status: {observedGeneration: 2, currentHealthy: 2, desiredHealthy: 2, conditions: ["DisruptionAllowed=False:InsufficientPods"]}}]
- [Progressing, 1 of 2, {status: {observedGeneration: 2, currentHealthy: 1, desiredHealthy: 2}}]
- [Progressing, not observed, {status: {currentHealthy: 0, desiredHealthy: 0}}]
- [Degraded, SyncFailed, {status: {observedGeneration: 2, conditions: ["DisruptionAllowed=False:SyncFailed"]}}]
installgate.io/v1alpha1 InstallGate:
- [Ready, Passed, {status: {observedGeneration: 2, phase: Passed}}]
- [Progressing, no controller has finished with generation 2, {status: {observedGeneration: -1}}]
- [Progressing, Waiting at link db, {status: {observedGeneration: 2, phase: Waiting, currentLink: db}}]
- [Degraded, Failed at link db, {spec: {links: [{name: db}]}, status: {phase: Failed, currentLink: db, conditions: [Stalled]}}]
- [Failed, Failed at link db, {spec: {links: [{name: db, onFailure: Stop}]}, status: {phase: Failed, currentLink: db}}]
- [Failed, Failed at link db, {spec: {links: [{name: db}]}, status: {phase: Failed, currentLink: db, links: [{name: db, reason: PreconditionFailed}]}}]
- [Failed, Invalid, {status: {phase: Invalid}}]
