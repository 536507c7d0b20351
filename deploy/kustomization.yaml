# One cked, with its embedded etcd on a PersistentVolumeClaim. See docs/running.md, or docs/helm.md for the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cked
resources:
  - rbac.yaml
  - kubernetes/account.yaml
  - kubernetes/server.yaml
# For two replicas on an outside etcd:
# components: [outside-etcd]
images:
  - name: cked
    newName: registry.example/cked # where you pushed the image
    newTag: latest
