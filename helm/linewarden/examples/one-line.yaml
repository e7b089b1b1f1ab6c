# One line, on a small cluster with no GPU. It requests about 6 cores.
device: cpu

tokens:
  filler-1-mes: {roles: [inspect], lines: [filler-1]}

gateway:
  maxReplicas: 2
  resources:
    requests: {cpu: 500m}

ray:
  maxReplicas: 2
  workers:
    max: 2
    cpus: 3
    resources:
      requests: {cpu: "1"}

triton:
  resources:
    requests: {cpu: "1"}

archive:
  minio:
    storage: 50Gi
