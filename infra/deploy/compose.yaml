# The nightly schedules on one machine. The four secrets have no defaults: see docs/containers.md.
name: agefm

x-image: &image
  image: agefm
  pull_policy: never
  init: true
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: agefm
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?give S3_SECRET a value in .env}

x-ray-node: &ray-node
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_TOKEN:?give RAY_TOKEN a value in .env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?give POSTGRES_PASSWORD a value in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  prefect:
    <<: *image
    build:
      context: ../..
      dockerfile: infra/deploy/Dockerfile
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:?}
      PREFECT_SERVER_API_AUTH_STRING: agefm:${PREFECT_PASSWORD:?give PREFECT_PASSWORD a value in .env}
      PREFECT_SERVER_UI_API_URL: /api
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:4200/api/health"]
      interval: 5s
      retries: 60

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for keys, so the others stay inside the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:8333:8333"]

  ray:
    <<: *image
    command: [ray, start, --head, --port=6379, --include-dashboard=false, --disable-usage-stats, --block]
    environment: *ray-node
    shm_size: 2gb
    volumes: ["models:/models"]
    depends_on: [prefect, s3]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('ray', 6379))"]
      interval: 5s
      retries: 24

  worker:
    <<: *image
    # A flow must run on a node of the cluster. This one joins with no cores, so it gets no photos.
    # Its raylet ends when the head crashes, and depends_on follows no crash. So the worker ends too, and is restarted.
    command:
      - sh
      - -ec
      - |
        ray start --address=ray:6379 --num-cpus=0 --num-gpus=0 --disable-usage-stats
        prefect work-pool create agefm --type process --overwrite
        prefect --no-prompt deploy --all
        (while pidof raylet >/dev/null; do sleep 2; done; while kill $$$$ 2>/dev/null; do sleep 20; done) &
        exec prefect worker start --pool agefm --install-policy never
    environment:
      <<: *ray-node
      RAY_ADDRESS: ray:6379
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: agefm:${PREFECT_PASSWORD:?}
      AGEFM_SOURCE: ${AGEFM_SOURCE:-s3://archive/originals}
      AGEFM_DEST: ${AGEFM_DEST:-s3://archive/protected}
    shm_size: 2gb
    volumes: ["models:/models", "../../prefect.yaml:/home/agefm/prefect.yaml:ro"]
    depends_on:
      prefect: { condition: service_healthy }
      ray: { condition: service_healthy, restart: true }

volumes:
  models:
  postgres:
  s3:
