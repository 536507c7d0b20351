package strategy

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	drain "github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/op"
)

// maxReturns is how many pods that came back to the node are evicted before cked gives up.
const maxReturns = 2

// fate is a pod with the verdict on it.
type fate struct {
	pod *live.Pod
	drain.Verdict
	rank drain.Rank
	// lasts says that the verdict stands for as long as the pod, the entry and the settings do.
	lasts bool
}

func newFate(pod *live.Pod, v drain.Verdict) fate {
	return fate{pod: pod, Verdict: v, rank: drain.RankOf(pod, v)}
}

// judge sorts the pods on an entry's node into those that have to go and those that may stay.
func (d *decision) judge(e *entry) (going []*fate, staying []*live.Pod) {
	fates := d.fates(e)
	going = make([]*fate, 0, len(fates))
	for i := range fates {
		if f := d.judgeReturn(e, &fates[i]); f.Action == drain.Leave {
			staying = append(staying, f.pod)
		} else {
			going = append(going, f)
		}
	}
	return going, staying
}

// returned reports whether a pod has taken the place of one evicted from this node, once too often.
func returned(e *entry, f *fate) bool {
	if e.Attempt == nil || len(e.Attempt.Owners) == 0 || f.Action != drain.Evict || f.pod.Surged() {
		return false
	}
	tally, moved := e.Attempt.Owners[f.pod.Owner.UID]
	return moved && !slices.Contains(tally.Found, f.pod.UID) && (tally.Returns >= maxReturns || f.Daemon)
}

// judgeReturn amends the verdict on such a pod.
func (d *decision) judgeReturn(e *entry, f *fate) *fate {
	pod := f.pod
	if !returned(e, f) {
		return f
	}
	if !f.Daemon && !e.Allows(cked.ReasonPodReturns) {
		return new(newFate(pod, drain.Verdict{Action: drain.Block, Reason: cked.ReasonPodReturns, Why: "its pods keep landing on the cordoned node"}))
	}
	// It goes down with the Node, so its budget must be able to spare it.
	budget, blocker := d.room(pod)
	if blocker != nil {
		return new(newFate(pod, drain.Verdict{Action: drain.Evict, Daemon: true}))
	}
	d.spend(budget)
	return new(newFate(pod, drain.Verdict{Action: drain.Leave}))
}

// movable counts the pods on an entry's node that another node will have to take.
func (d *decision) movable(e *entry) (pods int) {
	for _, f := range d.fates(e) {
		if f.Action != drain.Leave && !f.Daemon && f.Reason != cked.ReasonTerminating {
			pods++
		}
	}
	return pods
}

// drain moves every pod that may move now, and says what each of the others waits for.
func (d *decision) drain(e *entry) bool {
	if e.PoweredOff != nil {
		return d.awaitFenced(e)
	}
	if d.standsStill(e) {
		return true
	}
	going, staying := d.judge(e)
	e.staying, e.progress.PodsLeft = staying, len(going)
	if len(going) == 0 {
		return false
	}
	if !marks.SaysDrained(e.node, false) {
		return d.run(e, op.ReportDrained(e.node, false, d.now))
	}
	unreachable := e.blockIf(d.unreachable(e))
	first := slices.MinFunc(going, func(a, b *fate) int { return a.rank.Compare(b.rank) }).rank
	e.progress.Blockers = slices.Grow(e.progress.Blockers, len(going))

	batch := d.newBatch(e.Node)
	batch.open = batch.open && !d.unprepared[request{e.Queue, e.Request}]
	for _, f := range going {
		switch {
		case f.Reason == cked.ReasonTerminating && unreachable:
		case f.Action != drain.Evict:
			d.before(f.Until)
			e.blockIf(podBlocker(e, f))
		case f.rank == first || f.pod.Surged():
			e.blockIf(d.move(e, f.pod, batch))
		}
	}
	e.blockIf(d.launch(batch, e.Entry))
	d.noteStandstill(e, first)
	return true
}

