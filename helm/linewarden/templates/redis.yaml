{{- $name := include "linewarden.name" . -}}
{{- range $server := list "queue" "ledger" }}
{{- $values := get $.Values $server }}
{{- $selector := include "linewarden.selector" (list $ $server) }}
{{- $isQueue := eq $server "queue" }}
{{- $count := int ($values.count | default 1) }}
{{- if not $values.externalSecret }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "linewarden.metadata" (list $ $server) | nindent 2 }}
spec:
  replicas: {{ $count }}
  podManagementPolicy: Parallel
  serviceName: {{ $name }}-{{ $server }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      {{- include "linewarden.pod" (list $ $.Values) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          {{- include "linewarden.container" (list $ $.Values.redis.image $values.resources) | nindent 10 }}
          command: [sh, /etc/linewarden/redis.sh, {{ $server }}]
          env:
            - {name: PASSWORD_FILE, value: /etc/linewarden/password}
            {{- if and $isQueue $.Values.settings.MAX_MIB }}
            - {name: LINEWARDEN_MAX_MIB, value: "{{ int $.Values.settings.MAX_MIB }}"}
            {{- end }}
          ports:
            - {name: redis, containerPort: 6379}
          startupProbe:  # a large ledger takes long to read
            exec: {command: [sh, /etc/linewarden/redis.sh, ready]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 900
          {{- range list "livenessProbe" "readinessProbe" }}
          {{ . }}:
            exec: {command: [sh, /etc/linewarden/redis.sh, ready]}
            periodSeconds: 10
            timeoutSeconds: 5
          {{- end }}
          volumeMounts:
            - {name: files, mountPath: /etc/linewarden, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: files
          projected:
            defaultMode: 0440
            sources:
              - configMap:
                  name: {{ $name }}-files
                  items: [{key: redis.sh, path: redis.sh}]
              - secret:
                  name: {{ include "linewarden.secret" (list $ "servers") | quote }}
                  items: [{key: {{ $server }}-password, path: password}]
  {{- if $isQueue }}
        - {name: data, emptyDir: {}}
  {{- else }}
  {{- include "linewarden.claim" (list $ $values) | nindent 2 }}
  {{- end }}
{{- /* A Service for each pod, whose address stays when the pod is replaced. */}}
{{- range until $count }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "linewarden.metadata" (list $ $server (ternary (print "queue-" .) $server $isQueue)) | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ $server }}-{{ . }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
{{- end }}
{{- end }}
