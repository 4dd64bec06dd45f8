apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: {{ .Release.Name }}
spec:
  sourceRevision: "{{ .Release.Revision }}"
  links:
  - name: web
    budget: {{ .Values.budget }}
    waitFor:
    - apiVersion: apps/v1
      kind: Deployment
      name: {{ .Release.Name }}
