# Ray and an S3 server on one machine. docs/clusters.md shows how to start and use them.
name: stylegrid

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a key id for the S3 server}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret for the S3 server}

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port, which checks credentials, listens beyond the container's own loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  ray:
    build: {context: .., dockerfile: infra/Dockerfile}
    command: ray start --head --block --dashboard-host=0.0.0.0
    environment:
      <<: *credentials
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_DEFAULT_REGION: us-east-1
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token for Ray}
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["models:/home/stylegrid/.cache/huggingface"]
    shm_size: 2gb
    depends_on: [s3]

volumes:
  s3:
  models:
