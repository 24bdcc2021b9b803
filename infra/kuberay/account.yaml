# The pods' identity: an IAM role for S3, and what Ray's autoscaler needs of Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stylegrid
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/stylegrid
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stylegrid-autoscaler
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stylegrid-autoscaler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stylegrid-autoscaler}
subjects:
  - {kind: ServiceAccount, name: stylegrid}
