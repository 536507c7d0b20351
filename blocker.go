package cked

import (
	"regexp"
	"slices"
	"time"
)

// Blocker says why an entry waits: the object in the way, since when, and what would release it.
type Blocker struct {
	Reason  Reason    `json:"reason"`
	Object  string    `json:"object"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	// NeedsAction says that waiting will not help: someone has to change something.
	NeedsAction bool `json:"needs_action,omitempty"`
	// Failing says that the last run of a hook or step failed, and did not only ask for more time.
	Failing bool `json:"failing,omitempty"`
	// Workload is whose pods are in the way, as in "Deployment shop/web". It is empty if nobody's are.
	Workload string `json:"workload,omitempty"`
	// Pod is one of those pods, as in "shop/web-5d9c7-x2x8k".
	Pod string `json:"pod,omitempty"`
	// Command is a command line that releases the entry, or else one that shows what is in the way.
	// It is never taken from the output of a hook or of any other program.
	Command string `json:"command,omitempty"`
}

// SameCause reports whether two blockers are about the same thing, and so have the same age.
func (b Blocker) SameCause(other Blocker) bool {
	return b.Reason == other.Reason && b.Object == other.Object
}

// OfHook reports whether the blocker is about one of cluster.yml's hooks, and not about a step, a procedure or a command.
func (b Blocker) OfHook() bool {
	return b.Reason == ReasonHook && slices.Contains(HookPoint("").Choices(), b.Object)
}

// Subject names what is in the way, with its workload if the Object does not say that.
func (b Blocker) Subject() string {
	if b.Workload == "" || b.Workload == b.Object || b.Workload == "Pod "+b.Object {
		return b.Object
	}
	return b.Object + " (" + b.Workload + ")"
}

var namespacedPattern = regexp.MustCompile(`^(?:(\w+) )?([a-z0-9-]+)/([^\s/]+)$`)

// Namespaced returns the Object if it is in a namespace, and its kind if the blocker gives one.
func (b Blocker) Namespaced() (kind string, object ObjectName) {
	m := namespacedPattern.FindStringSubmatch(b.Object)
	// A step is named "point/name".
	if m == nil || b.Reason == ReasonHook {
		return "", ObjectName{}
	}
	return m[1], ObjectName{Namespace: m[2], Name: m[3]}
}

// Reason is the stable word for a kind of Blocker.
type Reason string

// The reasons that keep an entry held.
const (
	ReasonHold                 Reason = "hold"
	ReasonNeverListed          Reason = "never-listed"
	ReasonMassRemoval          Reason = "mass-removal"
	ReasonMissingFromInventory Reason = "missing-from-inventory"
	ReasonNodeOptOut           Reason = "node-opt-out"
	ReasonRestored             Reason = "restored"
)

// The reasons that keep an entry queued: not cordoned, and holding no slot.
const (
	ReasonPaused           Reason = "paused"
	ReasonBudget           Reason = "budget"
	ReasonWindow           Reason = "window"
	ReasonAlert            Reason = "alert"
	ReasonUnhealthyCluster Reason = "unhealthy-cluster"
	ReasonRollout          Reason = "rollout"
	ReasonOverdue          Reason = "overdue"
	ReasonOtherOwner       Reason = "other-owner"
	ReasonLastNode         Reason = "last-node"
	ReasonOwnState         Reason = "own-state"
	ReasonControlPlane     Reason = "control-plane"
	ReasonQuorum           Reason = "quorum"
	ReasonCapacity         Reason = "capacity"
	ReasonLocalVolume      Reason = "local-volume"
	ReasonBarePod          Reason = "bare-pod"
	ReasonEmptyDir         Reason = "empty-dir"
)

// The reasons that hold up a drain, or what follows it.
const (
	ReasonDoNotDisrupt    Reason = "do-not-disrupt"
	ReasonJob             Reason = "job"
	ReasonPDB             Reason = "pdb"
	ReasonPDBOverlap      Reason = "pdb-overlap"
	ReasonEvictionDenied  Reason = "eviction-denied"
	ReasonTerminating     Reason = "terminating"
	ReasonPodReturns      Reason = "pod-returns"
	ReasonSurge           Reason = "surge"
	ReasonRecovery        Reason = "recovery"
	ReasonLoadBalancer    Reason = "load-balancer"
	ReasonVolume          Reason = "volume"
	ReasonNodeUnreachable Reason = "node-unreachable"
	ReasonAddress         Reason = "address"
	ReasonFinalizer       Reason = "finalizer"
	ReasonHook            Reason = "hook"
	ReasonMaintenance     Reason = "maintenance"
	ReasonRebooting       Reason = "rebooting"
	ReasonNodeNotWorking  Reason = "node-not-working"
	ReasonMarkConflict    Reason = "mark-conflict"
	ReasonAPIError        Reason = "api-error"
	ReasonReturned        Reason = "returned"
	ReasonFailed          Reason = "failed"
)

var waivable = []Reason{
	ReasonBudget, ReasonWindow, ReasonAlert, ReasonUnhealthyCluster, ReasonControlPlane, ReasonQuorum, ReasonCapacity,
	ReasonLocalVolume, ReasonBarePod, ReasonEmptyDir, ReasonDoNotDisrupt, ReasonJob, ReasonPodReturns, ReasonRecovery, ReasonVolume,
	ReasonAddress, ReasonNodeNotWorking,
}

// WaivableReasons returns the reasons that an administrator may waive for one entry.
func WaivableReasons() []Reason { return slices.Clone(waivable) }

// Waivable reports whether an administrator may waive the reason.
func (r Reason) Waivable() bool { return slices.Contains(waivable, r) }
