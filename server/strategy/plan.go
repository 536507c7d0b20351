package strategy

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/work"
	drain "github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/rules/quorum"
)

// Forecast is what would become of one node.
type Forecast struct {
	Node string `json:"node"`
	// Wave counts from 1: a node starts as those of the wave before it finish. It is 0 for one
	// that cannot start until someone acts.
	Wave int       `json:"wave"`
	Pods []PodFate `json:"pods"`
	// Claims are those whose data would stay on the machine.
	Claims []string `json:"claims_left"`
	// Data is all that would be lost, those claims included.
	Data     []drain.Data   `json:"data"`
	Blockers []cked.Blocker `json:"blockers"`
	// Unplaced are the pods of a dead node that fit nowhere else. They do not keep it from going.
	Unplaced []string `json:"unplaced,omitempty"`
}

// PodFate is what would become of one pod.
type PodFate struct {
	Pod    string       `json:"pod"`
	Action drain.Action `json:"action"`
	// Surge says that its replacement is started before it is evicted.
	Surge bool   `json:"surge,omitempty"`
	Why   string `json:"why,omitempty"`
	// EmptyDirs are the volumes whose data would be lost.
	EmptyDirs []string `json:"empty_dirs,omitempty"`
}

// Plan asks the gates and the pod rules about decommissions, without waiting for their turn. Each
// entry is a new one, or stands in for the stored one of its ID. The result is in the order in
// which the nodes would go.
func Plan(s Snapshot, entries []*cked.Entry, now time.Time) []Forecast {
	d, planned := suppose(s, entries, now)
	f := d.newFleet()
	forecasts := make(map[*entry]*Forecast, len(planned))
	var starting []*entry
	for _, e := range planned {
		forecast := &Forecast{Node: e.Node, Pods: []PodFate{}, Claims: []string{}, Data: []drain.Data{}}
		forecasts[e] = forecast
		if e.Machine.Is(e.node) {
			if d.forecastAdmission(f, e) {
				starting = append(starting, e)
			}
			forecast.Data = append(forecast.Data, d.dataOn(e).all...)
			forecast.Unplaced = d.forecastUnplaced(f, e)
			forecast.Pods, forecast.Claims = d.forecastDrain(e), append(forecast.Claims, d.removal(e).Claims...)
		}
		forecast.Blockers = d.blockersOf(e)
	}
	var plan []Forecast
	for i, wave := range d.waves(f, starting) {
		for _, e := range wave {
			forecasts[e].Wave = i + 1
			plan = append(plan, *forecasts[e])
		}
	}
	for _, e := range planned {
		if forecasts[e].Wave == 0 {
			plan = append(plan, *forecasts[e])
		}
	}
	return plan
}

// PodsLeft says what becomes of each pod that is still on an open entry's node.
func PodsLeft(s Snapshot, open *cked.Entry, now time.Time) []PodFate {
	d, planned := suppose(s, []*cked.Entry{open}, now)
	if !open.Machine.Is(planned[0].node) {
		return nil
	}
	return d.forecastDrain(planned[0])
}

// suppose starts a decision on a state that has these open entries in it.
func suppose(s Snapshot, entries []*cked.Entry, now time.Time) (*decision, []*entry) {
	st := *s.State
	st.Entries = slices.Clone(st.Entries)
	for _, e := range entries {
		if i, found := st.Find(e.ID()); found {
			st.Entries[i] = e
		} else {
			st.Entries = slices.Insert(st.Entries, i, e)
		}
	}
	s.State, s.Memory = &st, work.NewMemory()
	d := newDecision(s, now)
	supposed := make(map[*cked.Entry]bool, len(entries))
	for _, e := range entries {
		supposed[e] = true
	}
	for _, e := range d.open {
		e.planned = supposed[e.Entry]
	}
	return d, slices.DeleteFunc(slices.Clone(d.open), func(e *entry) bool { return !e.planned })
}

