apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "linewarden.metadata" (list . "files") | nindent 2 }}
data:
  # With this file in its home, Ray does not ask cloud metadata addresses where it runs.
  ray_bootstrap_config.yaml: "{}"
  redis.sh: {{ .Files.Get "files/redis.sh" | quote }}
