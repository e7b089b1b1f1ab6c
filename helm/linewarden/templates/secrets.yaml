{{- /* Each value is made once, and read back from the cluster ever after. */ -}}
{{- $name := include "linewarden.name" . -}}

{{- if not .Values.existingSecrets.servers }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print $name "-servers")).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "linewarden.metadata" (list . "servers") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range list "queue-password" "ledger-password" "s3-access-key" "s3-secret-key" "reader-secret-key" "auth_token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
{{- end }}

{{- if not .Values.existingSecrets.tokens }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print $name "-tokens")).data | default dict }}
{{- $file := list }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "linewarden.metadata" (list . "tokens") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $token, $scope := merge (dict "monitor" (dict "roles" (list "read") "lines" "all")) .Values.tokens }}
  {{- if $scope }}
  {{- $secret := get $kept $token | b64dec | default (randAlphaNum 40) }}
  {{- $file = append $file (merge (dict "name" $token "sha256" (sha256sum $secret)) $scope) }}
  {{ $token | quote }}: {{ b64enc $secret }}
  {{- end }}
  {{- end }}
  tokens.yaml: {{ dict "format" 1 "tokens" $file | toYaml | b64enc }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.existingSecrets.tls) }}
{{- $found := lookup "v1" "Secret" .Release.Namespace (print $name "-tls") }}
{{- $kept := $found.data | default dict }}
{{- $names := list "localhost" }}
{{- $ips := list "127.0.0.1" }}
{{- range list "gateway" "gateways" "console" }}
{{- $service := print $name "-" . }}
{{- $names = concat $names (list $service (print $service "." $.Release.Namespace) (print $service "." $.Release.Namespace ".svc")) }}
{{- end }}
{{- range compact (append .Values.tls.hosts .Values.tls.serverName) }}
{{- if regexMatch "^[0-9.]+$" . }}{{ $ips = append $ips . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- /* Other hosts get a new certificate from the same authority, so clients need no change. */}}
{{- $hosts := concat $names $ips | join " " }}
{{- if ne $hosts (dig "metadata" "annotations" "linewarden/hosts" "" $found) }}
{{- $ca := "" }}
{{- if $kept }}{{ $ca = buildCustomCert (get $kept "ca.crt") (get $kept "ca.key") }}{{ else }}{{ $ca = genCA (print $name " authority") 3650 }}{{ end }}
{{- $signed := genSignedCert $name $ips $names 3650 $ca }}
{{- $kept = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "linewarden.metadata" (list . "tls") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    linewarden/hosts: {{ $hosts | quote }}
data: {{ toJson $kept }}
{{- end }}
