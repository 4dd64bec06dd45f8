{{- $api := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}{{ $api = . }}{{ end }}
{{- end }}
{{- if and (.Values.fluxPolicy).install $api (.Capabilities.APIVersions.Has "kustomize.toolkit.fluxcd.io/v1/Kustomization") }}
{{- $name := print (include "installgate.name" .) "-source-revision" }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "installgate.labels" $ | nindent 4 }}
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
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "installgate.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- range .Values.fluxPolicy.namespaces }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels:
    {{- include "installgate.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef: {namespace: {{ quote . }}, selector: {}, parameterNotFoundAction: Allow}
{{- end }}
{{- end }}
