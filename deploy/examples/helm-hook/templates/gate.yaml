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
    - apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      name: {{ .Release.Name }}
