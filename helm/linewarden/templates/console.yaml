{{- $console := .Values.console -}}
{{- $selector := include "linewarden.selector" (list . "console") -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "linewarden.metadata" (list . "console") | nindent 2 }}
spec:
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: {{ include "linewarden.name" . }}-console
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "linewarden.pod" (list . .Values) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: console
          {{- include "linewarden.container" (list . "" $console.resources) | nindent 10 }}
          command: [linewarden, service, console]
          env:
            {{- include "linewarden.doorEnv" . | nindent 12 }}
            - {name: LINEWARDEN_CONSOLE, value: "0.0.0.0:8050"}
          ports:
            - {name: console, containerPort: 8050}
          {{- include "linewarden.doorProbes" (list . "console") | nindent 10 }}
          volumeMounts: {{- include "linewarden.doorMounts" . | nindent 12 }}
      volumes: {{- include "linewarden.doorVolumes" . | nindent 8 }}
  {{- include "linewarden.claim" (list . $console) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "linewarden.metadata" (list . "console") | nindent 2 }}
  annotations: {{ toJson $console.service.annotations }}
spec:
  type: {{ $console.service.type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: console, port: 8050, targetPort: console, appProtocol: {{ ternary "https" "http" .Values.tls.enabled }}}
