# The pods' identity, with an IAM role for S3. KubeRay grants it what the autoscaler needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stylegrid
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/stylegrid
