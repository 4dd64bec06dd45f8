apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  annotations:
    example.com/revision: "{{ .Release.Revision }}"
spec:
  # Helm reports a failed gate only once it has given up on the Deployment too.
  progressDeadlineSeconds: {{ .Values.budgetSeconds }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
      - name: web
        image: {{ .Values.image }}
