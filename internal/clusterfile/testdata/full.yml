name: osaka
node_selector: "pool notin (edge)"
taint_control_plane: true
nodes:
  - address: "2001:db8::10"
    user: core
    control_plane: true
    taints: ["trial:NoSchedule-"]
  - address: 192.0.2.11
    hostname: db-1
    labels:
      rack: "7"
      ssd: "yes"
    annotations:
      example.com/note: |
        Two lines
        of text
    taints: ["old-", "dedicated=db:NoSchedule"]
    unschedulable: false
node_rules:
  - selector: pool=batch
    labels:
      tier: low
    annotations:
      owner: research
    taints: ["batch:PreferNoSchedule", "spot-"]
    unschedulable: true
decommission:
  unlisted: ignore
  approve_above: 0
  max_concurrent: 3
  max_per_zone: 1
  zone_label: example.com/room
  max_per_hour: 50%
  max_unhealthy: 20%
  dead_after: 10m
  windows:
    - schedule: "0 22 * * MON-FRI"
      duration: 6h
      time_zone: Asia/Tokyo
  alerts:
    url: http://prometheus.example:9090
    match:
      severity: critical
    token_file: /etc/cked/prometheus-token
    ca_file: /etc/cked/prometheus-ca.pem
  capacity_check: false
  settle: 0s
  drain:
    timeout: 1h30m
    on_timeout: wait
    surge: true
    jobs: evict
    empty_dir: block
    without_pdb: evict
    recovery_timeout: 20m
    load_balancer_pause: 1m
    scratch_volumes: [cache]
    daemon_kinds:
      - group: apps.kruise.io
        kind: DaemonSet
  hooks:
    post_remove:
      command: [/usr/local/bin/power-off, "--now"]
      timeout: 2m
provider:
  command: [instances]
  interval: 30s
sabakan:
  write_back: true
  spare_node_taint_key: example.com/spare
reboot:
  reboot_command: [bmc, cycle]
  boot_check_command: [bmc, booted]
  max_concurrent_reboots: 2
  restart_on_delete_daemonsets: true
  command_timeout_seconds: 0
  command_retries: 2
  command_interval: 15
  eviction_timeout_seconds: 900
  evict_retries: 4
  evict_interval: 20
  protected_namespaces:
    matchExpressions:
      - key: stage
        operator: NotIn
        values: [test]
  protected_job_pods: {}
repair:
  repair_procedures:
    - machine_types: [IPMI-2.0]
      repair_operations:
        - operation: unhealthy
          repair_steps:
            - repair_command: [bmc, reset]
              need_drain: true
              watch_seconds: 240
          health_check_command: [bmc, healthy]
          command_timeout_seconds: 5
          success_command: [page, resolve]
          success_command_timeout: 8
  max_concurrent_repairs: 3
triggers:
  - name: deadlock
    when:
      condition: KernelDeadlock=True
    for: 5m
    action: reboot
    max_per_node_per_day: 2
control_plane_tolerations: [example.com/booting]
service_subnet: "198.51.100.0/24"
dns_servers: [192.0.2.53]
dns_service: dns/resolver
trusted_rest_mappings:
  - kind: Widget
options:
  kubelet:
    config:
      failSwapOn: true
      maxPods: 64
    extra_args: ["--v", "2"]
