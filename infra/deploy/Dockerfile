# One image for the Prefect server, the worker and every Ray node. From the top of the repository:
#   docker build -f infra/deploy/Dockerfile -t agefm .
# It holds no downloaded model, since some may not be passed on. PyTorch's wheels bring their own CUDA libraries.
FROM python:3.11-slim

# KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
# Ray's default extra has the job server that KubeRay submits to.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src "ray[default]" \
    && useradd --create-home --uid 1000 agefm \
    && install -d -o agefm /models \
    && install -m 644 /src/prefect.yaml /home/agefm/

# GKE mounts the GPU's driver in /usr/local/nvidia, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    AGEFM_CACHE_DIR=/models \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1 \
    RAY_USAGE_STATS_ENABLED=0

USER 1000
WORKDIR /home/agefm
CMD ["agefm", "--help"]
