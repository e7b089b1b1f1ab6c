{{- define "linewarden.rayEnv" -}}
{{ include "linewarden.plantEnv" . }}
- {name: LINEWARDEN_DEVICE, value: {{ .Values.device }}}
- {name: LINEWARDEN_TRITON_ADDRESS, value: "127.0.0.1:8001"}
# Ray calls nobody: its home has the file that stops its metadata probes, and the one report that it
# sends with usage statistics off has no URL to go to.
- {name: HOME, value: /etc/linewarden/ray}
- {name: RAY_USAGE_STATS_ENABLED, value: "0"}
- {name: RAY_USAGE_STATS_REPORT_URL, value: "off"}
# The stages' logs are the container's.
- {name: RAY_LOG_TO_STDERR, value: "1"}
- {name: RAY_BACKEND_LOG_LEVEL, value: error}
- {name: RAY_LOGGER_LEVEL, value: warning}
- {name: RAY_ROTATION_MAX_BYTES, value: "8388608"}
# Replicas have deadlines to keep, and no request passes through Serve.
- {name: RAY_worker_niceness, value: "0"}
- {name: RAY_memory_monitor_refresh_ms, value: "0"}
- {name: RAY_enable_worker_prestart, value: "0"}
- {name: RAY_prestart_worker_first_driver, value: "0"}
- {name: RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS, value: "1"}
- {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "100"}
# KubeRay needs the dashboard, whose eight processes are slow to start on a busy node.
- {name: RAY_DASHBOARD_STARTUP_TIMEOUT_S, value: "240"}
- {name: RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT, value: "200"}
{{- end }}

{{- define "linewarden.rayMounts" -}}
{{ include "linewarden.plantMounts" . }}
- {name: home, mountPath: /etc/linewarden/ray, readOnly: true}
- {name: shm, mountPath: /dev/shm}
{{- end }}

{{- define "linewarden.rayVolumes" -}}
{{ include "linewarden.plantVolumes" . }}
- {name: data, emptyDir: {}}
- {name: shm, emptyDir: {medium: Memory}}
- name: home
  configMap:
    name: {{ include "linewarden.name" . }}-files
    items: [{key: ray_bootstrap_config.yaml, path: ray_bootstrap_config.yaml}]
{{- end }}

{{- /* Ray's agent vouches for its node. KubeRay's own probe of a worker would ask Serve's proxy, which is off. */}}
{{- define "linewarden.rayProbes" -}}
startupProbe:
  httpGet: {path: /api/healthz, port: {{ . }}}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /api/healthz, port: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /api/healthz, port: {{ . }}}
  timeoutSeconds: 5
{{- end }}

