package drain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// PodForecast is what would become of one pod.
type PodForecast struct {
	Pod    string      `json:"pod"`
	Action pods.Action `json:"action"`
	// Surge says that its replacement is started before it is evicted.
	Surge bool   `json:"surge,omitempty"`
	Why   string `json:"why,omitempty"`
	// EmptyDirs are the volumes whose data would be lost.
	EmptyDirs []string `json:"empty_dirs,omitempty"`
	// Live is the pod itself, and Blockers are those that it would raise.
	Live     *live.Pod      `json:"-"`
	Blockers []cked.Blocker `json:"-"`
}

// Forecaster asks the drain's questions about one node after another, and moves nothing.
type Forecaster struct {
	// Harms holds what it has found so far.
	Harms Harms

	d          *Drainer
	extensions []*extension
	// stranded holds the pods of each budget that the nodes so far leave Pending, and orphans those
	// of each owner that are Pending for good already.
	stranded map[*live.Budget][]*live.Pod
	orphans  map[types.UID][]*live.Pod
}

// NewForecaster takes over a drainer. alone says that no node's drain bears on the next.
func NewForecaster(d *Drainer, alone bool) *Forecaster {
	d.model = capacity.New(d.r.View, d.r.Leaving)
	if alone {
		d.model.JudgeEachAlone()
	}
	return &Forecaster{d: d, extensions: extensionsOf(d.r.View), stranded: map[*live.Budget][]*live.Pod{}, orphans: map[types.UID][]*live.Pod{}}
}

// Data returns all the data that is lost with an entry's pods, or with its node.
func (judge *Judge) Data(e *round.Entry) []pods.Data { return judge.dataOn(e).all }

// Pods says what becomes of each pod, in the order of the drain. The outcome has the blockers.
// fenced says that a dead node would be fenced with nobody's help.
func (f *Forecaster) Pods(e *round.Entry, fenced bool) (forecasts []PodForecast, out round.Outcome) {
	d := f.d
	if e.Policy.Returns {
		clear(f.stranded)
	}
	judged := d.Pods.verdicts(e)
	verdicts := make([]*podVerdict, 0, len(judged))
	for i := range judged {
		v := &judged[i]
		if d.restarts(e, v.pod) {
			restarted := newVerdict(v.pod, pods.Verdict{Action: pods.Evict, Daemon: true, Why: "its DaemonSet is updated OnDelete, so it goes last"})
			verdicts = append(verdicts, &restarted)
			continue
		}
		verdicts = append(verdicts, d.judgeReturn(e, v))
	}
	slices.SortStableFunc(verdicts, func(a, b *podVerdict) int { return a.rank.Compare(b.rank) })
	forecasts = make([]PodForecast, len(verdicts))
	lost := d.Pods.Data(e)
	for i, v := range verdicts {
		p := &forecasts[i]
		*p = PodForecast{Pod: v.pod.String(), Action: v.Action, Why: v.Why, Live: v.pod}
		if v.Action == pods.Leave {
			continue
		}
		for _, data := range lost {
			if data.Source == live.EmptyDir && data.ID.Owner == v.pod.UID {
				p.EmptyDirs = append(p.EmptyDirs, data.Volume)
			}
		}
		if unreachable := Unreachable(e); unreachable.Stop {
			unreachable.Blockers[0].NeedsAction = !fenced
			out.Add(&unreachable)
		}
		switch {
		case e.PoweredOff != nil:
			p.Action, p.Why = pods.Wait, "the machine is off, so Kubernetes deletes it"
		case v.Action == pods.Evict:
			f.move(e, p)
		default:
			p.Blockers = []cked.Blocker{podBlocker(e, v)}
		}
		out.Blockers = append(out.Blockers, p.Blockers...)
	}
	// Of two blockers about one object, the first is shown.
	slices.SortStableFunc(out.Blockers, func(a, b cked.Blocker) int { return urgency(b) - urgency(a) })
	for _, data := range lost {
		f.Harms.addData(e.Node, data)
	}
	for _, pod := range d.StrandedPods(e) {
		f.noteStranded(e, pod)
	}
	return forecasts, out
}

