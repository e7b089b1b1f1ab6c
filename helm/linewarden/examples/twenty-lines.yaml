# Twenty lines of 20 parts a second, on GPUs. docs/sizing.md works out figures for your own frames.
device: gpu

settings:
  LEDGER_MIB: 2048
  BACKLOG_MIB: 2048
  ARCHIVE_DAYS: 90

tokens:
  mes: {roles: [inspect], lines: all}
  quality: {roles: [read], lines: all}

gateway:
  minReplicas: 3
  maxReplicas: 10
  journalClaim: linewarden-journals  # make both claims first
  service:
    type: LoadBalancer

tls:
  hosts: [inspection.plant.example]

ray:
  minReplicas: 8  # for all lines starting together, since a new GPU node takes minutes
  maxReplicas: 24
  spoolClaim: linewarden-spool
  workers:
    min: 2
    max: 8
    cpus: 10
    resources:
      requests: {cpu: "8", memory: 4Gi}

queue:
  count: 2

ledger:
  storage: 50Gi
  resources:
    requests: {cpu: "1", memory: 6Gi}
    limits: {memory: 14Gi}

archive:
  minio:
    storage: 20Ti

monitoring:
  serviceMonitor: true
  alerts: true
  dashboard: true
