package round

import (
	"time"

	"github.com/cked/cked"
)

// Policy is the part of a workflow that admission, the drain and the sources go by. None of them
// asks which queue an entry is in.
type Policy struct {
	// Returns says that the node goes back into service afterwards.
	Returns bool
	// Rank says who gets a node that several entries want. The highest does.
	Rank int
	// AdmissionOrder sorts the entries that wait for a slot. The lowest goes first.
	AdmissionOrder func(*Round, *Entry) int
	// FirstStatus is the status in which an entry starts when it is admitted.
	FirstStatus func(*Round, *Entry) cked.Status
	// Unable, if set, stops an entry for which cluster.yml has no command.
	Unable func(*Round, *Entry) Outcome
	// Concurrency, if set, gives the queue's own limit, and the setting that holds it.
	Concurrency func(*cked.Cluster) (limit *int, setting string)
	// Eviction, if set, gives CKE's settings for the drain, which replace drain.timeout and drain.jobs.
	Eviction func(*cked.Cluster) *cked.Eviction
	// RestartsDaemons, if set, says whether the pods of OnDelete DaemonSets are evicted before the command.
	RestartsDaemons func(*cked.Cluster) bool
	// DestroysData, if set, says whether the entry's next act wipes the disks of a node that returns.
	DestroysData func(*Round, *Entry) bool
	// MayDestroyData, if set, says whether a later act would. Once a pod has been moved, nothing
	// shows any more that its hostPath holds data.
	MayDestroyData func(*Round, *Entry) bool
	// SparesOwnHost says that a server outside a pod outlasts the workflow on its own host.
	SparesOwnHost bool
	// Fences says that a machine which is proved to be off has its pods taken away with no eviction.
	Fences bool
	// AwaitsPerson, if set, says whether a node that returns will do so only when someone acts.
	AwaitsPerson func(*Entry) bool
	// Cancel gives the command line that cancels an entry.
	Cancel func(*Entry) string
	// OneCommand is the command that works on the queue with no server, if there is one.
	OneCommand string
	// IfUnreachable completes "bring it back, or" for a drain that a dead node holds up.
	IfUnreachable func(*Entry) string
}

// Drains reports whether an entry's next act needs an empty node.
func (r *Round) Drains(e *Entry) bool { return e.Policy.FirstStatus(r, e) == cked.Draining }

// LosesDisk reports whether what is on the disks of an entry's node will not be there again.
func (r *Round) LosesDisk(e *Entry) bool {
	return !e.Policy.Returns || e.Policy.DestroysData != nil && e.Policy.DestroysData(r, e)
}

// Unable stops an entry for which cluster.yml has no command.
func (r *Round) Unable(e *Entry) Outcome {
	if e.Policy.Unable == nil || r.State.Halt() != nil {
		return Proceed()
	}
	return e.Policy.Unable(r, e)
}

// DrainTimeout returns how long an entry's drain may take before it counts as stalled.
func (r *Round) DrainTimeout(e *Entry) time.Duration {
	if e.Policy.Eviction == nil {
		return r.Settings.Drain.Timeout.Duration
	}
	return max(Seconds(e.Policy.Eviction(r.State.Cluster).EvictionTimeoutSeconds, 10*time.Minute), time.Second)
}

// Seconds reads one of CKE's optional times.
func Seconds(n *int, otherwise time.Duration) time.Duration {
	if n == nil {
		return otherwise
	}
	return time.Duration(*n) * time.Second
}

// Halted stops everything while a value in etcd is unreadable.
func (r *Round) Halted() Outcome {
	if problem := r.State.Halt(); problem != nil {
		return Stuck(cked.ReasonPaused, problem.Key, "this value in etcd is invalid: %s", problem.Message)
	}
	return Proceed()
}

// Paused stops the entries of a queue that stands still.
func (r *Round) Paused(queue cked.Queue) Outcome {
	if out := r.Halted(); out.Stop || !r.State.Stopped(queue) {
		return out
	}
	var out Outcome
	if pause := r.State.Pause; pause != nil {
		out = Stuck(cked.ReasonPaused, "all queues", "paused %s; %s ends that", pause, Command("ckecli resume"))
	}
	if r.State.Paused[queue] {
		out = out.And(Stuck(cked.ReasonPaused, string(queue), "the queue is disabled; %s resumes it", Command(queue.Command()+" enable")))
	}
	return out
}
