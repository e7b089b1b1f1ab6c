{{- $gateway := .Values.gateway -}}
{{- $selector := include "linewarden.selector" (list . "gateway") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "linewarden.metadata" (list . "gateway") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "linewarden.pod" (list . .Values) | nindent 6 }}
      automountServiceAccountToken: false
      # It ends as soon as its parts are answered and its journal is empty: seconds, as a rule.
      terminationGracePeriodSeconds: {{ add $gateway.mergeSeconds 60 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: gateway
          {{- include "linewarden.container" (list . "" $gateway.resources) | nindent 10 }}
          command: [linewarden, service, gateway]
          env:
            {{- include "linewarden.doorEnv" . | nindent 12 }}
            - {name: LINEWARDEN_LISTEN, value: "0.0.0.0:50051"}
            - {name: LINEWARDEN_MONITOR, value: "0.0.0.0:9464"}
            - {name: LINEWARDEN_MAX_CONNECTION_SECONDS, value: "{{ int $gateway.maxConnectionSeconds }}"}
            - {name: LINEWARDEN_MERGE_SECONDS, value: "{{ int $gateway.mergeSeconds }}"}
            {{- if .Values.tls.clientSecret }}
            - {name: LINEWARDEN_TLS_CLIENT_CA, value: /etc/linewarden/door/clients.crt}
            {{- end }}
            {{- if $gateway.journalClaim }}
            - {name: LINEWARDEN_JOURNALS, value: /journals}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: monitor, containerPort: 9464}
          {{- include "linewarden.doorProbes" (list . "monitor") | nindent 10 }}
          lifecycle:
            preStop:  # it serves on until every node has stopped sending it new connections
              exec: {command: [sleep, "5"]}
          volumeMounts:
            {{- include "linewarden.doorMounts" . | nindent 12 }}
            {{- if $gateway.journalClaim }}
            - {name: journals, mountPath: /journals}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- include "linewarden.doorVolumes" . | nindent 8 }}
        {{- with $gateway.journalClaim }}
        - {name: journals, persistentVolumeClaim: {claimName: {{ . | quote }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "linewarden.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson $gateway.service.annotations }}
spec:
  type: {{ $gateway.service.type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" .Values.tls.enabled }}}
---
# Its name gives the address of every ready pod, for clients that spread their calls over them.
apiVersion: v1
kind: Service
metadata:
  {{- include "linewarden.metadata" (list . "gateway" "gateways") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: monitor, port: 9464, targetPort: monitor}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "linewarden.metadata" (list . "gateway") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "linewarden.name" . }}-gateway}
  minReplicas: {{ $gateway.minReplicas }}
  maxReplicas: {{ $gateway.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $gateway.targetCpuPercent }}}
  behavior:
    scaleDown:  # slowly: a line that has stopped starts again at full speed
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "linewarden.metadata" (list . "gateway") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