// podBlocker words a Wait or a Block, with its remedy.
func podBlocker(e *entry, f *fate) *cked.Blocker {
	b := &cked.Blocker{Reason: f.Reason, Object: f.pod.String(), Message: f.Why, NeedsAction: f.Action == drain.Block}
	remedy := ""
	switch f.Reason {
	case cked.ReasonDoNotDisrupt:
		remedy = "wait for it to finish or for its owner to lift that"
		b.NeedsAction = f.Until.IsZero() && (f.pod.Owner.Group == "apps")
	case cked.ReasonJob:
		remedy = "wait for it to finish"
	case cked.ReasonBarePod:
		remedy = "delete it, or annotate it " + live.SafeToEvictAnnotation + "=true"
	case cked.ReasonEmptyDir, cked.ReasonLocalVolume:
		remedy = "save the data and delete the pod"
	case cked.ReasonPodReturns:
		b.Object = fmt.Sprintf("%s %s/%s", f.pod.Owner.Kind, f.pod.Namespace, f.pod.Owner.Name)
		remedy = "stop them from tolerating " + marks.RetiringTaint + " or naming the node"
	default:
		return b
	}
	b.Message += "; " + remedy + waiver(e, f.Reason)
	return b
}

// batch gathers the moves of one task.
type batch struct {
	work.Task
	// open says that the task could start now.
	open bool
}

func (d *decision) newBatch(node string) *batch {
	lane := work.Lane{Node: node}
	return &batch{Task: work.Task{Lane: lane, Retry: true}, open: !d.busy(lane)}
}

// offer adds a move to a batch if it can be made now, and reports whether it did. It also returns
// the blocker that the last such move ran into.
func (d *decision) offer(b *batch, move work.Move) (bool, *cked.Blocker) {
	setback := d.Memory.Setback(b.Subject(move.Pod.UID))
	added := b.open && (setback == nil || !d.before(setback.RetryAt))
	if added {
		b.Moves, b.Retry = append(b.Moves, move), b.Retry && setback != nil
		d.spend(move.Budget)
	}
	if setback == nil || setback.Quiet {
		return added, nil
	}
	return added, &setback.Blocker
}

func (d *decision) launch(b *batch, e *cked.Entry) *cked.Blocker {
	if len(b.Moves) == 0 {
		return nil
	}
	b.Entry, b.Operator = e, op.DrainNode(e, d.View.Node(b.Node), b.Moves, d.View.PodsOn(b.Node), d.now)
	return d.start(b.Task)
}

// move offers the next move of a pod that is to leave, or returns what keeps it.
func (d *decision) move(e *entry, pod *live.Pod, b *batch) *cked.Blocker {
	if d.surging(e, pod) {
		return d.surgePod(e, pod, b)
	}
	if d.unprotected(e, pod) {
		_, blocker := d.offer(b, work.Move{Pod: pod, Method: work.Delete})
		return blocker
	}
	_, blocker := d.evict(pod, b)
	return blocker
}

// unprotected reports whether a pod's eviction is refused, in a namespace that the settings of a
// reboot or repair leave unprotected.
func (d *decision) unprotected(e *entry, pod *live.Pod) bool {
	protected := d.eviction(e).ProtectedNamespaces
	if protected == nil {
		return false
	}
	if namespace := d.View.Namespaces.Get(live.Key{Name: pod.Namespace}); namespace == nil || protects(protected, namespace.Labels) {
		return false
	}
	_, blocker := d.room(pod)
	setback := d.Memory.Setback(work.Subject{Node: e.Node, Pod: pod.UID})
	return blocker != nil || setback != nil && (setback.Reason == cked.ReasonPDB || setback.Reason == cked.ReasonEvictionDenied)
}

// evict offers an eviction if the pod's budget has room.
func (d *decision) evict(pod *live.Pod, b *batch) (bool, *cked.Blocker) {
	budget, blocker := d.room(pod)
	if blocker != nil {
		return false, blocker
	}
	return d.offer(b, work.Move{Pod: pod, Method: work.Evict, Budget: budget})
}
