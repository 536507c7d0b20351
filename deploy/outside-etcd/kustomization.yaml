# Two replicas on the etcd that config.yml in the Secret cked-config names. Their pods have no
# claim, emptyDir or PodDisruptionBudget, so that nothing of cked's holds up the drain of its own node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: cked-state}
  - path: server.yaml
