# A scheduler, workers and one selection, on a network of their own with no published port.
#   export DATA=$PWD/table.csv TARGET=label
#   docker compose -f deploy/compose.yaml up --build --detach
name: dfeatsel

x-common: &common
  image: dfeatsel:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [cluster]
  volumes: ["tls:/etc/dfeatsel/tls:ro"]

services:
  certificate:
    <<: *common
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    pull_policy: build
    command: [sh, /usr/local/bin/make-certificate.sh, /etc/dfeatsel/tls]
    volumes: ["tls:/etc/dfeatsel/tls"]

  scheduler:
    <<: *common
    command: [dask, scheduler, --protocol=tls, --port=8786, "--dashboard-address=127.0.0.1:8787"]
    depends_on:
      certificate: {condition: service_completed_successfully}

  worker:
    <<: *common
    command: [dask, worker, "tls://scheduler:8786", --nthreads=1, "--dashboard-address=127.0.0.1:0"]
    depends_on: [scheduler]
    restart: on-failure
    deploy:
      replicas: ${WORKERS:-2}

  select:
    <<: *common
    command:
      - dfeatsel
      - select
      - /data/table.${FORMAT:-csv}
      - --target=${TARGET:?the column to predict}
      - --scheduler=tls://scheduler:8786
      - --out=/results
    depends_on: [worker]
    volumes:
      - tls:/etc/dfeatsel/tls:ro
      - results:/results
      - type: bind
        source: ${DATA:?the absolute path of the table}
        target: /data/table.${FORMAT:-csv}
        read_only: true
        bind: {create_host_path: false}

networks:
  cluster:
    internal: true

volumes:
  tls:
  results:
