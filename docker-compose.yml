# The plant on one host. docs/compose.md is the manual.
#
#   docker compose up --wait                  on the CPU
#   docker compose --profile gpu up --wait    on an NVIDIA GPU
name: linewarden

x-confined: &confined
  user: "10001:10001"
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: {driver: local}  # which rotates

x-linewarden: &linewarden
  <<: *confined
  image: ${LINEWARDEN_IMAGE:-linewarden:0.3.0}
  pull_policy: never  # it is built here, or loaded: no registry has it under that name
  depends_on:
    secrets: {condition: service_completed_successfully}

# Libraries that would report usage, or ask a cloud's metadata address.
x-quiet: &quiet
  OPENVINO_TELEMETRY_OPTOUT: "1"
  NNCF_CI: "1"
  ORT_DISABLE_TELEMETRY: "1"
  AWS_EC2_METADATA_DISABLED: "true"
  RAY_USAGE_STATS_ENABLED: "0"

x-settings: &settings
  <<: *quiet
  LINEWARDEN_SECRETS: /secrets
  LINEWARDEN_S3_URL: http://minio:9000

x-service: &service
  <<: *linewarden
  env_file: [{path: .env, required: false}]  # any other setting
  depends_on:  # so that they stop last, and the drain reaches them
    queue: {condition: service_healthy}
    ledger: {condition: service_healthy}
    minio: {condition: service_healthy}

# Tokens are always needed. TLS is not, since ports are published on loopback alone.
x-door: &door
  <<: *settings
  LINEWARDEN_TOKENS: /secrets/tokens.yaml
  LINEWARDEN_ALLOW_PLAINTEXT: "true"

x-checks: &checks
  interval: 10s
  timeout: 5s
  start_period: 10m
  start_interval: 1s

x-is-ready: &is-ready |
  import os, ssl, sys, urllib.request
  scheme = "https" if os.environ.get("LINEWARDEN_TLS_CERT") else "http"
  url = f"{scheme}://127.0.0.1:{sys.argv[1]}/readyz"
  urllib.request.urlopen(url, context=ssl._create_unverified_context())

x-redis: &redis
  <<: *linewarden
  networks: [servers]
  configs: [{source: redis, target: /etc/redis.sh}]
  healthcheck: {<<: *checks, test: [CMD, sh, /etc/redis.sh, ready]}

# Whoever reaches Triton can run code in it. So it has no network and no secret, but a socket in
# memory that only Ray shares.
x-triton: &triton
  <<: *linewarden
  network_mode: none
  tmpfs: ["/tmp:exec", "/data:uid=10001,gid=10001"]
  volumes: ["shm:/dev/shm"]
  environment:
    <<: *quiet
    HOME: /tmp
    LINEWARDEN_TRITON_ADDRESS: unix:/dev/shm/triton:8001
  healthcheck: {<<: *checks, test: [CMD, test, -S, "/dev/shm/triton:8001"]}

x-ray: &ray
  <<: *service
  command: [linewarden, service, ray]  # its ports are on its own loopback, behind a token
  networks: [servers]
  volumes: ["secrets:/secrets:ro", "ray:/data", "shm:/dev/shm"]
  stop_grace_period: 2m
  healthcheck:
    <<: *checks
    test: [CMD-SHELL, 'test -n "$$(find /data/ray/heartbeat -newermt "-15 seconds")"']

x-ray-settings: &ray-settings
  <<: *settings
  LINEWARDEN_TRITON_ADDRESS: unix:/dev/shm/triton:8001
  LINEWARDEN_SPOOL: /data/spool

