# Objects that are outside the lease's namespace, or held by finalizers.
apiVersion: v1
kind: Namespace
metadata: {name: leftover}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: leftover}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.example.com, volumeHandle: leftover}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: leftover, namespace: leftover}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: leftover, finalizers: [example.com/hold]}
spec: {attacher: disk.example.com, nodeName: leftover, source: {persistentVolumeName: leftover}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: leftover, namespace: kube-system}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: simulated}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: leftover}
subjects: [{kind: User, name: leftover}]
roleRef: {kind: ClusterRole, name: view}