func urgency(b cked.Blocker) int {
	if b.NeedsAction {
		return 1
	}
	return 0
}

// Outages notes the workloads and the extensions of the API server that would be down if some
// entries ran, atOnce of them at a time.
func (f *Forecaster) Outages(entries []*round.Entry, atOnce int) {
	view, byNode := f.d.r.View, make(map[string]*round.Entry, len(entries))
	for _, e := range entries {
		byNode[e.Node] = e
	}
	absence := Absence{EntryOf: func(node string) *round.Entry { return byNode[node] }, AtOnce: atOnce}
	down := map[*live.Workload]bool{}
	for _, e := range entries {
		for _, w := range f.d.Pods.cache.workloadsOn(e.Node) {
			if _, judged := down[w]; judged {
				continue
			}
			o := outageOf(f.d, w, absence)
			down[w] = o != nil
			if o == nil {
				continue
			}
			for _, pod := range o.ready {
				f.Harms.add(harmTo(view, pod, HarmOutage, o.why, o.fix), "")
			}
		}
	}
	f.noteLostExtensions(absence, down)
}

func (p *PodForecast) add(clause string) {
	if p.Why != "" {
		p.Why += "; "
	}
	p.Why += clause
}

// move words the next move of a pod that the rules let go.
func (f *Forecaster) move(e *round.Entry, p *PodForecast) {
	d, pod := f.d, p.Live
	next := d.nextMove(e, pod)
	p.Surge = next.surges
	asked := d.Pods.Rules(e).AsksForSurge(pod)
	if asked && !p.Surge && next.noSurge == nil {
		next.noSurge = pods.Surgeable(d.r.View, pod)
	}
	if p.Surge {
		p.add("its replacement is started first")
	} else if next.noSurge != nil {
		p.add("it is not surged, as " + next.noSurge.Error())
		if asked {
			f.Harms.add(harmTo(d.r.View, pod, HarmNoSurge, "it is evicted before its replacement starts, as "+next.noSurge.Error(), ""), next.noSurge.Error())
		}
	}
	// A wait for a replacement is shown only if something is in its way already.
	orphans := f.orphansBeside(pod)
	for _, b := range next.wait.Blockers {
		if b.Reason == cked.ReasonSurge || b.Reason == cked.ReasonRecovery {
			b.NeedsAction = b.NeedsAction || b.Reason == cked.ReasonRecovery && len(orphans) > 0
			p.Blockers = append(p.Blockers, b)
		}
	}
	eviction := d.PDBs.eviction(pod)
	if starved := f.starvedBudget(e, pod); starved.Stop {
		eviction = nextMove{wait: starved}
	} else if budgets := d.PDBs.BudgetsOf(pod); len(budgets) == 1 && pod.Ready && slices.Contains(d.StrandedPods(e), pod) {
		f.stranded[budgets[0]] = append(f.stranded[budgets[0]], pod)
	}
	switch {
	case eviction.Budget != nil:
		p.add("PodDisruptionBudget " + eviction.Budget.String() + " has room")
	case next.Method == work.Delete:
		p.add("it is deleted, as its namespace is not protected")
	case !eviction.wait.Stop:
		p.add("no PodDisruptionBudget is in the way")
	// The replacement of a surged pod makes the room that it needs.
	case !p.Surge || len(d.PDBs.BudgetsOf(pod)) > 1 || !pods.OpensBySurge(d.PDBs.BudgetsOf(pod)[0]):
		p.add("it waits on " + string(eviction.wait.Blockers[0].Reason) + " " + eviction.wait.Blockers[0].Object)
		p.Blockers = append(p.Blockers, eviction.wait.Blockers...)
	}
}
