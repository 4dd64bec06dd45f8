apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: {{ .Release.Name }}
spec:
  revision: "{{ .Release.Revision }}"
  links:
  - name: web
    budget: {{ .Values.budget }}
    waitFor:
    - apiVersion: apps/v1
      kind: Deployment
      name: {{ .Release.Name }}
      require: metadata.annotations['example.com/revision'] == gate.revision
