package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

const (
	// remindEvery repeats an Event before the API server lets it expire, which is after an hour by default.
	remindEvery = 30 * time.Minute
	// maxReminders bounds the Events of one entry in that time, whatever its pods do.
	maxReminders = 50
	// showEvery spaces the looks at the state, and rewordEvery the writes to one Node.
	showEvery   = time.Second
	rewordEvery = 5 * time.Second
)

// publicist shows the blockers that need action to those who have only kubectl: as Events on what is
// in the way, and in the Node's condition. It works beside the loop, and no decision reads what it writes.
type publicist struct {
	term      *term
	reminders map[cked.EntryID]reminders
	reworded  map[string]time.Time
	failure   dedupLogger
}

// reminders are the names of the Events that an entry has had in one period of remindEvery.
type reminders struct {
	period int64
	names  []string
}

// rewording is a Node whose condition does not say what its entry needs.
type rewording struct {
	node     *corev1.Node
	entry    cked.EntryID
	blockers []cked.Blocker
}

func (t *term) startPublicist(ctx context.Context) newest {
	p, states := &publicist{term: t, reworded: map[string]time.Time{}}, make(newest, 1)
	t.background.Go(func() {
		var st *state.State
		var again <-chan time.Time
		for ctx.Err() == nil {
			select {
			case st = <-states:
			case <-again:
			case <-ctx.Done():
				return
			}
			if again = time.After(remindEvery / 2); !p.show(ctx, st) {
				again = time.After(showEvery)
			}
			_ = delay.For(ctx, showEvery)
		}
	})
	return states
}

// show reports whether every Node is up to date.
func (p *publicist) show(ctx context.Context, st *state.State) (complete bool) {
	if st.Halt() != nil {
		return true
	}
	var stale []rewording
	scope, reminded := p.term.scope(st), map[cked.EntryID]reminders{}
	p.term.cache.Peek(func(view *live.View) {
		for _, e := range st.Entries {
			if e.Status.Finished() || !scope.Advances(e) {
				continue
			}
			blockers, node := st.ActionBlockers(e), view.Node(e.Node)
			reminded[e.ID()] = p.remind(view, st.ID, e, blockers)
			if node != nil && marks.BelongTo(node, e.ID()) && !marks.SaysBlockers(node, blockers) && marks.OtherOwner(node, st.ID) == nil {
				stale = append(stale, rewording{node, e.ID(), blockers})
			}
		}
	})
	p.reminders = reminded
	maps.DeleteFunc(p.reworded, func(_ string, at time.Time) bool { return time.Since(at) > rewordEvery })
	// A look is kept short, so that none writes what has long changed.
	end := time.Now().Add(showEvery)
	for _, r := range stale {
		if _, recent := p.reworded[r.node.Name]; !recent && time.Now().Before(end) {
			p.reword(ctx, r)
		}
	}
	return len(stale) == 0
}

func (p *publicist) reword(ctx context.Context, r rewording) {
	p.reworded[r.node.Name] = time.Now()
	bounded, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	err := op.ShowBlockers(bounded, p.term.inf, r.node, r.entry, r.blockers)
	if err != nil && ctx.Err() == nil && !errors.Is(err, work.ErrStale) {
		p.failure.log(p.term.log, "cannot show blockers in a Node's condition", err)
	}
}

// remind publishes the Events that an entry has not had in this period.
func (p *publicist) remind(view *live.View, id cked.StateID, e *cked.Entry, blockers []cked.Blocker) reminders {
	r := p.reminders[e.ID()]
	if period := int64(time.Since(e.RequestedAt) / remindEvery); period != r.period {
		r = reminders{period: period}
	}
	for _, b := range blockers {
		for _, object := range inTheWay(view, e.Node, b) {
			// The name is the same whichever leader sends it.
			sum := sha256.Sum256(fmt.Appendln(nil, id, e.ID(), b.Reason, object.UID, r.period))
			name := fmt.Sprintf("cked-%x", sum[:12])
			if len(r.names) == maxReminders || slices.Contains(r.names, name) {
				continue
			}
			r.names = append(r.names, name)
			p.term.events.publish(&corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: name}, InvolvedObject: object,
				Type: corev1.EventTypeWarning, Reason: "DrainBlocked",
				Message: phrase.Clip(fmt.Sprintf("the %s of node %s needs action (%s %s): %s", e.Queue, e.Node, b.Reason, b.Subject(), b.Message)),
			})
		}
	}
	return r
}

// inTheWay returns the objects that a blocker is about. A blocker that may quote a hook or a
// command is about none.
func inTheWay(view *live.View, node string, b cked.Blocker) (objects []corev1.ObjectReference) {
	kind, name := b.Namespaced()
	key := live.Key{Namespace: name.Namespace, Name: name.Name}
	addPod := func(pod *live.Pod) {
		objects = append(objects, corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
	}
	switch b.Reason {
	case cked.ReasonPDB:
		if pdb := view.Budgets.Get(key); pdb != nil {
			objects = append(objects, corev1.ObjectReference{APIVersion: "policy/v1", Kind: "PodDisruptionBudget", Namespace: key.Namespace, Name: key.Name, UID: pdb.UID})
		}
	case cked.ReasonPDBOverlap, cked.ReasonCapacity, cked.ReasonBarePod, cked.ReasonEmptyDir, cked.ReasonDoNotDisrupt, cked.ReasonJob,
		cked.ReasonPodReturns, cked.ReasonTerminating, cked.ReasonLocalVolume:
		for _, pod := range view.PodsOn(node) {
			if pod.Key == key || b.Reason == cked.ReasonLocalVolume && pod.Namespace == key.Namespace && slices.Contains(pod.Claims, key.Name) {
				addPod(pod)
			}
		}
		if pod := view.Pods.Get(key); pod != nil && len(objects) == 0 {
			addPod(pod)
		}
	case cked.ReasonRecovery, cked.ReasonSurge:
		if w := workloadNamed(view, kind, key); w != nil {
			objects = append(objects, corev1.ObjectReference{APIVersion: "apps/v1", Kind: string(w.Kind), Namespace: key.Namespace, Name: key.Name, UID: w.UID})
		}
	default:
	}
	return objects
}

// workloadNamed returns a workload, or nil. kind is empty for a Deployment that is being surged.
func workloadNamed(view *live.View, kind string, key live.Key) *live.Workload {
	found := []*live.Workload{view.StatefulSets.Get(key)}
	if d := view.Deployments.Get(key); d != nil {
		found = slices.Insert(found, 0, &d.Workload)
	}
	if rs := view.ReplicaSets.Get(key); rs != nil {
		found = append(found, &rs.Workload)
	}
	for _, w := range found {
		if w != nil && (kind == "" || w.Describe() == kind+" "+key.String()) {
			return w
		}
	}
	return nil
}
