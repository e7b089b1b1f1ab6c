# docker build -t linewarden:0.3.0 .                            everything that a plant runs, and no torch
# docker build -t linewarden-train:0.3.0 --target training .    the same, and `train`

FROM python:3.11-slim-bookworm AS build
ENV PATH=/opt/linewarden/bin:$PATH PIP_NO_CACHE_DIR=1 LINEWARDEN_TOOLS=/opt/linewarden/tools
WORKDIR /src
# Dependencies come first, with an empty package, so that a change to the source leaves them alone.
COPY pyproject.toml ./
RUN python -m venv /opt/linewarden \
    && mkdir -p services/linewarden && touch README.md LICENSE services/linewarden/__init__.py \
    && /opt/linewarden/bin/pip install --quiet hatchling ".[plant]"
COPY README.md LICENSE ./
COPY services services
RUN pip install --no-deps --no-build-isolation .
# Redis, MinIO and the CPU's Triton, at the versions that `up` runs.
RUN python -m linewarden.plant.servers \
    && ln -sf $LINEWARDEN_TOOLS/redis-server-*/bin/redis-* $LINEWARDEN_TOOLS/minio-server-*/bin/minio \
    /opt/linewarden/bin/

FROM python:3.11-slim-bookworm AS base
# The root may be read-only: a service writes to /data and /tmp alone.
ENV PATH=/opt/linewarden/bin:$PATH LINEWARDEN_TOOLS=/opt/linewarden/tools LINEWARDEN_FOLDER=/data \
    HOME=/tmp USER=linewarden XDG_CACHE_HOME=/tmp OPENBLAS_NUM_THREADS=1 PYTHONUNBUFFERED=1
COPY --from=build /opt/linewarden /opt/linewarden
# A new Docker volume takes the owner of the folder that it covers.
RUN install -d -m 700 -o 10001 -g 10001 /data /secrets
WORKDIR /data
CMD ["linewarden", "--help"]

FROM base AS training
RUN --mount=from=build,source=/src,target=/src pip install --no-cache-dir "/src[train]"
USER 10001:10001

FROM base AS serving
USER 10001:10001
