# Rendered from deploy/helm/cked by scripts/generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: cked
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cked
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cked
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cked}
subjects:
  - kind: ServiceAccount
    name: cked
