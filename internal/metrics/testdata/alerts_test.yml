# For `promtool test rules`. Each rule is seen silent, then firing, then resolved where it can be.
rule_files: [../../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a standby that takes over is no outage, and one that does not is
    interval: 1m
    input_series:
      - {series: 'cked_leader{job="cked", instance="a", host="x"}', values: 1x5 stale}
      - {series: 'cked_leader{job="cked", instance="b", host="y"}', values: 0x6 1x12 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: CkedNoLeader}
      - {eval_time: 15m, alertname: CkedNoLeader}
      - eval_time: 26m
        alertname: CkedNoLeader
        exp_alerts:
          - exp_labels: {job: cked, severity: critical}
            exp_annotations: &noLeader
              summary: No cked server leads, so nodes that are cordoned stay so.
              description: Check that cked runs and is scraped. Its log and /health tell whether it reaches etcd.
      - eval_time: 45m # nothing is scraped any more
        alertname: CkedNoLeader
        exp_alerts: [{exp_labels: {severity: critical}, exp_annotations: *noLeader}]

  - name: a stalled drain stays one alert across a change of leader
    interval: 1m
    input_series:
      - {series: 'cked_stalled_drains{queue="decommission", instance="a"}', values: 0x4 1x4 stale}
      - {series: 'cked_stalled_drains{queue="decommission", instance="b"}', values: _x11 1x4 0x10}
      - {series: 'cked_stalled_drains{queue="reboot", instance="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: CkedDrainStalled}
      - &stalled
        eval_time: 5m
        alertname: CkedDrainStalled
        exp_alerts:
          - exp_labels: {queue: decommission, severity: warning}
            exp_annotations:
              summary: "Stalled drains in the decommission queue: 1."
              description: cked keeps trying. Its dashboard shows the blockers, and what would release each.
      - {<<: *stalled, eval_time: 10m}
      - {<<: *stalled, eval_time: 11m}
      - {eval_time: 19m, alertname: CkedDrainStalled}

  - name: what waits for a person
    interval: 1m
    input_series:
      - {series: 'cked_oldest_blocker_age_seconds{queue="decommission", reason="mass-removal"}', values: 0+60x130}
      - {series: 'cked_oldest_blocker_age_seconds{queue="decommission", reason="hold"}', values: 0+60x130}
      - {series: 'cked_oldest_blocker_age_seconds{queue="reboot", reason="paused"}', values: 82800+60x130}
      - {series: 'cked_oldest_blocker_age_seconds{queue="reboot", reason="node-unreachable"}', values: 0+60x130}
      - {series: 'cked_entries_needing_action{queue="decommission"}', values: 0x9 2x30 0x5}
      - {series: cked_failed_repairs, values: 0x9 1x10 0x10}
    alert_rule_test:
      - {eval_time: 60m, alertname: CkedEntryHeld}
      - eval_time: 120m
        alertname: CkedEntryHeld
        exp_alerts:
          - exp_labels: {queue: decommission, reason: mass-removal, severity: warning}
            exp_annotations:
              summary: cked has held an entry as mass-removal for 2h 0m 0s.
              description: "`ckecli decommission list` shows it. Approve it, or cancel it."
      - {eval_time: 60m, alertname: CkedEntryStuck}
      - eval_time: 120m
        alertname: CkedEntryStuck
        exp_alerts:
          - exp_labels: {queue: reboot, reason: node-unreachable, severity: warning}
            exp_annotations:
              summary: An entry in the reboot queue has waited on node-unreachable for 2h 0m 0s.
              description: cked keeps trying. Its dashboard shows the blockers, and what would release each.
      - {eval_time: 60m, alertname: CkedQueuePaused}
      - eval_time: 120m
        alertname: CkedQueuePaused
        exp_alerts:
          - exp_labels: {queue: reboot, reason: paused, severity: warning}
            exp_annotations:
              summary: An entry has waited 1d 1h 0m 0s for the reboot queue to be enabled.
              description: Enable the queue, or cancel its entries. A node that was draining is still cordoned.
      - {eval_time: 24m, alertname: CkedEntryNeedsAction}
      - eval_time: 25m
        alertname: CkedEntryNeedsAction
        exp_alerts:
          - exp_labels: {queue: decommission, severity: warning}
            exp_annotations:
              summary: "Entries in the decommission queue that waiting will not help: 2."
              description: cked's dashboard shows the blockers, and what would release each.
      - {eval_time: 42m, alertname: CkedEntryNeedsAction}
      - {eval_time: 9m, alertname: CkedRepairFailed}
      - eval_time: 10m
        alertname: CkedRepairFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Failed repairs: 1."
              description: "`ckecli repair-queue list` shows them. Mend the machine, then delete its entry."
      - {eval_time: 25m, alertname: CkedRepairFailed}

  - name: a held entry or a failed repair fires only its own alert, and hides no other trouble
    interval: 1m
    input_series:
      - {series: 'cked_entries_needing_action{queue="decommission", instance="a"}', values: 40x29 41x30}
      - {series: 'cked_blockers{queue="decommission", reason="mass-removal", instance="a"}', values: 39x60}
      - {series: 'cked_blockers{queue="decommission", reason="never-listed", instance="a"}', values: 1x60}
      - {series: 'cked_blockers{queue="decommission", reason="hold", instance="a"}', values: 5x60}
      - {series: 'cked_entries_needing_action{queue="repair", instance="a"}', values: 2x60}
      - {series: 'cked_failed_repairs{instance="a"}', values: 2x60}
    alert_rule_test:
      - {eval_time: 44m, alertname: CkedEntryNeedsAction}
      - eval_time: 45m
        alertname: CkedEntryNeedsAction
        exp_alerts:
          - exp_labels: {queue: decommission, severity: warning}
            exp_annotations:
              summary: "Entries in the decommission queue that waiting will not help: 1."
              description: cked's dashboard shows the blockers, and what would release each.

  - name: a leader in trouble
    interval: 1m
    input_series:
      - {series: cked_status_timestamp_seconds, values: 0+60x20 1200x30}
      - {series: 'cked_phase{phase="halted"}', values: 0x9 1x30}
      - {series: 'cked_phase{phase="completed"}', values: 1x9 0x30}
      - {series: cked_unreadable_values, values: 0x9 1x30}
      - {series: 'cked_notices{kind="cut-off"}', values: 0x9 1x10 0x10}
      - {series: 'cked_notices{kind="other-installation"}', values: 0x9 1x10 0x10}
      - {series: 'cked_notices{kind="awaited"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: CkedStandingBy}
      - eval_time: 15m
        alertname: CkedStandingBy
        exp_alerts:
          - exp_labels: {kind: other-installation, severity: critical}
            exp_annotations:
              summary: The cked leader does no work, because it does not have the claim on the cluster.
              description: "`ckecli status` says who has it."
      - {eval_time: 14m, alertname: CkedCutOff}
      - eval_time: 15m
        alertname: CkedCutOff
        exp_alerts:
          - exp_labels: {kind: cut-off, severity: critical}
            exp_annotations:
              summary: The cked leader cannot watch Kubernetes, so nodes that are cordoned stay so.
              description: "`ckecli status` shows the error. Expired credentials are one cause."
      - {eval_time: 22m, alertname: CkedCutOff}
      - {eval_time: 35m, alertname: CkedNotDeciding}
      - eval_time: 40m
        alertname: CkedNotDeciding
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The cked leader has completed no decision for 20m 0s.
              description: Its log says why it cannot go on. A full etcd is one cause.
      - {eval_time: 14m, alertname: CkedHalted}
      - eval_time: 15m
        alertname: CkedHalted
        exp_alerts:
          - exp_labels: {phase: halted, severity: critical}
            exp_annotations:
              summary: cked drains and removes nothing, because a setting in etcd is invalid.
              description: "`ckecli status` names the key to mend."
      - {eval_time: 24m, alertname: CkedUnreadableValue}
      - eval_time: 25m
        alertname: CkedUnreadableValue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Values in etcd that cked cannot read: 1."
              description: "`ckecli status` names the keys to mend."

  - name: an inventory that fails is stale, and one that is seldom asked is not
    interval: 1m
    input_series:
      - {series: 'cked_inventory_last_success_timestamp_seconds{inventory="sabakan"}', values: 0+60x10 600x29 2460+60x5}
      - {series: 'cked_inventory_failing{inventory="sabakan"}', values: 0x10 1x29 0x5}
      - {series: 'cked_inventory_last_success_timestamp_seconds{inventory="provider"}', values: 60x45}
      - {series: 'cked_inventory_failing{inventory="provider"}', values: 0x45}
    alert_rule_test:
      - {eval_time: 30m, alertname: CkedInventoryStale}
      - eval_time: 31m
        alertname: CkedInventoryStale
        exp_alerts:
          - exp_labels: {inventory: sabakan, severity: warning}
            exp_annotations:
              summary: cked gets no good reply from sabakan, and so misses what changes there.
              description: "`ckecli status` shows the last error."
      - {eval_time: 42m, alertname: CkedInventoryStale}

  - name: a failed rollout fires across a change of leader, until it is resumed
    interval: 1m
    input_series:
      - {series: 'cked_rollouts{status="running", instance="a"}', values: 1 1 0 0 stale}
      - {series: 'cked_rollouts{status="failed", instance="a"}', values: 0 0 1 1 stale}
      - {series: 'cked_rollouts{status="failed", instance="b"}', values: _x5 1 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: CkedRolloutFailed}
      - eval_time: 4m
        alertname: CkedRolloutFailed
        exp_alerts:
          - exp_labels: {status: failed, severity: warning}
            exp_annotations:
              summary: "Failed rollouts: 1."
              description: "`ckecli rollout list` shows them. Resume each, or abort it."
      - {eval_time: 8m, alertname: CkedRolloutFailed}

  - name: a receiver that stays down fires, until its backlog is delivered
    interval: 1m
    input_series:
      - {series: 'cked_notifications_waiting{instance="a"}', values: 0x4 3x25 0x10}
      - {series: 'cked_notifications_total{result="failed", instance="a"}', values: 0x4 1+1x25 26x10}
    alert_rule_test:
      - {eval_time: 15m, alertname: CkedNotificationsFailing}
      - eval_time: 25m
        alertname: CkedNotificationsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Notifications that cked cannot deliver: 3."
              description: Its log names the receiver and the error.
      - {eval_time: 35m, alertname: CkedNotificationsFailing}
