# Stylize a data set on up to 8 spot GPUs.
# Replace the image and the bucket. docs/clusters.md describes the service account.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: stylegrid-stylize
spec:
  entrypoint: >-
    stylegrid run jobs/stylize_dataset.yaml --workers 8 --set gpus_per_worker=1 --allow-failures
    --content s3://my-bucket/inputs/photos --style s3://my-bucket/inputs/paintings
    --output s3://my-bucket/outputs/dataset
  shutdownAfterJobFinishes: true
  # Each retry resumes where the last try stopped. With --allow-failures, a bad image causes none.
  backoffLimit: 2
  # The job fails if this pod is evicted, so it stays off spot machines too.
  submitterPodTemplate:
    metadata:
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      restartPolicy: Never
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: submitter
          image: registry.example.com/stylegrid:0.4.0
          securityContext: {allowPrivilegeEscalation: false}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      # The head runs the driver and no worker. Keep it off spot machines.
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          annotations: {karpenter.sh/do-not-disrupt: "true"}
        spec:
          serviceAccountName: stylegrid
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: head
              image: registry.example.com/stylegrid:0.4.0
              securityContext: {allowPrivilegeEscalation: false}
              resources:
                requests: {cpu: "4", memory: 12Gi}
                limits: {cpu: "4", memory: 12Gi}
    workerGroupSpecs:
      - groupName: spot-gpus
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: stylegrid
            nodeSelector: {karpenter.sh/capacity-type: spot}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            securityContext: {runAsNonRoot: true, runAsUser: 1000}
            containers:
              - name: worker
                image: registry.example.com/stylegrid:0.4.0
                securityContext: {allowPrivilegeEscalation: false}
                resources:
                  requests: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
