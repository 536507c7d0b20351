// Package live models the Kubernetes objects that decisions read, trimmed to the fields they use.
package live

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// View is the live cluster as cked last saw it. The slices that its methods return are sorted by
// name, must not be changed, and are good only until the view next changes.
type View struct {
	Nodes         *Table[corev1.Node]
	Pods          *Table[Pod]
	Budgets       *Table[Budget]
	Volumes       *Table[Volume]
	Claims        *Table[Claim]
	Attachments   *Table[Attachment]
	CSINodes      *Table[CSINode]
	Deployments   *Table[Deployment]
	ReplicaSets   *Table[ReplicaSet]
	DaemonSets    *Table[DaemonSet]
	Namespaces    *Table[Namespace]
	StatefulSets  *Table[Workload]
	LocalServices *Table[LocalService]
	// Extensions are read only for a plan or an audit, and never watched.
	Extensions []Extension
	// Outage says why the view has stopped following the cluster, if it has.
	Outage error

	allNodes          *index[struct{}, corev1.Node]
	podsByNode        *index[string, Pod]
	unboundPods       *index[struct{}, Pod]
	podsByOwner       *index[types.UID, Pod]
	unreadyByOwner    *index[types.UID, Pod]
	surgedPods        *index[struct{}, Pod]
	budgetsByLabel    *index[namespacedLabel, Budget]
	localServices     *index[string, LocalService]
	volumesByLabel    *index[label, Volume]
	volumesByClaim    *index[Key, Volume]
	attachmentsByNode *index[string, Attachment]
	setsByOwner       *index[types.UID, ReplicaSet]
	// serving counts the Ready, running pods of each owner.
	serving map[types.UID]int
	loads   loads
	// lost holds the names that pods are bound to, and no Node has.
	lost          map[string]bool
	selectors     Digest
	workloadNames Digest
	volumeChanges int
	journal       journal
}

type label struct{ key, value string }

type namespacedLabel struct {
	namespace string
	label
}

// NewView returns a view of an empty cluster.
func NewView() *View {
	v := &View{
		Nodes:         newTable(func(n *corev1.Node) Key { return Key{Name: n.Name} }),
		Pods:          newTable(func(p *Pod) Key { return p.Key }),
		Budgets:       newTable(func(b *Budget) Key { return b.Key }),
		Volumes:       newTable(func(pv *Volume) Key { return Key{Name: pv.Name} }),
		Claims:        newTable(func(c *Claim) Key { return c.Key }),
		Attachments:   newTable(func(a *Attachment) Key { return Key{Name: a.Name} }),
		CSINodes:      newTable(func(n *CSINode) Key { return Key{Name: n.Name} }),
		Deployments:   newTable(func(d *Deployment) Key { return d.Key }),
		ReplicaSets:   newTable(func(rs *ReplicaSet) Key { return rs.Key }),
		DaemonSets:    newTable(func(ds *DaemonSet) Key { return ds.Key }),
		Namespaces:    newTable(func(ns *Namespace) Key { return Key{Name: ns.Name} }),
		StatefulSets:  newTable(func(w *Workload) Key { return w.Key }),
		LocalServices: newTable(func(s *LocalService) Key { return s.Key }),
	}
	v.allNodes = newIndex(v.Nodes, func(*corev1.Node) []struct{} { return []struct{}{{}} })
	v.podsByNode = newIndex(v.Pods, func(p *Pod) []string { return only(p.Node, p.Node != "") })
	v.loads, v.lost = newLoads(v.Pods), map[string]bool{}
	v.Nodes.onChange(func(n *corev1.Node) { v.checkLost(n.Name) })
	v.Pods.onChange(func(p *Pod) { v.checkLost(p.Node) })
	v.Nodes.onChange(func(n *corev1.Node) { v.journal.note(n.Name) })
	v.Pods.onChange(func(p *Pod) { v.journal.note(p.Node) })
	v.Namespaces.onChange(func(*Namespace) { v.journal.forget() })
	v.unboundPods = newIndex(v.Pods, func(p *Pod) []struct{} { return only(struct{}{}, p.Node == "" && p.Running()) })
	v.podsByOwner = newIndex(v.Pods, func(p *Pod) []types.UID { return only(p.Owner.UID, p.Owner.UID != "") })
	v.unreadyByOwner = newIndex(v.Pods, func(p *Pod) []types.UID { return only(p.Owner.UID, p.Owner.UID != "" && !p.Ready) })
	v.serving = map[types.UID]int{}
	v.Pods.indexes = append(v.Pods.indexes, upkeep[Pod]{func(p *Pod) { v.countServing(p, 1) }, func(p *Pod) { v.countServing(p, -1) }})
	v.surgedPods = newIndex(v.Pods, func(p *Pod) []struct{} { return only(struct{}{}, p.Surged() && p.Running()) })
	v.budgetsByLabel = newIndex(v.Budgets, func(b *Budget) []namespacedLabel { return []namespacedLabel{{b.Namespace, b.needs}} })
	v.Budgets.onChange(func(b *Budget) { v.selectors ^= b.digest() })
	v.localServices = newIndex(v.LocalServices, func(s *LocalService) []string { return []string{s.Namespace} })
	v.volumesByLabel = newIndex(v.Volumes, (*Volume).pins)
	v.Volumes.onChange(func(*Volume) { v.volumeChanges++ })
	v.Claims.onChange(func(*Claim) { v.volumeChanges++ })
	v.volumesByClaim = newIndex(v.Volumes, func(pv *Volume) []Key { return only(pv.Claim, pv.Bound) })
	v.attachmentsByNode = newIndex(v.Attachments, func(a *Attachment) []string { return []string{a.Node} })
	v.setsByOwner = newIndex(v.ReplicaSets, func(rs *ReplicaSet) []types.UID { return only(rs.Owner.UID, rs.Owner.UID != "") })
	v.Deployments.onChange(func(d *Deployment) { v.workloadNames ^= d.digest(Owner{}) })
	v.ReplicaSets.onChange(func(rs *ReplicaSet) { v.workloadNames ^= rs.digest(rs.Owner) })
	v.StatefulSets.onChange(func(w *Workload) { v.workloadNames ^= w.digest(Owner{}) })
	return v
}

