# Sets the sourceRevision of each gate that Flux applies. Every commit then changes the gate, so Flux waits for the
# operator even while that is down.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: installgate-source-revision
  labels:
    app.kubernetes.io/name: installgate
spec:
  paramKind: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
  matchConstraints:
    resourceRules:
    - {apiGroups: [installgate.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [installgates]}
    objectSelector:
      matchExpressions:
      - {key: kustomize.toolkit.fluxcd.io/name, operator: Exists}
      - {key: kustomize.toolkit.fluxcd.io/namespace, operator: Exists}
  matchConditions:
  - name: applied-by-this-kustomization
    expression: >-
      object.metadata.labels['kustomize.toolkit.fluxcd.io/name'] == params.metadata.name
      && object.metadata.labels['kustomize.toolkit.fluxcd.io/namespace'] == params.metadata.namespace
      && has(params.status) && has(params.status.lastAttemptedRevision) && has(object.spec)
  # Anyone who may write a gate can give it those labels, and must not learn the revision that way.
  - name: may-know-its-revision
    expression: >-
      params.?status.?inventory.?entries.orValue([]).exists(entry,
      entry.id == request.namespace + '_' + object.metadata.name + '_installgate.io_InstallGate')
      || authorizer.group('kustomize.toolkit.fluxcd.io').resource('kustomizations')
      .namespace(params.metadata.namespace).name(params.metadata.name).check('get').allowed()
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'add', path: '/spec/sourceRevision', value: params.status.lastAttemptedRevision}]"
  # If the gate were applied unchanged, Flux could read its last result.
  failurePolicy: Fail
  reinvocationPolicy: Never
---
# For Kustomizations in the gate's own namespace.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: installgate-source-revision
  labels:
    app.kubernetes.io/name: installgate
spec:
  policyName: installgate-source-revision
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# Copy this for each other namespace that has Kustomizations.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: installgate-source-revision-flux-system
  labels:
    app.kubernetes.io/name: installgate
spec:
  policyName: installgate-source-revision
  paramRef: {namespace: flux-system, selector: {}, parameterNotFoundAction: Allow}
