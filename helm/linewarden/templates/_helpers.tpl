{{/* What every object's name starts with. KubeRay takes 47 characters for a RayService. */}}
{{- define "linewarden.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-linewarden") (contains "linewarden" .Release.Name) -}}
{{- if gt (len $name) 40 }}{{ fail "choose a release name of at most 29 characters" }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "linewarden.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* (list $ servers|tokens|tls) */}}
{{- define "linewarden.secret" -}}
{{- $ := first . -}}
{{ get $.Values.existingSecrets (last .) | default (print (include "linewarden.name" $) "-" (last .)) }}
{{- end }}

{{- define "linewarden.serverName" -}}
{{ .Values.tls.serverName | default (print (include "linewarden.name" .) "-gateway." .Release.Namespace ".svc") }}
{{- end }}

{{/*
(list $ COMPONENT), or (list $ "") for the whole plant. It leaves out app.kubernetes.io/name, by which
KubeRay selects its own pods.
*/}}
{{- define "linewarden.selector" -}}
app.kubernetes.io/part-of: linewarden
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* (list $ COMPONENT) or (list $ COMPONENT SUFFIX): an object's name, namespace and labels. */}}
{{- define "linewarden.metadata" -}}
{{- $ := first . -}}
name: {{ include "linewarden.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "linewarden.selector" (list $ (index . 1)) | nindent 2 }}
  app.kubernetes.io/name: linewarden
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* (list $ PLACEMENT): what every pod has. */}}
{{- define "linewarden.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "runtimeClassName" }}
{{- with get (last $) $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "linewarden.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* (list $ IMAGE RESOURCES), with "" for linewarden's image: what every container has. */}}
{{- define "linewarden.container" -}}
image: {{ index . 1 | default (include "linewarden.image" (first .)) | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
{{ include "linewarden.confined" . }}
resources: {{ toJson (last .) }}
{{- end }}

{{/* (list $ VALUES): a StatefulSet's claim, which outlasts the release. */}}
{{- define "linewarden.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ (last .).storage | quote }}}}
      {{- with (last .).storageClass | default (first .).Values.storageClass }}
      storageClassName: {{ . | quote }}
      {{- end }}
{{- end }}

{{/* (list VARIABLE SECRET KEY) */}}
{{- define "linewarden.fromSecret" -}}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}}
{{- end }}

{{/* A dict as variables. Numbers go through JSON, or large ones would get an exponent. */}}
{{- define "linewarden.variables" -}}
{{- range $name, $value := . }}
- {name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
{{- end }}
{{- end }}

{{/* The resources of a container that runs one short command. */}}
{{- define "linewarden.small" -}}
requests: {cpu: 100m, memory: 256Mi}
limits: {memory: 512Mi}
{{- end }}
