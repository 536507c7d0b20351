package capacity

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
)

// tenant is an unfinished pod, with all that it takes to move it. A decision moves thousands, and
// would otherwise spend its time on fetching each from memory and looking its rules up.
type tenant struct {
	pod *live.Pod
	*kind
	terminating, pending, hasClaims bool
	// departs says that it leaves an admitted node although nothing needs room for it.
	departs bool
}

// kind is what the replicas of one workload share.
type kind struct {
	kindKey
	group *group
	// repellers are their own required anti-affinity terms.
	repellers []*repeller
	// shape is nil until one of them needs a node.
	shape *shape
}

type kindKey struct {
	live.LabelSetID
	spec *live.Spec
	os   corev1.OSName
}

func (c *cluster) newTenant(pod *live.Pod) tenant {
	key := kindKey{pod.LabelSetID(), pod.Spec, c.osOf(pod)}
	k := c.kinds[key]
	if k == nil {
		k = &kind{kindKey: key, group: c.topology.census.groupOf(pod), repellers: c.topology.repellersOf(pod)}
		c.kinds[key] = k
	}
	return tenant{
		pod: pod, kind: k, terminating: pod.Terminating(), pending: pod.Phase == corev1.PodPending, hasClaims: len(pod.Claims) > 0,
		departs: pod.Terminating() || pod.Surged(),
	}
}

// tenantsOn returns the residents of a node that hold room. It must not be changed.
func (c *cluster) tenantsOn(n *node) []*tenant {
	if n.tenants == nil {
		store := make([]tenant, len(n.residents))
		n.tenants = make([]*tenant, 0, len(store))
		for i, pod := range n.residents {
			if pod.HoldsRoom() {
				store[i] = c.newTenant(pod)
				n.tenants = append(n.tenants, &store[i])
			}
		}
	}
	return n.tenants
}

// tenantOf returns a pod as a tenant. It is quick if the pod is on a node that is given.
func (c *cluster) tenantOf(pod *live.Pod, n *node) *tenant {
	if n != nil {
		for _, t := range c.tenantsOn(n) {
			if t.pod == pod {
				return t
			}
		}
	}
	return new(c.newTenant(pod))
}

// osOf returns the operating system that a pod needs. One that names none has images for its node's.
// The scheduler looks at neither, but the pod would never start on another.
func (c *cluster) osOf(pod *live.Pod) corev1.OSName {
	if home := c.byName[pod.Node]; home != nil && pod.OS == "" {
		return home.os
	}
	return pod.OS
}

func podsAmong(tenants []*tenant) []*live.Pod {
	pods := make([]*live.Pod, len(tenants))
	for i, t := range tenants {
		pods[i] = t.pod
	}
	return pods
}
