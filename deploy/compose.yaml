# A scheduler, workers, JupyterLab and an S3 server on one machine. See docs/deploy.md.
# Dask runs any code that it is sent, so every port is published on loopback only.
name: ddlearn

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ddlearn
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to a random string, such as from openssl rand -hex 16}

x-store: &store
  <<: *credentials
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-ddlearn: &ddlearn
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-data: &data ${DATA_DIR:?set it to the folder that holds your videos}:/data:ro

services:
  scheduler:
    <<: *ddlearn
    command: dask scheduler --host 0.0.0.0 --port 8786 --dashboard-address 0.0.0.0:8787
    ports:
      - 127.0.0.1:8786:8786
      - 127.0.0.1:8787:8787

  worker:
    <<: *ddlearn
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 2GiB
    environment: *store
    volumes:
      - *data
    depends_on:
      - scheduler
      - s3
    deploy:
      replicas: ${WORKERS:-2}

  jupyter:
    <<: *ddlearn
    # Jupyter makes a token and prints it: docker compose logs jupyter
    command: jupyter lab --no-browser --ip 0.0.0.0 --port 8888
    environment:
      <<: *store
      DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786
      DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:8787/status # as your browser sees it
    ports:
      - 127.0.0.1:8888:8888
    volumes:
      - *data
      - notebooks:/home/ddlearn/work

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: weed
    # The master, volume and filer check no credentials, so they stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -filer
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *credentials
    ports:
      - 127.0.0.1:8333:8333
    volumes:
      - stores:/data
    restart: unless-stopped
    stop_grace_period: 45s

volumes:
  notebooks:
  stores:
