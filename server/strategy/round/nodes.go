package round

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/quorum"
)

// Down reports whether there is good reason to think that an entry's machine runs nothing. A Node that
// is merely not Ready is treated as a healthy one: its pods may be serving, and it may be back at once.
func (r *Round) Down(e *Entry) bool {
	switch {
	case e.Live == nil:
		return true
	case live.Ready(e.Live):
		return false
	case e.VouchedDown() || r.State.Cluster.Provider != nil && r.Verdicts.Value[e.Live.Spec.ProviderID].Off(e.Live):
		return true
	// A node can set off a trigger and write its own Ready condition, and so would get past the gates.
	case e.Source == cked.FromTrigger:
		return false
	}
	at, known := cked.DeadAt(e.Live, r.Settings.DeadAfter.Duration)
	return known && !r.Now.Before(at)
}

// Revived reports whether a drain or a retry that has no slot, as its node was down or parked, needs one now.
func (r *Round) Revived(e *Entry) bool {
	return (e.Status == cked.Draining || e.Retrying()) && !e.Attempt.Slot && !r.Down(e)
}

// ProviderVerdict returns the provider's word on a Node while that is fresh, and else the zero Verdict.
func (r *Round) ProviderVerdict(node *corev1.Node) inventory.Verdict {
	if r.State.Cluster.Provider == nil || !r.Now.Before(r.Verdicts.At.Add(FreshFor)) {
		return inventory.Verdict{}
	}
	return r.Verdicts.Value[node.Spec.ProviderID]
}

// ReportedOff reports whether the provider vouches that the machine of an entry which fences is off.
func (r *Round) ReportedOff(e *Entry) bool {
	return e.Policy.Fences && r.ProviderVerdict(e.Live).Off(e.Live)
}

// Retirement returns the entry that has retired a Node's machine, or nil. Either it was drained and
// kept, or it was removed and has come back.
func (r *Round) Retirement(node *corev1.Node) *cked.Entry {
	for _, e := range slices.Backward(r.finished[node.Name]) {
		if e.Retired() && e.Machine.Runs(node) {
			return e
		}
	}
	return nil
}

// SupposeRetired has a plan judge the nodes that follow as if this one were gone.
func (r *Round) SupposeRetired(e *Entry) {
	r.finished[e.Node] = append(r.finished[e.Node], &cked.Entry{Queue: e.Queue, Status: cked.Done, Machine: e.Machine})
}

// KeptCordonedBy returns the finished entry that keeps a Node cordoned, or nil: its retirement, or a
// failed repair.
func (r *Round) KeptCordonedBy(node *corev1.Node) *cked.Entry {
	for _, e := range r.finished[node.Name] {
		if e.KeepsCordon && e.Status == cked.Done && e.Machine.Is(node) {
			return cmp.Or(r.Retirement(node), e)
		}
	}
	return r.Retirement(node)
}

// KeepDeclaredCordon returns an edit that puts back a cordon which cluster.yml declares.
func (r *Round) KeepDeclaredCordon(node *corev1.Node) func(*corev1.Node) {
	declaration, managed := r.Declaration, r.Roster.Manages(node)
	subject := declare.Subject{Listed: r.Roster.Listed[node.Name], Leaving: true}
	return func(n *corev1.Node) {
		if declared := live.Editable(n); managed {
			declaration.Apply(declared, subject)
			n.Spec.Unschedulable = declared.Spec.Unschedulable
		}
	}
}

func matchMembers(r *Round) map[string]bool {
	if r.Members == nil {
		return nil
	}
	nodes := map[string]bool{}
	for _, member := range r.Members.Value {
		for _, host := range quorum.Hosts(member) {
			for _, node := range r.Roster.Find(host) {
				nodes[node.Name] = true
			}
		}
	}
	return nodes
}

// MemberNodes returns the names of the Nodes at whose address the cluster's etcd has a member.
func (r *Round) MemberNodes() map[string]bool { return r.memberNodes }

// IsControlPlane reports whether a Node, which may be nil, has such a role or runs a member of etcd.
func (r *Round) IsControlPlane(node *corev1.Node) bool {
	return node != nil && (cked.IsControlPlane(node) || r.memberNodes[node.Name])
}

// OfControlPlane reports whether an entry's node is one, or was when it was admitted.
func (r *Round) OfControlPlane(e *Entry) bool {
	return e.Machine.ControlPlane || r.IsControlPlane(e.Live)
}

// Admitted reports whether an entry has a node out of service, or is about to.
func (r *Round) Admitted(node string) bool {
	owner := r.owners[node]
	return owner != nil && owner.Attempt != nil && !owner.Back()
}

// Leaving reports whether a node is no place for pods. A queued one that will return is.
func (r *Round) Leaving(node string) bool {
	owner := r.owners[node]
	return owner != nil && (owner.Attempt != nil && !owner.Back() || !owner.Policy.Returns && (owner.Planned || owner.Status != cked.Held))
}
