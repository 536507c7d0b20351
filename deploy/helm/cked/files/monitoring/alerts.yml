# Copied from deploy/monitoring/alerts.yml by scripts/generate. Do not edit.
# Prometheus rules for cked; docs/monitoring.md explains each.
#
# The rules drop the instance, pod and node labels, so that an alert keeps its identity when another
# replica takes the lead. Other labels, such as job or cluster, keep installations apart.
groups:
  - name: cked
    rules:
      - alert: CkedNoLeader
        # Any label that set a standby apart would make this fire, so it names the ones to keep.
        expr: max by (cluster, namespace, job) (cked_leader) == 0 or absent(cked_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No cked server leads, so nodes that are cordoned stay so.
          description: Check that cked runs and is scraped. Its log and /health tell whether it reaches etcd.

      - alert: CkedNotDeciding
        expr: time() - max without (instance, pod, node) (cked_status_timestamp_seconds) > 15 * 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cked leader has completed no decision for {{ $value | humanizeDuration }}.
          description: Its log says why it cannot go on. A full etcd is one cause.

      - alert: CkedCutOff
        expr: max without (instance, pod, node) (cked_notices{kind="cut-off"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cked leader cannot watch Kubernetes, so nodes that are cordoned stay so.
          description: "`ckecli status` shows the error. Expired credentials are one cause."

      - alert: CkedStandingBy
        expr: max without (instance, pod, node) (cked_notices{kind=~"other-installation|uninstalled"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cked leader does no work, because it does not have the claim on the cluster.
          description: "`ckecli status` says who has it."

      - alert: CkedHalted
        expr: max without (instance, pod, node) (cked_phase{phase="halted"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: cked drains and removes nothing, because a setting in etcd is invalid.
          description: "`ckecli status` names the key to mend."

      - alert: CkedUnreadableValue
        expr: max without (instance, pod, node) (cked_unreadable_values) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Values in etcd that cked cannot read: {{ $value }}."
          description: "`ckecli status` names the keys to mend."

      - alert: CkedDrainStalled
        # The drain's own timeout has been waited out already. The range bridges a change of leader.
        expr: max without (instance, pod, node) (max_over_time(cked_stalled_drains[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Stalled drains in the {{ $labels.queue }} queue: {{ $value }}."
          description: cked keeps trying. Its dashboard shows the blockers, and what would release each.

      - alert: CkedEntryNeedsAction
        # Held entries and failed repairs have alerts of their own, and so are subtracted.
        expr: |
          sum without (reason) (max without (instance, pod, node) (
            cked_entries_needing_action
            or -cked_blockers{reason=~"never-listed|mass-removal|missing-from-inventory|node-opt-out|restored"}
            or label_replace(label_replace(-cked_failed_repairs, "queue", "repair", "", ""), "reason", "failed", "", "")
          )) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Entries in the {{ $labels.queue }} queue that waiting will not help: {{ $value }}."
          description: cked's dashboard shows the blockers, and what would release each.

      - alert: CkedEntryStuck
        # These may clear by themselves, and also come after the drain, where no timeout runs.
        expr: max without (instance, pod, node) (cked_oldest_blocker_age_seconds{reason=~"node-unreachable|hook|finalizer|api-error"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: An entry in the {{ $labels.queue }} queue has waited on {{ $labels.reason }} for {{ $value | humanizeDuration }}.
          description: cked keeps trying. Its dashboard shows the blockers, and what would release each.

      - alert: CkedEntryHeld
        expr: max without (instance, pod, node) (cked_oldest_blocker_age_seconds{reason=~"never-listed|mass-removal|missing-from-inventory|node-opt-out|restored"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: cked has held an entry as {{ $labels.reason }} for {{ $value | humanizeDuration }}.
          description: "`ckecli decommission list` shows it. Approve it, or cancel it."

      - alert: CkedQueuePaused
        expr: max without (instance, pod, node) (cked_oldest_blocker_age_seconds{reason="paused"}) > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: An entry has waited {{ $value | humanizeDuration }} for the {{ $labels.queue }} queue to be enabled.
          description: Enable the queue, or cancel its entries. A node that was draining is still cordoned.

      - alert: CkedRepairFailed
        expr: max without (instance, pod, node) (max_over_time(cked_failed_repairs[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Failed repairs: {{ $value }}."
          description: "`ckecli repair-queue list` shows them. Mend the machine, then delete its entry."

      - alert: CkedRolloutFailed
        expr: max without (instance, pod, node) (max_over_time(cked_rollouts{status="failed"}[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Failed rollouts: {{ $value }}."
          description: "`ckecli rollout list` shows them. Resume each, or abort it."

      - alert: CkedInventoryStale
        # Age alone would fire between the polls of an inventory that is asked once an hour.
        expr: |
          time() - max without (instance, pod, node) (cked_inventory_last_success_timestamp_seconds) > 15 * 60
          and max without (instance, pod, node) (cked_inventory_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: cked gets no good reply from {{ $labels.inventory }}, and so misses what changes there.
          description: "`ckecli status` shows the last error."

      - alert: CkedNotificationsFailing
        # A receiver that is down has a backlog, whatever the others deliver.
        expr: |
          max without (instance, pod, node) (cked_notifications_waiting) > 0
          and sum without (instance, pod, node, result) (increase(cked_notifications_total{result="failed"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notifications that cked cannot deliver: {{ $value }}."
          description: Its log names the receiver and the error.