// Node returns the Node of this name, or nil.
func (v *View) Node(name string) *corev1.Node { return v.Nodes.Get(Key{Name: name}) }

// AllNodes returns every Node.
func (v *View) AllNodes() []*corev1.Node { return v.allNodes.groups[struct{}{}] }

// PodsOn returns the pods bound to a node.
func (v *View) PodsOn(node string) []*Pod { return v.podsByNode.groups[node] }

// UnboundPods returns the running pods that have no node yet.
func (v *View) UnboundPods() []*Pod { return v.unboundPods.groups[struct{}{}] }

// StrandedPods returns, in no order, the pods that are bound to a Node which no longer exists.
func (v *View) StrandedPods() (pods []*Pod) {
	for node := range v.lost {
		pods = append(pods, v.PodsOn(node)...)
	}
	return pods
}

func (v *View) checkLost(node string) {
	if v.Node(node) == nil && len(v.PodsOn(node)) > 0 {
		v.lost[node] = true
	} else {
		delete(v.lost, node)
	}
}

// PodsOf returns the pods that a controller owns.
func (v *View) PodsOf(owner types.UID) []*Pod { return v.podsByOwner.groups[owner] }

// ServingPodsOf counts those of them that are Ready and not terminating.
func (v *View) ServingPodsOf(owner types.UID) int { return v.serving[owner] }

func (v *View) countServing(p *Pod, delta int) {
	if p.Owner.UID == "" || !p.Ready || !p.Running() {
		return
	}
	v.serving[p.Owner.UID] += delta
	if v.serving[p.Owner.UID] == 0 {
		delete(v.serving, p.Owner.UID)
	}
}

// UnreadyPodsOf returns those of them that are not Ready.
func (v *View) UnreadyPodsOf(owner types.UID) []*Pod { return v.unreadyByOwner.groups[owner] }

// SurgedPods returns the running pods that cked has taken from their ReplicaSets.
func (v *View) SurgedPods() []*Pod { return v.surgedPods.groups[struct{}{}] }

// BudgetsOf returns the PodDisruptionBudgets that select a pod.
func (v *View) BudgetsOf(pod *Pod) []*Budget {
	var found []*Budget
	try := func(l label) {
		for _, b := range v.budgetsByLabel.groups[namespacedLabel{pod.Namespace, l}] {
			if b.Selector.Matches(labels.Set(pod.Labels)) {
				found = append(found, b)
			}
		}
	}
	try(label{})
	for key, value := range pod.Labels {
		try(label{key, value})
	}
	slices.SortFunc(found, func(a, b *Budget) int { return a.Compare(b.Key) })
	return found
}

// BudgetSelectors changes whenever BudgetsOf may come to name other budgets, and not with a status.
func (v *View) BudgetSelectors() Digest { return v.selectors }

// AttachmentsOn returns the VolumeAttachments of a node.
func (v *View) AttachmentsOn(node string) []*Attachment { return v.attachmentsByNode.groups[node] }

// VolumesOf returns the bound PersistentVolumes that a pod uses.
func (v *View) VolumesOf(pod *Pod) []*Volume {
	var found []*Volume
	for _, claim := range pod.Claims {
		found = append(found, v.volumesByClaim.groups[Key{pod.Namespace, claim}]...)
	}
	return found
}

// VolumeAt returns the bound PersistentVolume behind one of a pod's mounts, or nil.
func (v *View) VolumeAt(pod *Pod, m Mount) *Volume {
	if m.Source != PersistentVolume {
		return nil
	}
	if bound := v.volumesByClaim.groups[Key{pod.Namespace, pod.Claims[m.Claim]}]; len(bound) > 0 {
		return bound[0]
	}
	return nil
}

// VolumeChanges grows whenever a PersistentVolume or a claim changes.
func (v *View) VolumeChanges() int { return v.volumeChanges }
