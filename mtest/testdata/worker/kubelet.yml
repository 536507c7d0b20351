apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# A heartbeat every 2 s, so that a dead host shows soon.
nodeLeaseDurationSeconds: 8

# The API server calls the kubelet for `kubectl exec`, `logs` and `port-forward`.
tlsCertFile: /etc/tls/host.crt
tlsPrivateKeyFile: /etc/tls/host.key
authentication: {x509: {clientCAFile: /etc/tls/ca.crt}}
authorization: {mode: AlwaysAllow}

# What a host cannot do, or has no use for.
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
makeIPTablesUtilChains: false
healthzPort: 0

# The state of the machine that runs the tests must not evict pods or collect the one image.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: "1"}
imageGCHighThresholdPercent: 100
