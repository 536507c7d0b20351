// Package pods holds the pure rules for what becomes of each pod on a node that is drained.
package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
)

// Action is what a drain does about a pod.
type Action string

// The actions.
const (
	Leave Action = "leave" // it may stay to the end
	Wait  Action = "wait"  // it has to go by itself
	Block Action = "block" // someone has to decide
	Evict Action = "evict"
)

// Verdict is an Action and its grounds.
type Verdict struct {
	Action Action
	// Reason is set for Wait and Block.
	Reason cked.Reason
	// Why is a clause about the pod, such as "it belongs to a DaemonSet". It may be empty for Evict.
	Why string
	// Until is when a Wait ends by itself, if that is known.
	Until time.Time
	// Daemon says that the pod is evicted only for its PodDisruptionBudget's sake, and will be
	// started here again.
	Daemon bool
}

// Rules judge the pods of one entry.
type Rules struct {
	Settings *cked.Drain
	Entry    *cked.Entry
	View     *live.View
	Now      time.Time
	// DiskIsLost says that what is on the node's disk will not be there again, as it is after a reboot.
	DiskIsLost bool
	// WaitsForJob, if set, says which running Job pods are waited for, in place of the settings.
	WaitsForJob func(*live.Pod) bool
}

// Judge returns the verdict of the first rule that has one.
func (r *Rules) Judge(pod *live.Pod) Verdict {
	for _, rule := range [...]func(*Rules, *live.Pod) Verdict{
		fixture, daemon, terminating, optedOut, runningJob, bare, localData,
	} {
		if v := rule(r, pod); v.Action != "" && !r.Entry.Allows(v.Reason) {
			return v
		}
	}
	return Verdict{Action: Evict}
}

// Lasts reports whether a pod's verdict depends on neither the time nor the view, its volumes apart.
func (r *Rules) Lasts(pod *live.Pod, v Verdict) bool {
	return v.Until.IsZero() && !pod.Owner.Is("", "Pod") && daemon(r, pod).Action == ""
}

// Fixture reports whether a pod may stay on a node whatever the settings.
func Fixture(pod *live.Pod) bool { return fixture(nil, pod).Action == Leave }

func fixture(_ *Rules, pod *live.Pod) Verdict {
	switch {
	case pod.Finished():
		return Verdict{Action: Leave, Why: "it has finished"}
	case pod.Mirror:
		return Verdict{Action: Leave, Why: "it is a static pod"}
	case pod.Owner.Is("apps", "DaemonSet"):
		return Verdict{Action: Leave, Why: "it belongs to a DaemonSet"}
	}
	return Verdict{}
}

const clusterAPILabel = "cluster.x-k8s.io/drain"

func daemon(r *Rules, pod *live.Pod) Verdict {
	var why string
	switch {
	case slices.Contains(r.Settings.DaemonKinds, cked.GroupKind(pod.Owner.GroupKind)):
		why = "its owner's kind is in daemon_kinds"
	case pod.Labels[clusterAPILabel] == "skip":
		why = "it has the label " + clusterAPILabel + "=skip"
	default:
		return Verdict{}
	}
	if len(r.View.BudgetsOf(pod)) == 0 {
		return Verdict{Action: Leave, Why: why}
	}
	v := cmp.Or(terminating(r, pod), Verdict{Action: Evict, Why: why + ", but a PodDisruptionBudget selects it, so it goes last"})
	v.Daemon = true
	return v
}

func terminating(_ *Rules, pod *live.Pod) Verdict { return ShuttingDown(pod) }

// ShuttingDown returns the Wait for a pod that is terminating, and the zero Verdict for any other.
func ShuttingDown(pod *live.Pod) Verdict {
	if !pod.Terminating() {
		return Verdict{}
	}
	why := "it is shutting down, with a grace period until " + pod.Deadline.UTC().Format(time.RFC3339)
	if len(pod.Finalizers) > 0 {
		why += ", and is held by the finalizer " + phrase.List(pod.Finalizers)
	}
	return Verdict{Action: Wait, Reason: cked.ReasonTerminating, Why: why}
}

