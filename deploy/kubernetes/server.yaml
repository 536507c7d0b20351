# Rendered from deploy/helm/cked by scripts/generate. Do not edit.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cked-state
  annotations:
    helm.sh/resource-policy: keep # it may be the only record of what cked did to the Nodes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cked
spec:
  replicas: 1
  strategy: {type: Recreate} # the embedded etcd takes one server at a time
  selector:
    matchLabels: {app.kubernetes.io/name: cked}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cked
      annotations:
        prometheus.io/port: "10180"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: cked
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cked
          image: "cked:latest"
          args:
            - --http=:10180
            - --logformat=json
          env:
            # cked closes this folder to others, which it could not do to the volume's root.
            - {name: CKED_DATA_DIR, value: /var/lib/cked/state}
            # cked drains no node that holds its only state.
            - name: CKED_STATE_NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: http, containerPort: 10180}
          # Not /health: a restart would not bring an outside etcd back.
          livenessProbe:
            httpGet: {path: /version, port: http}
            timeoutSeconds: 5
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cked, readOnly: true}
            - {name: state, mountPath: /var/lib/cked}
      volumes:
        - name: config
          secret: {secretName: "cked-config", optional: true, defaultMode: 0440}
        - name: state
          persistentVolumeClaim: {claimName: "cked-state"}
