package cked

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Entry is one node's way through a queue. It is all that a new leader needs to carry on.
type Entry struct {
	Queue Queue `json:"queue"`
	Index int64 `json:"index,string"`
	// Node is the Node's name, and Machine what stood behind that name when the entry was made.
	Node    string  `json:"node"`
	Machine Machine `json:"machine"`
	// Address is what the commands of a reboot or repair get. Until the server has found the Node
	// that has it, Node is the same and Machine is empty.
	Address     string            `json:"address,omitempty"`
	Repair      *RepairOrder      `json:"repair,omitempty"`
	Maintenance *MaintenanceOrder `json:"maintenance,omitempty"`

	Status Status `json:"status"`
	// Result is set as soon as it is known, which is before Done while PostRemove runs.
	Result Result `json:"result,omitempty"`

	Source      Source    `json:"source"`
	RequestedBy string    `json:"requested_by,omitempty"`
	RequestedAt time.Time `json:"requested_at"`
	// Request is the index of the first of the entries that were made together.
	Request int64       `json:"request,string"`
	Reason  string      `json:"reason,omitempty"`
	Batch   string      `json:"batch,omitempty"`
	Rollout *RolloutRef `json:"rollout,omitempty"`
	Trigger *TriggerRef `json:"trigger,omitempty"`
	// Requests are the NodeRequests that it serves.
	Requests []RequestRef `json:"requests,omitempty"`
	// NotBefore is when it may start at the earliest.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Approved says that a person named or confirmed this node.
	Approved bool `json:"approved,omitempty"`
	// Named says that a person gave its name, and did not only choose it among others.
	Named bool `json:"named,omitempty"`
	// NamedDown is the spell that its Node was in when they did.
	NamedDown *NotReadySpell `json:"named_down,omitempty"`
	// NeverListed says that the node list made the entry for a Node that was never in it.
	NeverListed bool `json:"never_listed,omitempty"`
	// HeldFor says why the entry is Held.
	HeldFor Reason `json:"held_for,omitempty"`

	KeepNode bool `json:"keep_node,omitempty"`
	Surge    bool `json:"surge,omitempty"`
	// NoSurge keeps any pod from being surged, whatever else asks for it.
	NoSurge bool     `json:"no_surge,omitempty"`
	Allow   []Reason `json:"allow,omitempty"`
	// PoweredOff is proof that the machine is off.
	PoweredOff *NotReadySpell `json:"powered_off,omitempty"`
	// FencedIn is the spell in which the fence steps among StepsDone ran. They prove nothing about another.
	FencedIn *NotReadySpell `json:"fenced_in,omitempty"`
	// MayLose names the data that a prompt listed, and that a person agreed to lose.
	MayLose []DataID `json:"may_lose,omitempty"`
	// Imported says that the entry came from a backup, and has yet to be checked against its Node.
	Imported bool `json:"imported,omitempty"`
	// Adopts names the other state whose marks on the Node the entry may take over.
	Adopts StateID `json:"adopts,omitempty"`

	// Asset is set once sabakan has the machine leaving, or is about to be told so.
	Asset Asset `json:"asset,omitzero"`

	// Attempt is set from admission until the node is gone or its cordon is undone.
	Attempt *Attempt `json:"attempt,omitempty"`
	// AdmittedAt is the start of the latest attempt.
	AdmittedAt time.Time `json:"admitted_at,omitzero"`
	// FirstAdmittedAt is the start of the first attempt, once there has been another.
	FirstAdmittedAt time.Time `json:"first_admitted_at,omitzero"`
	// Requeues counts the attempts that stalled and gave way; none starts before RetryAt.
	Requeues int       `json:"requeues,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	// Baselines are those of the workloads that it has moved pods of, and that have yet to recover.
	Baselines []Baseline `json:"baselines,omitempty"`
	// StepsDone holds "point/name" for each step that need not run again.
	StepsDone []string `json:"steps_done,omitempty"`

	FinishedAt time.Time `json:"finished_at,omitzero"`
	// ClaimsLeft are the PersistentVolumeClaims whose data stayed on the machine.
	ClaimsLeft []string `json:"claims_left,omitempty"`
	// KeepsCordon says that a failed repair leaves its Node cordoned until the entry is deleted.
	KeepsCordon bool `json:"keeps_cordon,omitempty"`
	// Forgotten says that the finished entry no longer has any bearing on its machine.
	Forgotten bool    `json:"forgotten,omitempty"`
	Timeline  []Event `json:"timeline"`

	// NodeMetadata is set only on the copy that a Step gets. It is nil if no server has seen the Node.
	NodeMetadata *NodeMetadata `json:"-"`

	// Revision is the etcd revision at which the entry was read. Saving compares it.
	Revision int64 `json:"-"`
}

// Attempt is the state of one drain.
type Attempt struct {
	// CordonedAt is when the server first saw the cordon.
	CordonedAt time.Time `json:"cordoned_at,omitzero"`
	// Slot says that it counts against max_concurrent. A node that is down by itself loses its slot;
	// one that its command has taken down keeps it.
	Slot bool `json:"slot,omitempty"`
	// Zone is that of its node, whose Node may be deleted while the machine reboots.
	Zone string `json:"zone,omitempty"`
	// Prepared says that PreDrain may have started, so that undoing must run OnCancel.
	Prepared bool `json:"prepared,omitempty"`
	// Stalled says that the drain has outlasted its timeout.
	Stalled bool `json:"stalled,omitempty"`
	// Irreversible says that the node's etcd member may have been removed.
	Irreversible bool `json:"irreversible,omitempty"`
	// Owners follows pods by their owner, to tell when they keep coming back.
	Owners map[types.UID]Tally `json:"owners,omitempty"`
	// Evicting are the pods with no PodDisruptionBudget whose eviction may have been sent. They use up
	// their workloads' pace for a new leader whose cache still shows them Ready.
	Evicting []types.UID `json:"evicting,omitempty"`
	// ExcludedAt is when the pause for load balancers began.
	ExcludedAt time.Time `json:"excluded_at,omitzero"`
	// Run is set once a reboot or repair command may have started.
	Run *Run `json:"run,omitempty"`
	// DaemonSets are those that had a Ready pod on a node which will come back.
	DaemonSets []ObjectName `json:"daemon_sets,omitempty"`
	// BackAt is when the server saw that the machine was back. From then on the node is given back step by step.
	BackAt time.Time `json:"back_at,omitzero"`
}

// ObjectName names a Kubernetes object of a known kind.
type ObjectName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// DataID identifies the content of one volume. A later pod or claim of the same name has other content.
type DataID struct {
	// Owner is the pod, or the claim to which a PersistentVolume is bound.
	Owner types.UID `json:"owner"`
	// Volume is the name in the pod's spec, or that of the PersistentVolume.
	Volume string `json:"volume"`
}

// Asset is a machine's record in sabakan, and the states that it is known to have reached there.
type Asset struct {
	Serial   string `json:"serial"`
	Retiring bool   `json:"retiring,omitempty"`
	Retired  bool   `json:"retired,omitempty"`
}

// Tally follows one owner's pods on a node.
type Tally struct {
	// Found are those that were there, or had no node yet, when the first of them was moved.
	Found []types.UID `json:"found"`
	// Returns counts the later ones that have been moved too.
	Returns int `json:"returns,omitempty"`
}

// Queue names a workflow.
type Queue string

// The queues.
const (
	Decommissions Queue = "decommission"
	Reboots       Queue = "reboot"
	Repairs       Queue = "repair"
	Maintenances  Queue = "maintenance"
)

// Queues returns every queue.
func Queues() []Queue { return []Queue{Decommissions, Reboots, Repairs, Maintenances} }

// Result is how an entry came to be Done.
type Result string

// The results.
const (
	Removed     Result = "removed"
	AlreadyGone Result = "already-gone"
	Replaced    Result = "replaced"
	Drained     Result = "drained"
	Rebooted    Result = "rebooted"
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"
	// A maintenance is Skipped if its node needed no work, and GivenBack if it was ended after a failure.
	Maintained Result = "maintained"
	Skipped    Result = "skipped"
	GivenBack  Result = "given-back"
)

// Source is where an entry came from.
type Source string

// The sources of entries.
const (
	FromRequest  Source = "request"
	FromCluster  Source = "cluster"
	FromSabakan  Source = "sabakan"
	FromProvider Source = "provider"
	FromTrigger  Source = "trigger"
	FromRollout  Source = "rollout"
)

// StateID is the random name of one state. An import keeps it.
type StateID string

// EntryID identifies an entry across queues.
type EntryID struct {
	Queue Queue
	Index int64
}

// String gives the index of a decommission, and "queue/index" for the other queues.
func (id EntryID) String() string {
	index := strconv.FormatInt(id.Index, 10)
	if id.Queue == Decommissions {
		return index
	}
	return string(id.Queue) + "/" + index
}

// ID returns the entry's identity.
func (e *Entry) ID() EntryID { return EntryID{e.Queue, e.Index} }

// Allows reports whether blockers of this reason are waived.
func (e *Entry) Allows(r Reason) bool { return r.Waivable() && slices.Contains(e.Allow, r) }

// Overdue reports whether the entry's drain has stalled or been requeued, and is still not complete.
func (e *Entry) Overdue() bool {
	return (e.Status == Queued || e.Status == Draining) && (e.Requeues > 0 || e.Attempt != nil && e.Attempt.Stalled)
}

// Clone returns a copy that can be changed without changing e.
func (e *Entry) Clone() *Entry {
	c := *e
	c.Requests = slices.Clone(e.Requests)
	c.Allow = slices.Clone(e.Allow)
	c.MayLose = slices.Clone(e.MayLose)
	c.Baselines = slices.Clone(e.Baselines)
	c.StepsDone = slices.Clone(e.StepsDone)
	c.ClaimsLeft = slices.Clone(e.ClaimsLeft)
	c.Timeline = slices.Clone(e.Timeline)
	if e.Attempt != nil {
		attempt := *e.Attempt
		attempt.Owners = maps.Clone(attempt.Owners)
		if attempt.Run != nil {
			attempt.Run = new(*attempt.Run)
		}
		c.Attempt = &attempt
	}
	if e.Maintenance != nil {
		c.Maintenance = new(*e.Maintenance)
		c.Maintenance.Params = maps.Clone(e.Maintenance.Params)
	}
	if e.Repair != nil {
		c.Repair = new(*e.Repair)
	}
	return &c
}
