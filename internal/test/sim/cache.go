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
	at moment
	// apply changes a view, and returns what the real wake filter makes of that.
	apply func(*live.View, live.Focus) live.Urgency
}

// put stores an item, or deletes it for nil, and returns the one that it replaces.
func put[T any](table *live.Table[T], key live.Key, item *T, version string) (before *T) {
	before, table.Version = table.Get(key), live.VersionOf(version)
	if item == nil {
		table.Delete(key)
	} else {
		table.Put(item)
	}
	return before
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
	w.publish(pods, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		replaced := put(v.Pods, key, after, version)
		return live.PodUrgency(f, replaced, after)
	}})
	w.controllers.stir()
}

// receive runs deliver once an event of a watch has reached the server.
func (s *server) receive(from stream, latency time.Duration, deliver func()) {
	s.after(max(latency, s.stalled[from]-s.w.now), deliver)
}

// synced returns the time of the first change that the view lacks, budgets apart, or else the present.
func (s *server) synced() moment {
	until := s.w.now
	for _, from := range [...]stream{nodes, pods, workloads} {
		if unseen := s.w.history[from][s.seen[from]:]; len(unseen) > 0 {
			until = min(until, unseen[0].at)
		}
	}
	return until
}

// catchUp takes in a watch's changes up to a moment, and signals as kube.Cache does.
func (s *server) catchUp(from stream, until moment) {
	seen := s.seen[from]
	for history := s.w.history[from]; s.seen[from] < len(history) && history[s.seen[from]].at <= until; s.seen[from]++ {
		urgency := history[s.seen[from]].apply(s.view, s.focus)
		s.signals.cluster = s.signals.cluster || urgency == live.Debounced
		s.signals.urgent = s.signals.urgent || urgency >= live.Urgent
	}
	if s.seen[from] > seen {
		s.notify()
		s.checkSleep(from)
	}
}
