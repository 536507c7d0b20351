# docs/helm.md explains these values.

# Where `make image` pushed the image. Give a repository, and a tag or a digest.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# false runs one replica, with its embedded etcd on a volume. It does not drain its own node.
# true runs two replicas on the etcd that config.yml names. They can retire their own nodes.
outsideEtcd: false
# The default is 1, or 2 with outsideEtcd. 0 stops cked.
replicas: null
# Your Secret with config.yml and the files that it names, mounted at /etc/cked. Only outsideEtcd needs it.
configSecret: cked-config

# The volume of the embedded etcd. It outlasts the release.
persistence:
  size: 4Gi
  storageClass: null
  existingClaim: ""

# The content of cluster.yml. With neither this nor clusterFile, use `ckecli cluster set`.
cluster: {}
# The same as text: --set-file clusterFile=cluster.yml
clusterFile: ""

# The NodeRequest CRD, its admission policy, and the roles cked-viewer, cked-operator and cked-admin.
nodeRequests:
  enabled: false

# Each of these lets cked delete pods, which its main role does not.
rbac:
  # For a surge where the API server runs OwnerReferencesPermissionEnforcement, as on OpenShift.
  surge: false
  # The namespaces that protected_namespaces leaves out, for reboots and repairs.
  unprotectedNamespaces: []

# These two need the Prometheus Operator. The labels are those by which your Prometheus selects them.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  annotations: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 100m, memory: 256Mi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# With outsideEtcd, the default is that replicas prefer separate nodes.
affinity: {}
