apiVersion: apps/v1
kind: Deployment
metadata:
  name: cked
spec:
  replicas: 2
  strategy: {type: RollingUpdate}
  template:
    metadata:
      annotations:
        cked/drain-order: "1000" # after the pods whose drain it runs
    spec:
      affinity:
        podAntiAffinity:
          # A required one could leave a replica nowhere to go, and so close the capacity gate.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cked}
      containers:
        - name: cked
          env:
            - {name: CKED_DATA_DIR, $patch: delete}
            - {name: CKED_STATE_NODE, $patch: delete}
          volumeMounts:
            - {mountPath: /var/lib/cked, $patch: delete}
      volumes:
        - name: config
          secret: {optional: false}
        - {name: state, $patch: delete}
