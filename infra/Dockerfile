# Build from the repository's root: docker build -f infra/Dockerfile -t stylegrid .
# torch's wheels bring CUDA with them, so this one image serves CPU and GPU nodes.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget, and `ray up` copies files with rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 stylegrid

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY manifests /source/manifests
COPY pipeline /source/pipeline
COPY styleops /source/styleops
# Ray's AWS autoscaler needs boto3, in the version that fits s3fs.
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && pip install --no-cache-dir "boto3==$(python -c 'import botocore; print(botocore.__version__)')" \
    && rm -rf /source

USER 1000
WORKDIR /home/stylegrid
COPY --chown=1000:1000 jobs jobs
RUN mkdir -p .cache/huggingface out
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["stylegrid", "--help"]
