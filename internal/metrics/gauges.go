package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/rollout"
)

// The gauges are worked out from the state at each scrape, and so cost the loop nothing.
var (
	leader     = gauge("cked_leader", "1 if this server leads, else 0. Only the leader reports the other gauges.")
	phase      = gauge("cked_phase", "1 for what the leader is busy with, and 0 for the other phases.", "phase")
	statusTime = gauge("cked_status_timestamp_seconds", "When the leader last stored its phase, as it does after a decision once in each interval.")
	unreadable = gauge("cked_unreadable_values", "Values in etcd that are unreadable or invalid.")
	pauseTime  = gauge("cked_pause_timestamp_seconds", "When `ckecli pause` stopped every queue, or 0 if there is no pause.")
	notices    = gauge("cked_notices", "Matters that need attention and belong to no entry.", "kind")

	entries       = gauge("cked_entries", "Entries, including the finished ones that are still kept.", "queue", "status")
	paused        = gauge("cked_queue_paused", "1 if the queue is disabled or all are paused, else 0.", "queue")
	podsLeft      = gauge("cked_pods_left", "Pods that have yet to leave the nodes that are draining.", "queue")
	stalled       = gauge("cked_stalled_drains", "Entries whose drain has outlasted its timeout or been requeued, and is still not complete.", "queue")
	needAction    = gauge("cked_entries_needing_action", "Entries that get nowhere until someone acts. A pause and --hold do not count.", "queue")
	failedRepairs = gauge("cked_failed_repairs", "Repairs that have failed and have not been deleted from their queue.")

	blockers   = gauge("cked_blockers", "Blockers of all entries.", "queue", "reason")
	blockerAge = gauge("cked_oldest_blocker_age_seconds", "How long the oldest blocker has been in the way.", "queue", "reason")

	rollouts     = gauge("cked_rollouts", "Rollouts, including the finished ones that are still kept.", "status")
	rolloutNodes = gauge("cked_rollout_nodes", "Nodes of the rollouts that are not finished.", "standing")

	inventoryTime    = gauge("cked_inventory_last_success_timestamp_seconds", "When the inventory was last asked with a good reply, or 0 if never.", "inventory")
	inventoryFailing = gauge("cked_inventory_failing", "1 if the last question to the inventory got no good reply, else 0.", "inventory")
)

// These are reported even at zero, so that graphs have no gaps.
var (
	phases      = []state.Phase{state.Completed, state.UpdatingNodes, state.Decommissioning, state.Rebooting, state.Repairing, state.Maintaining, state.Waiting, state.Halted}
	noticeKinds = []state.NoticeKind{
		state.Awaited, state.Doubtful, state.TooLate, state.TaintWithheld, state.RepairWithheld, state.Failing, state.StrayMarks,
		state.TriggerLimit, state.TriggerOutlasted, state.Uncordoned, state.OtherInstallation, state.Uninstalled, state.BadClusterFile, state.CutOff,
	}
	statuses = []cked.Status{
		cked.Held, cked.Queued, cked.Draining, cked.Removing, cked.Rebooting, cked.Repairing, cked.InMaintenance, cked.Returning,
		cked.Done, cked.Cancelling, cked.Cancelled,
	}
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// scrape takes the samples of one scrape.
type scrape chan<- prometheus.Metric

func (s scrape) put(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// putCounts adds a last label to tell the counts apart.
func putCounts[K ~string](s scrape, desc *prometheus.Desc, counts map[K]float64, labels ...string) {
	for key, n := range counts {
		s.put(desc, n, append(labels, string(key))...)
	}
}

func zeros[K comparable](keys []K) map[K]float64 {
	counts := make(map[K]float64, len(keys))
	for _, key := range keys {
		counts[key] = 0
	}
	return counts
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func collect(s scrape, st *state.State, now time.Time) {
	s.put(leader, one(st != nil))
	if st == nil {
		return
	}
	byPhase, byKind := zeros(phases), zeros(noticeKinds)
	if st.Status != nil {
		byPhase[st.Status.Phase] = 1
		s.put(statusTime, float64(st.Status.Timestamp.Unix()))
	}
	for _, notice := range st.Notices {
		byKind[notice.Kind]++
	}
	var pausedAt int64
	if st.Pause != nil {
		pausedAt = st.Pause.At.Unix()
	}
	s.put(pauseTime, float64(pausedAt))
	putCounts(s, phase, byPhase)
	putCounts(s, notices, byKind)
	s.put(unreadable, float64(len(st.Problems)))
	for _, queue := range cked.Queues() {
		collectEntries(s, st, queue)
		collectBlockers(s, st, queue, now)
	}
	collectRollouts(s, st, now)
	for inventory, poll := range st.Polls {
		s.put(inventoryTime, float64(max(poll.LastSuccess.Unix(), 0)), string(inventory))
		s.put(inventoryFailing, one(poll.Failing()), string(inventory))
	}
}

func collectEntries(s scrape, st *state.State, queue cked.Queue) {
	byStatus := zeros(statuses)
	var pods, stalls, stuck, failures float64
	for _, e := range st.Entries {
		if e.Queue != queue {
			continue
		}
		byStatus[e.Status]++
		if e.Status == cked.Draining {
			pods += float64(st.Progress[e.ID()].PodsLeft)
		}
		stalls += one(e.Overdue())
		stuck += one(st.NeedsAction(e))
		failures += one(e.Status == cked.Done && e.Result == cked.Failed)
	}
	putCounts(s, entries, byStatus, string(queue))
	s.put(paused, one(st.Stopped(queue)), string(queue))
	s.put(podsLeft, pods, string(queue))
	s.put(stalled, stalls, string(queue))
	s.put(needAction, stuck, string(queue))
	if queue == cked.Repairs {
		s.put(failedRepairs, failures)
	}
}

func collectRollouts(s scrape, st *state.State, now time.Time) {
	byStatus, byStanding := zeros(cked.RolloutStatuses()), zeros(rollout.Standings())
	for _, r := range st.Rollouts {
		byStatus[r.Status]++
		if r.Status.Finished() {
			continue
		}
		for _, n := range rollout.Assess(r, st, nil, now).Nodes {
			byStanding[n.Standing]++
		}
	}
	putCounts(s, rollouts, byStatus)
	putCounts(s, rolloutNodes, byStanding)
}

// maxReasons is more than cked has. An added step may make up others.
const maxReasons = 50

func collectBlockers(s scrape, st *state.State, queue cked.Queue, now time.Time) {
	counts, ages := map[cked.Reason]float64{}, map[cked.Reason]float64{}
	for _, e := range st.Entries {
		if e.Queue != queue {
			continue
		}
		for _, b := range st.Blockers(e) {
			if counts[b.Reason] == 0 && len(counts) >= maxReasons {
				b.Reason = "other"
			}
			counts[b.Reason]++
			ages[b.Reason] = max(ages[b.Reason], now.Sub(b.Since).Seconds())
		}
	}
	putCounts(s, blockers, counts, string(queue))
	putCounts(s, blockerAge, ages, string(queue))
}