{{- $ray := .Values.ray -}}
{{- $gpu := eq .Values.device "gpu" -}}
{{- $placement := deepCopy $ray.workers -}}
{{- $triton := deepCopy .Values.triton.resources -}}
{{- if $gpu -}}
{{- $_ := set $placement "tolerations" (append $placement.tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists")) -}}
{{- $triton = merge $triton (dict "limits" (dict .Values.triton.gpuResource 1)) -}}
{{- end }}
apiVersion: ray.io/v1
kind: RayService
metadata:
  {{- include "linewarden.metadata" (list . "ray") | nindent 2 }}
spec:
  upgradeStrategy: {type: {{ $ray.upgradeStrategy }}}
  excludeHeadPodFromServeSvc: true
  serveConfigV2: |
    proxy_location: Disabled
    applications:
      - name: linewarden
        import_path: linewarden.plant.deployments:application
        route_prefix: null
        args:
          device: {{ .Values.device }}
          min_replicas: {{ $ray.minReplicas }}
          max_replicas: {{ $ray.maxReplicas }}
          shrink_seconds: {{ int $ray.shrinkSeconds }}
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions:
      mode: token
      secretName: {{ include "linewarden.secret" (list . "servers") | quote }}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: {{ int $ray.shrinkSeconds }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- include "linewarden.confined" . | nindent 6 }}
      env:
        - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # so that every stage runs on a worker
        object-store-memory: "100000000"
        # Ports that are left to Ray's agents must be chosen in seconds, or a busy node fails to start.
        dashboard-agent-listen-port: "8070"
        dashboard-agent-grpc-port: "8090"
        runtime-env-agent-port: "8092"
      template:
        metadata:
          labels: {{- include "linewarden.selector" (list . "ray") | nindent 12 }}
          annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
        spec:
          {{- include "linewarden.pod" (list . .Values) | nindent 10 }}
          containers:
            - name: ray
              {{- include "linewarden.container" (list . "" $ray.head.resources) | nindent 14 }}
              env: {{- include "linewarden.rayEnv" . | nindent 16 }}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}  # KubeRay wants it named. Nothing listens.
              {{- include "linewarden.rayProbes" 8070 | nindent 14 }}
              volumeMounts: {{- include "linewarden.rayMounts" . | nindent 16 }}
          volumes: {{- include "linewarden.rayVolumes" . | nindent 12 }}
    workerGroupSpecs:
      - groupName: {{ .Values.device }}
        replicas: {{ $ray.workers.min }}
        minReplicas: {{ $ray.workers.min }}
        maxReplicas: {{ $ray.workers.max }}
        rayStartParams:
          num-cpus: "{{ $ray.workers.cpus }}"
          num-gpus: "{{ ternary 1 0 $gpu }}"  # Triton holds it: Ray only places replicas by it
          object-store-memory: "100000000"
          dashboard-agent-listen-port: "8071"
          dashboard-agent-grpc-port: "8091"
          runtime-env-agent-port: "8093"
          metrics-export-port: "8081"
        template:
          metadata:
            labels: {{- include "linewarden.selector" (list . "ray") | nindent 14 }}
          spec:
            {{- include "linewarden.pod" (list . $placement) | nindent 12 }}
            automountServiceAccountToken: false
            terminationGracePeriodSeconds: 120
            initContainers:
              # A sidecar: it starts before the Ray node, is restarted alone, and stops after it.
              # Whoever reaches it can run code in it, so it listens on the pod's loopback alone.
              - name: triton
                restartPolicy: Always
                {{- include "linewarden.container" (list . (ternary .Values.triton.gpuImage "" $gpu) $triton) | nindent 16 }}
                {{- if $gpu }}
                command:
                  - tritonserver
                  - --model-repository=/data
                  - --model-control-mode=explicit
                  - --disable-auto-complete-config
                  - --grpc-address=127.0.0.1
                  - --grpc-port=8001
                  - --allow-http=false
                  - --allow-metrics=false
                  - --exit-timeout-secs=5
                {{- else }}
                command: [linewarden, service, triton]
                {{- end }}
                env:
                  - {name: HOME, value: /tmp}
                  - {name: LINEWARDEN_FOLDER, value: /data}
                  - {name: LINEWARDEN_TRITON_ADDRESS, value: "127.0.0.1:8001"}
                  {{- include "linewarden.quietEnv" . | trim | nindent 18 }}
                {{- range $probe, $pace := dict "startupProbe" (list 1 300) "livenessProbe" (list 10 3) }}
                {{ $probe }}:  # a gRPC server that is at work speaks first
                  exec: {command: [bash, -c, "read -r -d '' -t 4 < /dev/tcp/127.0.0.1/8001"]}
                  periodSeconds: {{ first $pace }}
                  timeoutSeconds: 5
                  failureThreshold: {{ last $pace }}
                {{- end }}
                volumeMounts:
                  - {name: triton-data, mountPath: /data}
                  - {name: triton-tmp, mountPath: /tmp}
                  - {name: shm, mountPath: /dev/shm}
            containers:
              - name: ray
                {{- include "linewarden.container" (list . "" $ray.workers.resources) | nindent 16 }}
                env:
                  {{- include "linewarden.rayEnv" . | nindent 18 }}
                  {{- if $ray.spoolClaim }}
                  - {name: LINEWARDEN_SPOOL, value: /spool}
                  {{- end }}
                ports:
                  - {name: metrics, containerPort: 8081}
                {{- include "linewarden.rayProbes" 8071 | nindent 16 }}
                volumeMounts:
                  {{- include "linewarden.rayMounts" . | nindent 18 }}
                  {{- if $ray.spoolClaim }}
                  - {name: spool, mountPath: /spool}
                  {{- end }}
            volumes:
              {{- include "linewarden.rayVolumes" . | nindent 14 }}
              - {name: triton-data, emptyDir: {}}
              - {name: triton-tmp, emptyDir: {}}
              {{- with $ray.spoolClaim }}
              - {name: spool, persistentVolumeClaim: {claimName: {{ . | quote }}}}
              {{- end }}