func optedOut(r *Rules, pod *live.Pod) Verdict {
	wait := Verdict{Action: Wait, Reason: cked.ReasonDoNotDisrupt}
	for _, key := range [...]string{live.DoNotDisruptAnnotation, live.KarpenterAnnotation} {
		value := pod.Annotations[key]
		if value == "" || value == "false" {
			continue
		}
		// A value that is no duration is taken for "true": its author meant to protect the pod.
		if d, err := time.ParseDuration(value); err == nil && !pod.Started.IsZero() {
			if wait.Until = pod.Started.Add(d); !r.Now.Before(wait.Until) {
				wait.Until = time.Time{}
				continue
			}
		}
		wait.Why = fmt.Sprintf("it has the annotation %s=%.40s", key, value)
		if !wait.Until.IsZero() {
			wait.Why += ", which lasts until " + wait.Until.UTC().Format(time.RFC3339)
		}
		return wait
	}
	switch safe := pod.Annotations[live.SafeToEvictAnnotation]; {
	case safe == "false", safe == "on-completion":
		wait.Why = "it has the annotation " + live.SafeToEvictAnnotation + "=" + safe
	case pod.Labels[clusterAPILabel] == "wait-completed":
		wait.Why = "it has the label " + clusterAPILabel + "=wait-completed"
	default:
		return Verdict{}
	}
	return wait
}

// BatchOwner returns the Job or the like that a pod works for, or the zero Owner. Spark's executors
// belong to their driver's pod.
func (r *Rules) BatchOwner(pod *live.Pod) live.Owner {
	owner := pod.Owner
	if owner.Is("", "Pod") {
		if parent := r.View.Pods.Get(live.Key{Namespace: pod.Namespace, Name: owner.Name}); parent != nil && parent.UID == owner.UID {
			owner = parent.Owner
		}
	}
	if owner.Group == "apps" && r.Settings.JobKinds == nil || !r.Settings.RunsToCompletion(cked.GroupKind(owner.GroupKind)) {
		return live.Owner{}
	}
	return owner
}

// unstartedJob reports whether a pod is a Job's that a reboot or repair need not spare, as its
// main containers have not started. It may never start, and must not start on a node that is about to go down.
func (r *Rules) unstartedJob(pod *live.Pod) bool {
	return r.WaitsForJob != nil && pod.Phase == corev1.PodPending && r.BatchOwner(pod).Kind != ""
}

func runningJob(r *Rules, pod *live.Pod) Verdict {
	owner := r.BatchOwner(pod)
	if owner.Kind == "" || r.unstartedJob(pod) || r.WaitsForJob != nil && !r.WaitsForJob(pod) || r.WaitsForJob == nil && r.Settings.Jobs == cked.JobsEvict {
		return Verdict{}
	}
	if pod.OnlySidecarsRun {
		return Verdict{Action: Block, Reason: cked.ReasonJob, Why: "its main container has exited, but a sidecar keeps its " + owner.Kind + " " + owner.Name + " running"}
	}
	return Verdict{Action: Wait, Reason: cked.ReasonJob, Why: "its " + owner.Kind + " " + owner.Name + " is still running"}
}

func bare(_ *Rules, pod *live.Pod) Verdict {
	if pod.Owner.UID != "" || pod.Surged() || pod.Annotations[live.SafeToEvictAnnotation] == "true" {
		return Verdict{}
	}
	return Verdict{Action: Block, Reason: cked.ReasonBarePod, Why: "it has no controller, so nothing would start it again"}
}

// Rank orders the pods of a node. None is evicted while one of a lower rank has yet to go.
type Rank struct{ tier, order int }

// systemCritical is the lowest priority of Kubernetes' own critical classes.
const systemCritical = 2_000_000_000

// RankOf returns a pod's rank: by drain order, then the system-critical, then daemons.
func RankOf(pod *live.Pod, v Verdict) Rank {
	var r Rank
	if order := pod.Annotations[live.DrainOrderAnnotation]; order != "" {
		// What is no number counts as the default, 0.
		r.order, _ = strconv.Atoi(order)
	}
	switch {
	case v.Daemon:
		r.tier = 2
	case pod.Priority >= systemCritical:
		r.tier = 1
	}
	return r
}

// Compare orders ranks.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.tier, other.tier), cmp.Compare(r.order, other.order))
}
