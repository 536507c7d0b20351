# The volumes of a monitoring stack with no persistent storage, and of meshed applications.
- metadata:
    {namespace: monitoring, name: prometheus-k8s-0, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: prometheus-k8s, uid: a, controller: true}]}
  spec:
    initContainers:
      - {name: init-config-reloader, volumeMounts: [{name: config, mountPath: /etc/prometheus/config}, {name: config-out, mountPath: /etc/prometheus/config_out}]}
    containers:
      - name: prometheus
        volumeMounts: [{name: config-out, mountPath: /etc/prometheus/config_out, readOnly: true}, {name: prometheus-k8s-db, mountPath: /prometheus}]
      - {name: config-reloader, volumeMounts: [{name: config, mountPath: /etc/prometheus/config}, {name: config-out, mountPath: /etc/prometheus/config_out}]}
    volumes:
      - {name: config, secret: {secretName: prometheus-k8s}}
      - {name: config-out, emptyDir: {medium: Memory}}
      - {name: prometheus-k8s-db, emptyDir: {}}
- metadata:
    {namespace: monitoring, name: alertmanager-main-0, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: alertmanager-main, uid: b, controller: true}]}
  spec:
    containers:
      - name: alertmanager
        volumeMounts: [{name: config-out, mountPath: /etc/alertmanager/config_out, readOnly: true}, {name: alertmanager-main-db, mountPath: /alertmanager}]
      - {name: config-reloader, volumeMounts: [{name: config-out, mountPath: /etc/alertmanager/config_out}]}
    volumes: [{name: config-out, emptyDir: {}}, {name: alertmanager-main-db, emptyDir: {}}]
- metadata:
    {namespace: monitoring, name: grafana-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: grafana, uid: c, controller: true}]}
  spec:
    containers:
      - {name: grafana-sc-dashboard, volumeMounts: [{name: sc-dashboard-volume, mountPath: /tmp/dashboards}]}
      - {name: grafana-sc-datasources, volumeMounts: [{name: sc-datasources-volume, mountPath: /etc/grafana/provisioning/datasources}]}
      - name: grafana
        volumeMounts:
          - {name: storage, mountPath: /var/lib/grafana}
          - {name: sc-dashboard-volume, mountPath: /tmp/dashboards}
          - {name: sc-datasources-volume, mountPath: /etc/grafana/provisioning/datasources}
    volumes: [{name: storage, emptyDir: {}}, {name: sc-dashboard-volume, emptyDir: {}}, {name: sc-datasources-volume, emptyDir: {}}]
- metadata:
    {namespace: monitoring, name: node-exporter-1, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, uid: d, controller: true}]}
  spec:
    containers:
      - name: node-exporter
        volumeMounts: [{name: sys, mountPath: /host/sys, readOnly: true}, {name: root, mountPath: /host/root, readOnly: true}, {name: text, mountPath: /text}]
    volumes: [{name: sys, hostPath: {path: /sys}}, {name: root, hostPath: {path: /}}, {name: text, hostPath: {path: /var/lib/node_exporter}}]
- metadata:
    {namespace: kube-system, name: coredns-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns, uid: e, controller: true}]}
  spec:
    containers: [{name: coredns, volumeMounts: [{name: config-volume, mountPath: /etc/coredns, readOnly: true}, {name: tmp, mountPath: /tmp}]}]
    volumes: [{name: config-volume, configMap: {name: coredns}}, {name: tmp, emptyDir: {}}]
- metadata:
    {namespace: kube-system, name: metrics-server-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: metrics-server, uid: f, controller: true}]}
  spec:
    containers: [{name: metrics-server, volumeMounts: [{name: tmp-dir, mountPath: /tmp}]}]
    volumes: [{name: tmp-dir, emptyDir: {}}]
- metadata:
    {namespace: shop, name: web-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: g, controller: true}]}
  spec:
    initContainers: [{name: istio-init}, {name: assets, volumeMounts: [{name: assets, mountPath: /out}]}]
    containers:
      - name: nginx
        volumeMounts: [{name: assets, mountPath: /usr/share/nginx/html, readOnly: true}, {name: cache, mountPath: /var/cache/nginx}, {name: statsd, mountPath: /statsd}]
      - name: istio-proxy
        volumeMounts: &istio
          - {name: workload-socket, mountPath: /var/run/secrets/workload-spiffe-uds}
          - {name: credential-socket, mountPath: /var/run/secrets/credential-uds}
          - {name: workload-certs, mountPath: /var/run/secrets/workload-spiffe-credentials}
          - {name: istio-data, mountPath: /var/lib/istio/data}
          - {name: istio-envoy, mountPath: /etc/istio/proxy}
    volumes:
      - {name: assets, emptyDir: {}}
      - {name: cache, emptyDir: {}}
      - {name: statsd, hostPath: {path: /var/run/datadog}}
      - {name: workload-socket, emptyDir: {}}
      - {name: credential-socket, emptyDir: {}}
      - {name: workload-certs, emptyDir: {}}
      - {name: istio-data, emptyDir: {}}
      - {name: istio-envoy, emptyDir: {medium: Memory}}
- metadata:
    {namespace: shop, name: postgres-0, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: postgres, uid: h, controller: true}]}
  spec: &postgres
    initContainers: [{name: istio-proxy, restartPolicy: Always, volumeMounts: *istio}]
    containers:
      - name: postgres
        volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}, {name: socket, mountPath: /var/run/postgresql}, {name: shm, mountPath: /dev/shm}]
    volumes:
      - {name: data, emptyDir: {}}
      - {name: socket, emptyDir: {}}
      - {name: shm, emptyDir: {medium: Memory}}
      - {name: workload-socket, emptyDir: {}}
      - {name: credential-socket, emptyDir: {}}
      - {name: workload-certs, emptyDir: {}}
      - {name: istio-data, emptyDir: {}}
      - {name: istio-envoy, emptyDir: {medium: Memory}}
- metadata:
    {namespace: shop, name: postgres-1, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: postgres, uid: h, controller: true}]}
  spec: *postgres
- metadata:
    {namespace: shop, name: cart-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart, uid: i, controller: true}]}
  spec:
    initContainers: [{name: linkerd-init, volumeMounts: [{name: linkerd-proxy-init-xtables-lock, mountPath: /run}]}]
    containers:
      - {name: linkerd-proxy, volumeMounts: [{name: linkerd-identity-end-entity, mountPath: /var/run/linkerd/identity/end-entity}]}
      - {name: cart}
    volumes: [{name: linkerd-proxy-init-xtables-lock, emptyDir: {}}, {name: linkerd-identity-end-entity, emptyDir: {medium: Memory}}]
