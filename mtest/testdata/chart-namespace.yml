apiVersion: v1
kind: Namespace
metadata:
  name: cked
  labels: {pod-security.kubernetes.io/enforce: restricted}
