// Package state models what cked keeps in etcd, apart from the history.
package state

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
)

// State is the content of etcd at one revision. Nothing in it may be changed.
type State struct {
	Revision int64
	// ClusterUID is the UID of kube-system in the cluster that this state is bound to.
	ClusterUID types.UID
	// ID is empty until the first leader has drawn it.
	ID    cked.StateID
	Claim Claim

	// Cluster holds the defaults if no file has been set, or if the stored one is unreadable.
	Cluster *cked.Cluster
	// Declared says that a file has been set.
	Declared    bool
	Constraints cked.Constraints
	// Listed is the node list as the server last acted on it, which shows what has been dropped
	// and what is fresh.
	Listed []Listing
	// ClusterFile is set while a file, and not `ckecli cluster set`, says what the cluster is.
	ClusterFile *ClusterFile
	// Paused holds each queue's own switch, and Pause the one for all of them. Stopped asks both.
	Paused map[cked.Queue]bool
	Pause  *Pause

	// Entries are those of all queues, finished ones included, ordered by queue and index.
	Entries   []*cked.Entry
	NextIndex map[cked.Queue]int64
	Progress  map[cked.EntryID]Progress
	Notices   []Notice
	// Rollouts are ordered by their start, finished ones included.
	Rollouts []*cked.Rollout
	// Causes holds what the triggers remember, by node.
	Causes map[string]Causes

	Sabakan SabakanState
	// Instances is what the provider last said, and Provided what that asks of the Nodes, by provider ID.
	Instances map[string]inventory.Instance
	Provided  map[string]cked.Attributes
	// Polls holds the inventories that are to be asked, whether they have been yet or not.
	Polls map[Inventory]Poll

	// Leader is the host name of the leading server, if there is one, and Status its last word.
	Leader string
	Status *Status
	// Runs holds the one-command runs by their IDs.
	Runs map[string]Run
	// Problems are the stored values that could not be read, ordered by key.
	Problems []Problem
	// Revisions holds the last change of each key that Commit compares.
	Revisions map[string]int64
}

// New returns the state of an empty etcd.
func New() *State {
	return &State{
		Cluster: cked.DefaultCluster(), Constraints: cked.DefaultConstraints(),
		Paused: map[cked.Queue]bool{}, NextIndex: map[cked.Queue]int64{},
		Progress: map[cked.EntryID]Progress{}, Revisions: map[string]int64{},
		Sabakan: SabakanState{
			Membership: Search{Variables: inventory.DefaultVariables()},
			Repairs:    Search{Variables: inventory.DefaultRepairVariables()},
		},
	}
}

// Find returns where an entry is, or would be, in Entries.
func (s *State) Find(id cked.EntryID) (int, bool) {
	return slices.BinarySearchFunc(s.Entries, id, func(e *cked.Entry, id cked.EntryID) int {
		return cmp.Or(cmp.Compare(e.Queue, id.Queue), cmp.Compare(e.Index, id.Index))
	})
}

// Entry returns an entry, or nil.
func (s *State) Entry(id cked.EntryID) *cked.Entry {
	if i, ok := s.Find(id); ok {
		return s.Entries[i]
	}
	return nil
}

// Rollout returns a rollout, or nil.
func (s *State) Rollout(name string) *cked.Rollout {
	if i := slices.IndexFunc(s.Rollouts, func(r *cked.Rollout) bool { return r.Name == name }); i >= 0 {
		return s.Rollouts[i]
	}
	return nil
}

// Latest returns each node's newest entry in a queue.
func (s *State) Latest(queue cked.Queue) map[string]*cked.Entry {
	latest := map[string]*cked.Entry{}
	for _, e := range s.Entries {
		if e.Queue == queue {
			latest[e.Node] = e
		}
	}
	return latest
}

// Unused reports whether no leader has ever worked on the state. One from before states had IDs is
// bound to its cluster all the same.
func (s *State) Unused() bool { return s.ID == "" && s.ClusterUID == "" }

// StandingBy returns the notice that says why the leader does no work, or nil.
func (s *State) StandingBy() *Notice {
	i := slices.IndexFunc(s.Notices, func(n Notice) bool { return n.Kind == OtherInstallation || n.Kind == Uninstalled })
	if i < 0 || s.Leader == "" {
		return nil
	}
	return &s.Notices[i]
}

// Halt returns the problem, if any, that leaves the server unsure of what it is allowed to do.
func (s *State) Halt() *Problem {
	for i := range s.Problems {
		if s.Problems[i].Halts {
			return &s.Problems[i]
		}
	}
	return nil
}

// Problem is a stored value that is unreadable or invalid. The server leaves it as it is.
type Problem struct {
	Key     string `json:"key"`
	Message string `json:"message"`
	// Halts says that nothing is drained or removed until it is mended.
	Halts bool `json:"halts,omitempty"`
}

