{{- /* (list $ COMPONENT...): the plant's pods of those components, as a peer. */}}
{{- define "linewarden.peer" -}}
- podSelector:
    matchLabels: {{- include "linewarden.selector" (list (first .) "") | nindent 6 }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: {{ toJson (rest .) }}}]
{{- end }}

{{- /* (list $ COMPONENT) or (list $ "" NAME) */}}
{{- define "linewarden.policy" -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "linewarden.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "linewarden.selector" (slice . 0 2) | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{ include "linewarden.policy" (list . "" "plant") }}
  # Nothing gets in but by the policies below, and nothing calls out.
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{- include "linewarden.selector" (list . "") | nindent 14 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $policy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- range $door, $ports := dict "gateway" (list 50051 9464) "console" (list 8050) }}
{{ include "linewarden.policy" (list $ $door) }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range $ports }}
        - port: {{ . }}
        {{- end }}
      {{- with $policy.clients }}
      from:
        {{- include "linewarden.peer" (list $ "test") | nindent 8 }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- range list "queue" "ledger" }}
{{ include "linewarden.policy" (list $ .) }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379}]
      from: {{- include "linewarden.peer" (list $ "gateway" "console" "ray") | nindent 8 }}
{{- end }}
{{ include "linewarden.policy" (list . "minio") }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9000}]
      from:
        {{- include "linewarden.peer" (list . "gateway" "console" "ray" "reader") | nindent 8 }}
        {{- with $policy.dataTeams }}{{ toYaml . | nindent 8 }}{{ end }}
{{ include "linewarden.policy" (list . "ray") }}
  policyTypes: [Ingress]
  ingress:
    - from: {{- include "linewarden.peer" (list . "ray") | nindent 8 }}
    - ports: [{port: 8265}, {port: 8000}]
      from: {{ toJson $policy.kuberay }}
{{ include "linewarden.policy" (list . "ray" "autoscaler") }}
      ray.io/node-type: head
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}, {port: 6443}]
      {{- with $policy.apiServer }}
      to: {{ toJson . }}
      {{- end }}
{{- end }}
