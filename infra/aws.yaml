# A Ray cluster on EC2 with spot GPU workers: ray up infra/aws.yaml
# Replace the image and the instance profiles, and first run: ray get-auth-token --generate
cluster_name: stylegrid
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/stylegrid:0.4.0
  container_name: stylegrid
  pull_before_run: true
  # Ray passes only --runtime=nvidia, which alone shows the container no GPU.
  worker_run_options: ["--gpus=all"]

# The token travels over SSH from your home, and stands in no file of this repository.
file_mounts:
  /tmp/stylegrid/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    # The head runs the driver and no worker.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # Ray's own default is an image whose driver is too old for this torch.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      IamInstanceProfile: {Name: stylegrid-head}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, Encrypted: true}
  spot-gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: stylegrid-worker}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings: *disk

# The image has everything; these replace Ray's default installs.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard stays on the head's loopback. `ray dashboard infra/aws.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=/tmp/stylegrid/auth_token
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=/tmp/stylegrid/auth_token
    ray start --address=$RAY_HEAD_IP:6379
