// Package large makes up a cluster in the proportions of Kubernetes' own limits, for benchmarks:
// 5,000 nodes come with 150,000 pods and 2,000 PodDisruptionBudgets.
package large

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

const (
	// PodsPerNode counts a node's pods, those of DaemonSets included.
	PodsPerNode = 30
	// MinNodes is the smallest cluster in which no node has two pods of one application.
	MinNodes = 70

	daemonsPerNode   = 2
	replicasPerNode  = PodsPerNode - daemonsPerNode
	appsPerNamespace = 20
	nodesPerRack     = 25
	rackLabel        = "example.com/rack"
)

// A Cluster yields the same objects every time. All its pods are Ready.
type Cluster struct {
	// Nodes is a multiple of ten, and at least MinNodes.
	Nodes int
	// Room is how many disruptions each PodDisruptionBudget allows.
	Room int
	// SomePaced leaves one application in twenty with no PodDisruptionBudget.
	SomePaced bool
}

func (c Cluster) hasBudget(a app) bool { return !c.SomePaced || a.number%20 != 7 }

// Apps counts the Deployments.
func (c Cluster) Apps() int { return c.Nodes * 2 / 5 }

// Objects yields the whole cluster.
func (c Cluster) Objects() iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for i := range c.Apps() {
			a := c.app(i)
			if i%appsPerNamespace == 0 && !yield(a.namespaceObject()) {
				return
			}
			if !yield(a.deployment()) || !yield(a.replicaSet()) || c.hasBudget(a) && !yield(a.budget(c.Room)) {
				return
			}
		}
		for i := range c.Nodes {
			if !yield(Node(i)) {
				return
			}
			for slot := range PodsPerNode {
				if !yield(c.Pod(i, slot)) {
					return
				}
			}
		}
	}
}

// BudgetsOn names the PodDisruptionBudget of each pod on a node that has one.
func (c Cluster) BudgetsOn(node int) (budgets []types.NamespacedName) {
	for i := range replicasPerNode {
		if a := c.appOn(node, i); c.hasBudget(a) {
			budgets = append(budgets, types.NamespacedName{Namespace: a.namespace, Name: a.name})
		}
	}
	return budgets
}

// List returns the node list of a cluster.yml that the cluster already agrees with.
func (c Cluster) List() []cked.Node {
	list := make([]cked.Node, c.Nodes)
	for i := range list {
		list[i] = cked.Node{Hostname: NodeName(i), Address: nodeAddress(i)}
		list[i].Labels = map[string]string{rackLabel: rack(i), "example.com/disk": "ssd"}
	}
	return list
}

// Finished returns the entries of n machines that were retired long before now.
func Finished(n int, now time.Time) []*cked.Entry {
	const firstRetired = 1_000_000 // no cluster has a node of this number
	entries := make([]*cked.Entry, n)
	for i := range entries {
		at := now.Add(-24*time.Hour - time.Duration(n-i)*time.Minute).UTC()
		e := cked.NewEntry(int64(i), Node(firstRetired+i), cked.FromRequest, cked.Event{At: at, By: "admin@bench"})
		e.Status, e.Result, e.Approved, e.AdmittedAt, e.FinishedAt = cked.Done, cked.Removed, true, at, at
		e.Note(cked.Event{At: at, Kind: cked.EventDone, Message: string(e.Result)})
		entries[i] = e
	}
	return entries
}

// NodeName names the node of a number.
func NodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

// nodeAddress is on loopback, so that whatever dials a Node stays on this machine.
func nodeAddress(i int) string {
	return netip.AddrFrom4([4]byte{127, 1 + byte(i>>16), byte(i >> 8), byte(i)}).String()
}

func rack(node int) string { return fmt.Sprint("rack-", node/nodesPerRack) }

var created = metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func meta(kind, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uid(kind + name), CreationTimestamp: created, Generation: 1}
}

func digest(seed string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed))) }

func uid(seed string) types.UID {
	d := digest(seed)
	return types.UID(d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32])
}