// Listing is how the node list names a machine.
type Listing struct {
	Hostname string `json:"hostname,omitempty"`
	Address  string `json:"address,omitempty"`
	// Imported says that it came from a backup, and no server has acted on the list since.
	Imported bool `json:"imported,omitempty"`
}

// ListingOf returns how a listed node is named.
func ListingOf(n *cked.Node) Listing { return Listing{Hostname: n.Hostname, Address: n.Address} }

// WasListed returns Listed as a set, for looking up what ListingOf returns.
func (s *State) WasListed() map[Listing]bool {
	set := make(map[Listing]bool, len(s.Listed))
	for _, l := range s.Listed {
		l.Imported = false
		set[l] = true
	}
	return set
}

// EverListed returns Listed, and those of the cluster's nodes that no server has seen yet.
func (s *State) EverListed() []Listing {
	known, listed := s.WasListed(), slices.Clone(s.Listed)
	for i := range s.Cluster.Nodes {
		if l := ListingOf(&s.Cluster.Nodes[i]); !known[l] {
			listed = append(listed, l)
		}
	}
	return listed
}

func (l Listing) String() string { return cmp.Or(l.Hostname, l.Address) }

// Notice is something that needs attention and belongs to no entry. Node is empty if it is about no one node.
type Notice struct {
	Kind    NoticeKind `json:"kind"`
	Node    string     `json:"node"`
	Message string     `json:"message"`
	Since   time.Time  `json:"since"`
}

// NoticeKind says what a Notice is about.
type NoticeKind string

// The kinds of Notice.
const (
	// Awaited is a listed node that has not registered.
	Awaited NoticeKind = "awaited"
	// Doubtful is a listed node that cannot be told apart from another.
	Doubtful NoticeKind = "doubtful"
	// TooLate is a node that was listed again once it was being removed.
	TooLate NoticeKind = "too-late"
	// TaintWithheld is a declared NoExecute taint that would delete a pod which a drain protects.
	TaintWithheld NoticeKind = "taint-withheld"
	// RepairWithheld is a machine that auto-repair leaves alone because too many need it.
	RepairWithheld NoticeKind = "repair-withheld"
	// TriggerLimit is a node that a trigger leaves alone because it has had its entries for the day.
	TriggerLimit NoticeKind = "trigger-limit"
	// TriggerOutlasted is a node that still shows a trigger's sign after the entry for it has ended.
	TriggerOutlasted NoticeKind = "trigger-outlasted"
	// Failing is an operation on the node that keeps failing.
	Failing NoticeKind = "failing"
	// StrayMarks is a Node that bears the marks of an entry which this state does not have.
	StrayMarks NoticeKind = "stray-marks"
	// Uncordoned is a Node that was drained and kept, and that someone has uncordoned.
	Uncordoned NoticeKind = "uncordoned"
	// BadClusterFile is a --cluster-file whose content has not been stored.
	BadClusterFile NoticeKind = "bad-cluster-file"
	// OtherInstallation is a leader that does no work, because another state or copy has the claim.
	OtherInstallation NoticeKind = "other-installation"
	// Uninstalled is a leader that does no work, because `ckecli uninstall` has taken its claim away.
	Uninstalled NoticeKind = "uninstalled"
	// CutOff is a leader that cannot watch the cluster.
	CutOff NoticeKind = "cut-off"
)

// Status is the leader's summary, in CKE's format.
type Status struct {
	Phase     Phase     `json:"phase"`
	Timestamp time.Time `json:"timestamp"`
	// OneCommand says that the leader is a one-command run, which takes no requests but those of its kind.
	OneCommand bool `json:"one_command,omitempty"`
}

// Phase says what the leader is busy with.
type Phase string

// The phases.
const (
	// Completed is nothing left to do.
	Completed Phase = "completed"
	// UpdatingNodes is applying declared attributes.
	UpdatingNodes Phase = "update-nodes"
	// These are taking the entries of one queue through it. CKE has the words for reboots and repairs.
	Decommissioning Phase = "decommission"
	Rebooting       Phase = "reboot-nodes"
	Repairing       Phase = "repair-machines"
	Maintaining     Phase = "maintenance"
	// Waiting is that all that is left waits for a gate, an approval or a node.
	Waiting Phase = "waiting"
	// Halted is a stored value that must be mended.
	Halted Phase = "halted"
)

var queuePhases = map[cked.Queue]Phase{cked.Decommissions: Decommissioning, cked.Reboots: Rebooting, cked.Repairs: Repairing, cked.Maintenances: Maintaining}

// PhaseOf returns the phase of a leader that works on a queue.
func PhaseOf(queue cked.Queue) Phase { return queuePhases[queue] }
