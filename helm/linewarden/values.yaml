# docs/kubernetes.md is the manual, and examples/ has values for common plants.

# gpu: each Ray worker pod takes one NVIDIA GPU for its Triton. cpu: no pod needs a GPU.
device: gpu

# Built from the Dockerfile. It runs everything but Redis and the GPU's Triton.
image:
  repository: linewarden
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets, for every image

# Settings of docs/plant.md, without LINEWARDEN_. The schema lists those that may be given.
settings:
  BACKLOG_MIB: 1024  # what may wait in the ledger while the bucket is down

# More variables for the gateway, the console and Ray's pods, such as OTEL_EXPORTER_OTLP_ENDPOINT.
extraEnv: []

# Each gets a secret once, under its name in the Secret RELEASE-tokens. Set one to null to revoke it.
# The chart adds `monitor`, which reads every line, for Prometheus and `helm test`.
tokens:
  admin:
    roles: [inspect, read, administer]
    lines: all
  # filler-2-mes: {roles: [inspect], lines: [filler-2]}

# Secrets of your own, in place of generated ones. Argo CD and `helm template` need them, since they
# cannot see what was generated before.
existingSecrets:
  # queue-password, ledger-password, s3-access-key, s3-secret-key and reader-secret-key, of letters
  # and digits, and auth_token for Ray.
  servers: ""
  # tokens.yaml, as `linewarden tokens add` writes it, and `monitor`, the secret of a token in it.
  tokens: ""
  # tls.crt, tls.key and ca.crt, as cert-manager writes them. A renewal needs no restart.
  tls: ""

tls:
  # Turn it off only where a mesh encrypts. Tokens are needed either way.
  enabled: true
  # Names and IPv4 addresses for the generated certificate, beside those of the Services.
  hosts: []
  # What `helm test` and Prometheus expect in the certificate. By default, the gateway's Service.
  serverName: ""
  # Turns mutual TLS on for gRPC: a Secret whose ca.crt must have signed each client's certificate.
  # `helm test` shows its tls.crt and tls.key.
  clientSecret: ""

# A Secret whose ca.crt has signed for an external Redis or S3, if no public authority has.
trustedCaSecret: ""

gateway:
  minReplicas: 2
  maxReplicas: 6
  targetCpuPercent: 60  # of its request. A gateway is one event loop, so it can use one core.
  # After this long a connection is asked to move on, so that new pods get their share. Calls and
  # streams in flight finish where they are.
  maxConnectionSeconds: 60
  # How long a pod that is told to stop waits for a ledger that is down, if its journal has parts.
  mergeSeconds: 3600
  # A ReadWriteMany claim with file locks. With it, a journal also outlasts the loss of its node.
  journalClaim: ""
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 6Gi}  # about five times settings.MAX_MIB, which is 1,024 unless you set it

console:
  storage: 10Gi  # for its history, which it can build again from the archive
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 3Gi}

ray:
  # NewCluster: a changed pod starts a second cluster, and the first goes once that works. It needs
  # spare GPUs. None: the change waits until you delete the RayCluster, and parts are rejects meanwhile.
  upgradeStrategy: NewCluster
  # Of preprocess. Each takes 2 of a worker's `cpus` and a quarter of its GPU, and each aggregator
  # or archiver takes 0.5. Ray's autoscaler adds a worker when a replica finds no room.
  minReplicas: 1
  maxReplicas: 16
  shrinkSeconds: 300
  # A ReadWriteMany claim with file locks, where parts wait while the bucket is down. Without it
  # they wait in the ledger.
  spoolClaim: ""
  head:
    resources:
      requests: {cpu: 500m, memory: 2Gi}
      limits: {memory: 4Gi}
  workers:
    min: 1
    max: 8
    cpus: 6  # what Ray may hand out in each pod, whose two containers should request about as many
    nodeSelector: {}
    tolerations: []  # the taint nvidia.com/gpu is tolerated anyway
    runtimeClassName: ""
    resources:
      requests: {cpu: "3", memory: 2Gi}
      limits: {memory: 8Gi}

triton:
  gpuImage: nvcr.io/nvidia/tritonserver:26.08-py3
  gpuResource: nvidia.com/gpu
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 12Gi}

redis:
  image: redis:8.8.0  # apart from linewarden's image, so that an upgrade never restarts the ledger

queue:
  count: 1  # of Redis servers. Lines are spread over them by hash,
  lines: {}  # or pinned, as in {filler-2: 1}, counting from 0.
  # Your own instead: a Secret whose `url` has one or several, with spaces between, such as
  # rediss://:PASSWORD@HOST:6379.
  externalSecret: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 5Gi}  # it refuses frames at twice settings.MAX_MIB

ledger:
  storage: 20Gi  # every verdict waits for a flush, so give it a fast disk
  storageClass: ""  # by default, the one below
  externalSecret: ""  # as for the queue, with one URL
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 8Gi}  # LEDGER_MIB and twice BACKLOG_MIB, and as much again while it rewrites

archive:
  bucket: linewarden
  region: us-east-1
  # Any S3 service instead of MinIO: its URL, and a Secret with `access-key` and `secret-key`.
  external:
    url: ""
    secret: ""
  minio:
    image: ""  # any with `minio` on its PATH. By default linewarden's, which has MinIO 2025-01-20.
    storage: 200Gi
    storageClass: ""  # by default, the one below
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 4Gi}

storageClass: ""  # by default, the cluster's

# For every pod but Ray's workers.
nodeSelector: {}
tolerations: []

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. Redis and Ray admit the plant's own pods alone.
  clients: []  # may reach the gateway and the console, with a token. Include Prometheus. Empty: anybody.
  dataTeams: []  # may reach MinIO. Empty: nobody.
  kuberay:  # the operator
    - namespaceSelector: {}
      podSelector: {matchLabels: {app.kubernetes.io/component: kuberay-operator}}
  apiServer: []  # which Ray's autoscaler calls. Empty: any address, on ports 443 and 6443.
  # Egress rules to external Redis, S3 and collectors of traces. Pods reach nothing else but DNS.
  egress: []

monitoring:
  serviceMonitor: false  # these two need the Prometheus operator
  alerts: false
  labels: {}  # by which your Prometheus selects both
  dashboard: false  # a ConfigMap, labelled for Grafana's sidecar
