# Rendered from deploy/helm/cked by scripts/generate. Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cked
spec:
  $patch: replace
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: cked}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cked
      annotations:
        cked/drain-order: "1000"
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
          image: "cked:latest"
          args:
            - --http=:10180
            - --logformat=json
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
      volumes:
        - name: config
          secret: {secretName: "cked-config", optional: false, defaultMode: 0440}
