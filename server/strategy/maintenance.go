package strategy

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// Reboots and repairs are maintenance: the node is admitted, cordoned and drained as for a
// decommission, but then a command runs and the node is given back.

const defaultEvictionTimeout = 10 * time.Minute

// maintain takes the next step of a reboot or a repair.
func (d *decision) maintain(e *entry) {
	switch {
	case d.bind(e):
	case e.Status == cked.Queued:
		d.queue(e)
		d.rebootOwnHostLast(e)
	case e.Status == cked.Draining && d.empty(e):
	case e.Queue == cked.Reboots:
		d.reboot(e)
	default:
		d.repair(e)
	}
}

// empty drains a node for maintenance. Unlike a decommission, it gives up rather than stay
// cordoned, because nothing is gained until its command can run.
func (d *decision) empty(e *entry) bool {
	switch {
	case d.awaitBackground(e):
		return true
	case d.State.Paused[e.Queue] || d.unfit(e.Entry) != nil:
		return d.update(e, func(next *cked.Entry) {
			next.Status = cked.Queued
			next.Note(d.event(cked.EventRequeued, "its command may not run now"))
		})
	case !d.drains(e.Entry):
		return false
	case !d.before(e.AdmittedAt.Add(d.timeout(e))):
		return d.requeue(e, fmt.Sprintf("not drained within %s", d.timeout(e)))
	}
	return d.keepSlot(e) || d.secure(e) || d.paused(e) || d.spareState(e) || d.honourOptOut(e) || d.drain(e) || d.awaitVolumes(e) || d.reportDrained(e) ||
		d.settle(e) || e.blockIf(peerGate(d, nil, e))
}

// unfit returns why the settings have no command for an entry, or nil.
func (d *decision) unfit(e *cked.Entry) *cked.Blocker {
	switch {
	case d.State.Halt() != nil:
	case e.Queue == cked.Reboots && len(d.State.Cluster.Reboot.RebootCommand) == 0:
		return stuck(cked.ReasonHook, "reboot_command", "cluster.yml has no reboot.reboot_command; set one, or cancel the entry")
	case e.Queue == cked.Repairs:
		if _, err := d.State.Cluster.Repair.Find(*e.Repair); err != nil {
			return stuck(cked.ReasonHook, "repair_procedures", phrase.Clip(err.Error()))
		}
	}
	return nil
}

// drains reports whether an entry's next command needs an empty node.
func (d *decision) drains(e *cked.Entry) bool {
	if e.Queue != cked.Repairs {
		return true
	}
	_, step := d.repairStep(e)
	return step != nil && step.NeedDrain && e.Machine.UID != ""
}

// eviction returns the drain settings of an entry's queue. A decommission has none of these.
func (d *decision) eviction(e *entry) cked.Eviction {
	switch e.Queue {
	case cked.Reboots:
		return d.State.Cluster.Reboot.Eviction
	case cked.Repairs:
		return d.State.Cluster.Repair.Eviction
	default:
		return cked.Eviction{}
	}
}

func (d *decision) timeout(e *entry) time.Duration {
	if e.Queue == cked.Decommissions {
		return d.settings.Drain.Timeout.Duration
	}
	return max(seconds(d.eviction(e).EvictionTimeoutSeconds, defaultEvictionTimeout), time.Second)
}

// protects reports whether a selector of what is protected covers some labels. None covers all.
func protects(selector *metav1.LabelSelector, set map[string]string) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || s.Matches(labels.Set(set))
}

func seconds(n *int, otherwise time.Duration) time.Duration {
	if n == nil {
		return otherwise
	}
	return time.Duration(*n) * time.Second
}

// awaitCommand waits for the entry's command to end, and notes when it did. If it is not running
// and has no outcome, its leader has stopped.
func (d *decision) awaitCommand(e *entry) bool {
	if d.awaitBackground(e) {
		return true
	}
	run := e.Attempt.Run
	return run != nil && run.EndedAt.IsZero() && d.update(e, func(next *cked.Entry) {
		next.Attempt.Run.EndedAt = d.now.UTC()
		if run.Command == "" {
			next.Attempt.Run.Command = cked.OutcomeUnknown
		}
	})
}

// retries reports whether a failed command has tries left.
func retries(run *cked.Run, limits cked.CommandLimits) bool {
	return run.Command == cked.OutcomeFailed && limits.CommandRetries != nil && run.Tries <= *limits.CommandRetries
}

// awaitRetry waits out command_interval.
func (d *decision) awaitRetry(e *entry, setting string, limits cked.CommandLimits) bool {
	run := e.Attempt.Run
	if run == nil || run.Command != cked.OutcomeFailed {
		return false
	}
	at := run.EndedAt.Add(seconds(limits.CommandInterval, 0))
	return d.before(at) && e.block(cked.ReasonHook, setting, run.Failure+"; it is run again at "+clock(at))
}

// giveBack undoes an entry's marks and ends it.
func (d *decision) giveBack(e *entry, result cked.Result) {
	if !d.release(e) {
		d.confirm(e, func(next *cked.Entry) { d.finish(next, cked.Done, result) })
	}
}

// queueGate holds each maintenance queue to its own limit.
func queueGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	limit, setting := d.State.Cluster.Reboot.MaxConcurrentReboots, "max_concurrent_reboots"
	if e.Queue == cked.Repairs {
		limit, setting = d.State.Cluster.Repair.MaxConcurrentRepairs, "max_concurrent_repairs"
	}
	most := 1
	if limit != nil {
		most = *limit
	}
	if f.admitted[e.Queue] < most {
		return nil
	}
	return wait(cked.ReasonBudget, setting, "all slots of %s: %d are taken; it opens when another finishes", setting, most)
}