// forecastAdmission gathers what would keep an entry queued, and reports whether all of that
// passes by itself. If so, the nodes after it are judged without this one.
func (d *decision) forecastAdmission(f *fleet, e *entry) bool {
	if e.Attempt != nil {
		d.guardData(e)
		return true
	}
	if e.Status == cked.Held {
		d.hold(e)
	}
	// The wait for a slot is no blocker here: the waves show it.
	free := *f
	free.slots, free.zoneSlots, free.controlPlane = nil, nil, nil
	gates := slices.Concat(d.checkGates(&free, e), d.checkCapacity(f, e))
	e.progress.Blockers = append(e.progress.Blockers, gates...)
	if slices.ContainsFunc(gates, func(b cked.Blocker) bool { return b.NeedsAction }) {
		return false
	}
	if f.admissions = append(f.admissions, d.now); takesPods(e.node) {
		f.schedulable--
	}
	d.finished[e.Node] = append(d.finished[e.Node], &cked.Entry{Queue: e.Queue, Status: cked.Done, Machine: e.Machine})
	if d.hasMember(e) && d.Members != nil {
		if _, others, err := quorum.Spare(d.Members.Value, e.Entry); err == nil {
			d.Members = &reading.Of[[]cked.Member]{At: d.Members.At, Value: others}
		}
	}
	return true
}

func (d *decision) forecastUnplaced(f *fleet, e *entry) (pods []string) {
	if !d.down(e) || e.Attempt != nil {
		return nil
	}
	for _, misfit := range d.place(f, e) {
		pods = append(pods, misfit.Pod.String())
	}
	return pods
}

// forecastDrain returns the fate of each pod in the order of the drain, and gathers its blockers.
func (d *decision) forecastDrain(e *entry) []PodFate {
	var fates []*fate
	for _, f := range d.fates(e) {
		fates = append(fates, d.judgeReturn(e, &f))
	}
	slices.SortStableFunc(fates, func(a, b *fate) int { return a.rank.Compare(b.rank) })
	pods := make([]PodFate, len(fates))
	for i, f := range fates {
		pods[i] = PodFate{Pod: f.pod.String(), Action: f.Action, Why: f.Why}
		if f.Action == drain.Leave {
			continue
		}
		for _, data := range d.dataOn(e).all {
			if data.Source == live.EmptyDir && data.ID.Owner == f.pod.UID {
				pods[i].EmptyDirs = append(pods[i].EmptyDirs, data.Volume)
			}
		}
		if b := d.unreachable(e); b != nil {
			b.NeedsAction = len(d.steps(cked.Fence)) == 0
			e.blockIf(b)
		}
		switch {
		case e.PoweredOff != nil:
			pods[i].Action, pods[i].Why = drain.Wait, "the machine is off, so Kubernetes deletes it"
		case f.Action == drain.Evict:
			d.forecastEviction(e, f.pod, &pods[i])
		default:
			e.blockIf(podBlocker(e, f))
		}
	}
	return pods
}

func (d *decision) forecastEviction(e *entry, pod *live.Pod, fate *PodFate) {
	add := func(clause string) {
		if fate.Why != "" {
			fate.Why += "; "
		}
		fate.Why += clause
	}
	if fate.Surge = d.surging(e, pod); fate.Surge {
		add("its replacement is started first")
	} else if d.rules(e).WantsSurge(pod) && !pod.Surged() {
		add("it is not surged, as " + drain.Surgeable(d.View, pod).Error())
	}
	switch budget, blocker := d.room(pod); {
	case budget != nil:
		add("PodDisruptionBudget " + budget.String() + " has room")
	case blocker == nil:
		add("no PodDisruptionBudget is in the way")
	// The replacement of a surged pod makes the room that it needs.
	case !fate.Surge || blocker.Reason != cked.ReasonPDB || !drain.OpensBySurge(d.budgetsOf(pod)[0]):
		add("it waits on " + string(blocker.Reason) + " " + blocker.Object)
		e.blockIf(blocker)
	}
}

// waves hands out slots as admission would, if all the nodes of a wave finished together.
func (d *decision) waves(f *fleet, waiting []*entry) (waves [][]*entry) {
	for len(waiting) > 0 {
		var wave []*entry
		idle := len(f.slots) == 0 && f.controlPlane == nil
		waiting = slices.DeleteFunc(waiting, func(e *entry) bool {
			if e.Attempt == nil {
				// An idle fleet always takes a first node, so that the waves come to an end.
				if (!idle || len(wave) > 0) && d.lacksSlot(f, e) {
					return false
				}
				d.count(f, e)
			}
			wave = append(wave, e)
			return true
		})
		for _, e := range wave {
			if !e.KeepNode {
				f.total--
				f.zoneSizes[d.zone(e.node)]--
			}
		}
		waves = append(waves, wave)
		f.slots, f.zoneSlots, f.controlPlane = nil, map[string]int{}, nil
	}
	return waves
}
