{{- define "linewarden.bucketEnv" -}}
{{- $external := .Values.archive.external -}}
{{- $servers := include "linewarden.secret" (list . "servers") -}}
{{- if $external.url -}}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_S3_ACCESS_KEY" $external.secret "access-key") }}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_S3_SECRET_KEY" $external.secret "secret-key") }}
{{- else -}}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_S3_ACCESS_KEY" $servers "s3-access-key") }}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_S3_SECRET_KEY" $servers "s3-secret-key") }}
{{- end }}
{{- include "linewarden.variables" (dict
  "LINEWARDEN_S3_URL" ($external.url | default (printf "http://%s-minio:9000" (include "linewarden.name" .)))
  "LINEWARDEN_S3_BUCKET" .Values.archive.bucket
  "LINEWARDEN_S3_REGION" .Values.archive.region
) }}
{{- end }}

{{/* How any service finds the plant's servers. */}}
{{- define "linewarden.plantEnv" -}}
{{- $name := include "linewarden.name" . -}}
{{- $servers := include "linewarden.secret" (list . "servers") -}}
{{- $own := dict "LINEWARDEN_FOLDER" "/data" -}}
{{- with .Values.queue.externalSecret -}}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_QUEUE_URL" . "url") }}
{{- else -}}
{{ include "linewarden.fromSecret" (list "QUEUE_PASSWORD" $servers "queue-password") }}
{{- $urls := list -}}
{{- range until (int .Values.queue.count) -}}
{{- $urls = append $urls (printf "redis://:$(QUEUE_PASSWORD)@%s-queue-%d:6379" $name .) -}}
{{- end -}}
{{- $_ := set $own "LINEWARDEN_QUEUE_URL" (join " " $urls) -}}
{{- end }}
{{ with .Values.ledger.externalSecret -}}
{{ include "linewarden.fromSecret" (list "LINEWARDEN_LEDGER_URL" . "url") }}
{{- else -}}
{{ include "linewarden.fromSecret" (list "LEDGER_PASSWORD" $servers "ledger-password") }}
{{- $_ := set $own "LINEWARDEN_LEDGER_URL" (printf "redis://:$(LEDGER_PASSWORD)@%s-ledger:6379" $name) -}}
{{- end }}
{{ include "linewarden.bucketEnv" . }}
{{- with .Values.queue.lines }}{{ $_ := set $own "LINEWARDEN_QUEUE_LINES" . }}{{ end }}
{{- if .Values.trustedCaSecret }}{{ $_ := set $own "SSL_CERT_FILE" "/etc/linewarden/trusted/ca.crt" }}{{ end }}
{{- range $key, $value := .Values.settings }}{{ $_ := set $own (print "LINEWARDEN_" $key) $value }}{{ end }}
{{- include "linewarden.variables" $own }}
{{- include "linewarden.quietEnv" . }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Libraries that would report usage, or ask a cloud's metadata address. */}}
{{- define "linewarden.quietEnv" -}}
{{- include "linewarden.variables" (dict
  "OPENVINO_TELEMETRY_OPTOUT" "1"
  "NNCF_CI" "1"
  "ORT_DISABLE_TELEMETRY" "1"
  "AWS_EC2_METADATA_DISABLED" "true"
) }}
{{- end }}

{{- define "linewarden.plantMounts" -}}
- {name: data, mountPath: /data}
- {name: tmp, mountPath: /tmp}
{{- if .Values.trustedCaSecret }}
- {name: trusted, mountPath: /etc/linewarden/trusted, readOnly: true}
{{- end }}
{{- end }}

{{/* All of those but `data`. */}}
{{- define "linewarden.plantVolumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.trustedCaSecret }}
- name: trusted
  secret: {secretName: {{ . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
{{- end }}

{{/* The gateway and the console are the plant's doors. Their files change in place, with no restart. */}}
{{- define "linewarden.doorEnv" -}}
{{ include "linewarden.plantEnv" . }}
- {name: LINEWARDEN_TOKENS, value: /etc/linewarden/door/tokens.yaml}
{{- if .Values.tls.enabled }}
- {name: LINEWARDEN_TLS_CERT, value: /etc/linewarden/door/tls.crt}
- {name: LINEWARDEN_TLS_KEY, value: /etc/linewarden/door/tls.key}
{{- else }}
- {name: LINEWARDEN_ALLOW_PLAINTEXT, value: "true"}
{{- end }}
{{- end }}

{{- define "linewarden.doorMounts" -}}
{{ include "linewarden.plantMounts" . }}
- {name: door, mountPath: /etc/linewarden/door, readOnly: true}
{{- end }}

{{- define "linewarden.doorVolumes" -}}
{{ include "linewarden.plantVolumes" . }}
- name: door
  projected:
    defaultMode: 0440
    sources:
      - secret:
          name: {{ include "linewarden.secret" (list . "tokens") | quote }}
          items: [{key: tokens.yaml, path: tokens.yaml}]
      {{- if .Values.tls.enabled }}
      - secret:
          name: {{ include "linewarden.secret" (list . "tls") | quote }}
          items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
      {{- end }}
      {{- with .Values.tls.clientSecret }}
      - secret:
          name: {{ . | quote }}
          items: [{key: ca.crt, path: clients.crt}]
      {{- end }}
{{- end }}

{{/*
(list $ PORT). Alive: its event loop turns. Ready: it has started, and is not draining. Neither
depends on Redis or Ray, without which a gateway must still answer on time.
*/}}
{{- define "linewarden.doorProbes" -}}
{{- $at := printf "port: %s, scheme: %s" (last .) (ternary "HTTPS" "HTTP" (first .).Values.tls.enabled) -}}
startupProbe:
  httpGet: {path: /healthz, {{ $at }}}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, {{ $at }}}
  periodSeconds: 10
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, {{ $at }}}
  periodSeconds: 2
  timeoutSeconds: 2
{{- end }}
