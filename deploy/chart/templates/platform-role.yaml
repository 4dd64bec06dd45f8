{{- if (.Values.platformRole).install }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}-platform
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
  annotations:
    # If it is deleted together with its parts, Kubernetes creates it again without its owner, and no install succeeds.
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
  - matchLabels: {installgate.io/aggregate-to-platform: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}-platform-kinds
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
    installgate.io/aggregate-to-platform: "true"
rules:
# RBAC cannot leave one resource out, so the core group is spelled out, without Secrets.
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes,
    pods, podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io, apps, autoscaling, batch,
    certificates.k8s.io, coordination.k8s.io, discovery.k8s.io, events.k8s.io, flowcontrol.apiserver.k8s.io,
    networking.k8s.io, node.k8s.io, policy, rbac.authorization.k8s.io, resource.k8s.io, scheduling.k8s.io,
    storage.k8s.io]
  resources: ["*"]
  verbs: [list]
# What many platforms install. A group that the cluster lacks does no harm.
- apiGroups: [acme.cert-manager.io, apiextensions.crossplane.io, argoproj.io, autoscaling.k8s.io, cert-manager.io,
    cilium.io, external-secrets.io, fluxcd.controlplane.io, gateway.envoyproxy.io, gateway.networking.k8s.io,
    helm.toolkit.fluxcd.io, image.toolkit.fluxcd.io, karpenter.sh, keda.sh, kustomize.toolkit.fluxcd.io, kyverno.io,
    metallb.io, monitoring.coreos.com, networking.istio.io, notification.toolkit.fluxcd.io, operators.coreos.com,
    pkg.crossplane.io, postgresql.cnpg.io, security.istio.io, snapshot.storage.k8s.io, source.toolkit.fluxcd.io,
    traefik.io, trust.cert-manager.io]
  resources: ["*"]
  verbs: [list]
{{- end }}
