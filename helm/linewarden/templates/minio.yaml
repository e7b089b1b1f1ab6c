{{- if not .Values.archive.external.url }}
{{- $minio := .Values.archive.minio -}}
{{- $selector := include "linewarden.selector" (list . "minio") -}}
{{- $servers := include "linewarden.secret" (list . "servers") -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "linewarden.metadata" (list . "minio") | nindent 2 }}
spec:
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: {{ include "linewarden.name" . }}-minio
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "linewarden.pod" (list . .Values) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: minio
          {{- include "linewarden.container" (list . $minio.image $minio.resources) | nindent 10 }}
          command: [minio, server, --quiet, --address, ":9000", /data/buckets]
          env:
            {{- include "linewarden.fromSecret" (list "MINIO_ROOT_USER" $servers "s3-access-key") | nindent 12 }}
            {{- include "linewarden.fromSecret" (list "MINIO_ROOT_PASSWORD" $servers "s3-secret-key") | nindent 12 }}
            - {name: HOME, value: /tmp}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_CALLHOME_ENABLE, value: "off"}
            - {name: _MINIO_SCANNER, value: "off"}
          ports:
            - {name: s3, containerPort: 9000}
          startupProbe:
            httpGet: {path: /minio/health/live, port: s3}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /minio/health/live, port: s3}
            timeoutSeconds: 5
          readinessProbe:  # it takes writes
            httpGet: {path: /minio/health/cluster, port: s3}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  {{- include "linewarden.claim" (list . $minio) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "linewarden.metadata" (list . "minio") | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: s3, port: 9000, targetPort: s3}
---
# Gives data teams their read-only keys. A Job cannot be changed, so each revision has its own.
{{- $revision := list .Release.Revision .Chart.Version .Values | toJson | sha256sum | trunc 8 }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "linewarden.metadata" (list . "reader" (print "reader-" $revision)) | nindent 2 }}
spec:
  template:
    metadata:
      labels: {{- include "linewarden.selector" (list . "reader") | nindent 8 }}
    spec:
      {{- include "linewarden.pod" (list . .Values) | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      containers:
        - name: reader
          {{- include "linewarden.container" (list . "" (include "linewarden.small" . | fromYaml)) | nindent 10 }}
          command: [linewarden, service, reader]
          env:
            {{- include "linewarden.bucketEnv" . | nindent 12 }}
            {{- include "linewarden.fromSecret" (list "LINEWARDEN_READER_SECRET_KEY" $servers "reader-secret-key") | nindent 12 }}
{{- end }}
