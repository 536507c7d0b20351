package sim

import (
	"cmp"
	"time"

	"github.com/cked/cked/internal/model/live"
)

// stream is one watch. Each lags by itself.
type stream int

const (
	nodes stream = iota
	pods
	budgets
	workloads
	// resources counts those of Kubernetes, and etcd comes after them.
	resources
	etcd = resources
)

var streamNames = [...]string{"nodes", "pods", "budgets", "workloads", "etcd"}

// change is one event of a watch.
type change struct {
	at    moment
	apply func(*live.View)
	// pods holds a pod before and after, either of which may be nil.
	pods [2]*live.Pod
}

func put[T any](table *live.Table[T], key live.Key, item *T, version string) {
	if table.Version = live.VersionOf(version); item == nil {
		table.Delete(key)
	} else {
		table.Put(item)
	}
}

func (w *world) publish(to stream, c change) {
	c.at = w.now
	w.history[to] = append(w.history[to], c)
	for _, s := range w.servers {
		if w.now == 0 {
			// What a world starts with is in the first list.
			s.catchUp(to, 0)
		} else {
			s.receive(to, w.latency(), func() { s.catchUp(to, c.at) })
		}
	}
}

func (w *world) publishPod(before, after *live.Pod, version string) {
	key := cmp.Or(before, after).Key
	w.publish(pods, change{pods: [2]*live.Pod{before, after}, apply: func(v *live.View) { put(v.Pods, key, after, version) }})
	w.stir()
}

// receive runs deliver once an event of a watch has reached the server.
func (s *server) receive(from stream, latency time.Duration, deliver func()) {
	s.after(max(latency, s.stalled[from]-s.w.now), deliver)
}

// catchUp takes in a watch's changes up to a moment, and wakes the loop. Unlike kube.Cache, it
// hurries for every Node, and for every budget during a drain.
func (s *server) catchUp(from stream, until moment) {
	for history := s.w.history[from]; s.seen[from] < len(history) && history[s.seen[from]].at <= until; s.seen[from]++ {
		c := history[s.seen[from]]
		c.apply(s.view)
		urgent := from == nodes || from != pods && s.last.Focus.Draining
		for _, p := range c.pods {
			urgent = urgent || p != nil && (s.last.Focus.Nodes[p.Node] || s.last.Focus.Owners[p.Owner.UID] || p.Surged())
		}
		if urgent {
			s.wake()
		} else if s.last.Patient {
			s.wakeAt(s.w.now + time.Second)
		}
	}
}
