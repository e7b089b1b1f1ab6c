# `helm test` passes if a gateway says that every component is well.
apiVersion: v1
kind: Pod
metadata:
  {{- include "linewarden.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "linewarden.pod" (list . .Values) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: status
      {{- include "linewarden.container" (list . "" (include "linewarden.small" . | fromYaml)) | nindent 6 }}
      command: [linewarden, status, --server, "{{ include "linewarden.name" . }}-gateway:50051"]
      env:
        {{- include "linewarden.fromSecret" (list "LINEWARDEN_TOKEN" (include "linewarden.secret" (list . "tokens")) "monitor") | nindent 8 }}
        - {name: LINEWARDEN_TLS, value: "{{ .Values.tls.enabled }}"}
  {{- if .Values.tls.enabled }}
        - {name: LINEWARDEN_CA, value: /etc/linewarden/ca.crt}
        - {name: LINEWARDEN_SERVER_NAME, value: {{ include "linewarden.serverName" . | quote }}}
        {{- if .Values.tls.clientSecret }}
        - {name: LINEWARDEN_CLIENT_CERT, value: /etc/linewarden/tls.crt}
        - {name: LINEWARDEN_CLIENT_KEY, value: /etc/linewarden/tls.key}
        {{- end }}
      volumeMounts:
        - {name: tls, mountPath: /etc/linewarden, readOnly: true}
  volumes:
    - name: tls
      projected:
        defaultMode: 0440
        sources:
          - secret:
              name: {{ include "linewarden.secret" (list . "tls") | quote }}
              items: [{key: ca.crt, path: ca.crt}]
          {{- with .Values.tls.clientSecret }}
          - secret:
              name: {{ . | quote }}
              items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
          {{- end }}
  {{- end }}