services:
  # Makes every secret at the first start, and keeps them in a volume.
  secrets:
    <<: *linewarden
    build: .
    depends_on: {}
    restart: "no"
    network_mode: none
    volumes: ["secrets:/secrets"]
    environment:
      LINEWARDEN_TOKENS: /secrets/tokens.yaml
      QUEUES: ${LINEWARDEN_QUEUES:-1}
    working_dir: /secrets
    command:
      - sh
      - -euc
      - |
        umask 077
        for name in queue_password ledger_password linewarden_s3_access_key linewarden_s3_secret_key \
            linewarden_reader_secret_key; do
          [ -s $$name ] || od -An -N20 -tx1 /dev/urandom | tr -d ' \n' > $$name
        done
        printf %s "redis://:$$(cat ledger_password)@ledger:6379" > linewarden_ledger_url
        seq -s ' ' -f "redis://:$$(cat queue_password)@${COMPOSE_PROJECT_NAME}-queue-%g:6379" $$QUEUES \
          > linewarden_queue_url
        [ -s tokens.yaml ] || linewarden tokens add admin --all-lines --secret-file admin_token \
          --role inspect --role read --role administer
        sync

  gateway:
    <<: *service
    command: [linewarden, service, gateway]
    environment:
      <<: *door
      LINEWARDEN_LISTEN: 0.0.0.0:50051
      LINEWARDEN_MONITOR: 0.0.0.0:9464
    networks: [servers, published]
    ports: ["127.0.0.1:${GATEWAY_PORT:-50051}:50051", "127.0.0.1:${MONITOR_PORT:-9464}:9464"]
    volumes: ["secrets:/secrets:ro", "gateway:/data"]
    depends_on:  # so that it stops first, while its last parts can still be judged
      ray: {condition: service_started, required: false}
      ray-gpu: {condition: service_started, required: false}
    stop_grace_period: 1m
    healthcheck: {<<: *checks, test: [CMD, python, -Sc, *is-ready, "9464"]}

  console:
    <<: *service
    command: [linewarden, service, console]
    environment:
      <<: *door
      LINEWARDEN_CONSOLE: 0.0.0.0:8050
      LINEWARDEN_TLS_CLIENT_CA: ""  # for the gateway alone
    networks: [servers, published]
    ports: ["127.0.0.1:${CONSOLE_PORT:-8050}:8050"]
    volumes: ["secrets:/secrets:ro", "console:/data"]
    depends_on:
      reader: {condition: service_completed_successfully}  # `--wait` takes no other end for good
    healthcheck: {<<: *checks, test: [CMD, python, -Sc, *is-ready, "8050"]}

  ray:
    <<: *ray
    profiles: ["", cpu]  # the empty name is that of no profile
    environment: *ray-settings
    depends_on:
      <<: &servers
        queue: {condition: service_healthy}
        ledger: {condition: service_healthy}
        minio: {condition: service_healthy}
      triton: {condition: service_healthy}

  triton:
    <<: *triton
    profiles: ["", cpu]
    command: [linewarden, service, triton]

  ray-gpu:
    <<: *ray
    profiles: [gpu]
    environment:
      <<: *ray-settings
      LINEWARDEN_DEVICE: gpu
      LINEWARDEN_REPLICA_GPUS: "0"  # with one node, every replica is beside Triton anyway
    depends_on:
      <<: *servers
      triton-gpu: {condition: service_healthy}

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    image: ${TRITON_IMAGE:-nvcr.io/nvidia/tritonserver:26.08-py3}
    pull_policy: missing
    command:
      - tritonserver
      - --model-repository=/data
      - --model-control-mode=explicit
      - --disable-auto-complete-config
      - --grpc-address=unix:/dev/shm/triton
      - --grpc-port=8001
      - --allow-http=false
      - --allow-metrics=false
      - --exit-timeout-secs=5
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  queue:
    <<: *redis
    command: [sh, /etc/redis.sh, queue]
    environment:
      PASSWORD_FILE: /secrets/queue_password
      LINEWARDEN_MAX_MIB: ${LINEWARDEN_MAX_MIB:-}
    volumes: ["secrets:/secrets:ro"]
    deploy:
      replicas: ${LINEWARDEN_QUEUES:-1}

  ledger:
    <<: *redis
    command: [sh, /etc/redis.sh, ledger]
    environment:
      PASSWORD_FILE: /secrets/ledger_password
    volumes: ["secrets:/secrets:ro", "ledger:/data"]

  minio:
    <<: *linewarden
    image: ${MINIO_IMAGE:-${LINEWARDEN_IMAGE:-linewarden:0.3.0}}
    entrypoint: [minio, server, --quiet, --address, ":9000", /data/buckets]
    environment:
      HOME: /tmp
      MINIO_ROOT_USER_FILE: /secrets/linewarden_s3_access_key
      MINIO_ROOT_PASSWORD_FILE: /secrets/linewarden_s3_secret_key
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      MINIO_CALLHOME_ENABLE: "off"
      _MINIO_SCANNER: "off"
    networks: [servers, published]
    ports: ["127.0.0.1:${S3_PORT:-9000}:9000"]
    volumes: ["secrets:/secrets:ro", "minio:/data"]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - bash
        - -c
        - |
          exec 3<>/dev/tcp/127.0.0.1/9000
          printf 'GET /minio/health/cluster HTTP/1.0\r\nHost: minio\r\n\r\n' >&3
          grep -q '^HTTP.* 200 ' <&3

  # Gives data teams their read-only keys.
  reader:
    <<: *service
    restart: "no"
    command: [linewarden, service, reader]
    environment: *settings
    networks: [servers]
    volumes: ["secrets:/secrets:ro"]

configs:
  redis: {file: helm/linewarden/files/redis.sh}

networks:
  servers: {internal: true}  # no way out
  published: {}

volumes:
  secrets: {}
  ledger: {}
  minio: {}
  gateway: {}  # its journal
  ray: {}  # the archiver's spool
  console: {}
  shm:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=2g,uid=10001,gid=10001,mode=700"}
