{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "linewarden.metadata" (list . "monitoring") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "linewarden.selector" (list . "") | nindent 6 }}
  endpoints:
    {{- range list "monitor" "console" }}
    - port: {{ . }}
      interval: 15s
      authorization:
        credentials: {name: {{ include "linewarden.secret" (list $ "tokens") | quote }}, key: monitor}
      {{- if $.Values.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ include "linewarden.serverName" $ | quote }}
        ca: {secret: {name: {{ include "linewarden.secret" (list $ "tls") | quote }}, key: ca.crt}}
      {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "linewarden.metadata" (list . "monitoring") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "linewarden.metadata" (list . "monitoring" "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  linewarden.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
