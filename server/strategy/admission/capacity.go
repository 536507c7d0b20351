package admission

import (
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/server/strategy/round"
)

// placement models where the pods of the admitted entries go.
type placement struct {
	emptying []*round.Entry
	// alone says that the queued entries take no room from each other.
	alone bool
	// model is nil until it is needed. It is made from cache, which serves one placement at a time.
	cache *capacity.Cache
	model *capacity.Model
	// afterReturns is the cluster once the admitted nodes that come back by themselves have.
	afterReturns *capacity.Model
	// needed holds, for each queued node that an admitted drain has to move pods to, that drain.
	needed map[string]*round.Entry
}

// checkCapacity is the last gate, because passing it takes room in the model.
func (c *Controller) checkCapacity(p *placement, e *round.Entry) round.Outcome {
	// The pods of a dead node need a new home whether it is retired or not.
	if c.Down(e) {
		return round.Proceed()
	}
	if out := c.neededByOthers(p, e); out.Stop {
		return out.Watching(round.WatchCluster)
	}
	if e.Policy.Returns {
		return c.checkAbsence(p, e)
	}
	return misfitBlockers(e, c.place(p, e))
}

func misfitBlockers(e *round.Entry, misfits []capacity.Misfit) (out round.Outcome) {
	if len(misfits) == 0 {
		return out
	}
	blockers := make([]cked.Blocker, len(misfits))
	for i, misfit := range misfits {
		b := &blockers[i]
		b.Reason, b.Object, b.NeedsAction = cked.ReasonCapacity, misfit.Pod.String(), true
		lead := "it fits on no other node: "
		if misfit.Pinned {
			b.Reason, lead = cked.ReasonLocalVolume, ""
		}
		if i > 0 && misfit.Why == misfits[i-1].Why {
			b.Message = blockers[i-1].Message
		} else {
			b.Message = lead + misfit.Why + e.Waiver(b.Reason)
		}
	}
	return round.Outcome{Stop: true, Blockers: blockers, Watch: round.WatchCluster}
}

// placeIn takes room for some pods of an entry's node, unless there are misfits that stand in its way.
func (c *Controller) placeIn(model *capacity.Model, e *round.Entry, moving []*live.Pod) []capacity.Misfit {
	misfits := model.Place(e.Live, moving)
	if len(misfits) == 0 {
		return nil
	}
	misfits = slices.DeleteFunc(misfits, func(m capacity.Misfit) bool {
		return m.Pinned && e.Allows(cked.ReasonLocalVolume) || c.Settings.Autoscaler && model.FitsNewNode(m)
	})
	if len(misfits) == 0 {
		model.Reserve(e.Live, moving)
	}
	return misfits
}

// place takes room for the pods of an entry's node, unless some do not fit.
func (c *Controller) place(p *placement, e *round.Entry) []capacity.Misfit {
	if !c.Settings.CapacityCheck {
		return nil
	}
	moving := c.drainer.Pods.Rescheduled(e)
	if len(moving) == 0 {
		return nil
	}
	c.build(p)
	if e.Allows(cked.ReasonCapacity) {
		p.model.Reserve(e.Live, moving)
		return nil
	}
	return c.placeIn(p.model, e, moving)
}

// build takes room for the pods of the admitted drains, once. If some fit only on nodes that have
// been queued since, it notes those nodes as needed.
func (c *Controller) build(p *placement) {
	if p.model != nil {
		return
	}
	p.model = p.cache.Model(c.View, c.Leaving)
	misfits := c.reserve(p.model, p.emptying)
	if p.alone {
		p.model.JudgeEachAlone()
	}
	if misfits == 0 {
		return
	}
	withQueued := capacity.New(c.View, c.Admitted)
	if c.reserve(withQueued, p.emptying) >= misfits {
		return
	}
	p.needed = map[string]*round.Entry{}
	for _, e := range c.Open {
		if e.Live == nil || e.Attempt != nil {
			continue
		}
		for _, pod := range withQueued.Guests(e.Node) {
			if origin := c.Owner(pod.Node); origin != nil {
				p.needed[e.Node] = origin
			}
		}
	}
}

// reserve returns how many pods do not fit, of those that the capacity gate has vouched for.
func (c *Controller) reserve(model *capacity.Model, drains []*round.Entry) (misfits int) {
	for _, e := range drains {
		left := model.Reserve(e.Live, c.drainer.Pods.Rescheduled(e))
		if !e.Policy.Returns && !e.Allows(cked.ReasonCapacity) && !c.Down(e) {
			misfits += len(left)
		}
	}
	return misfits
}

// bindingTime is how long a replacement is given to be made and bound, once its drain has ended.
const bindingTime = 5 * time.Second

// neededByOthers keeps a node in service while an admitted drain has nowhere else to move its pods.
func (c *Controller) neededByOthers(p *placement, e *round.Entry) round.Outcome {
	if !c.Settings.CapacityCheck || c.Settings.Autoscaler || e.Policy.Returns || e.Allows(cked.ReasonCapacity) {
		return round.Proceed()
	}
	// An evicted pod is nowhere until its replacement is bound, so the wait lasts as long as that drain.
	for _, b := range c.State.Progress[e.ID()].Blockers {
		if b.Reason != cked.ReasonCapacity {
			continue
		}
		for _, other := range c.entriesOf(b.Object) {
			bound := other.FinishedAt.Add(bindingTime)
			if other.Queue == e.Queue && (other.Status == cked.Draining || other.Status == cked.Removing || c.Now.Before(bound)) {
				return round.Block(&b).And(c.WakeAt(bound))
			}
		}
	}
	if len(p.emptying) == 0 {
		return round.Proceed()
	}
	c.build(p)
	other := p.needed[e.Node]
	if other == nil {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonCapacity, other.Node, "that node is being drained, and its pods fit only if this one stays; it is judged again when they have moved%s",
		e.Waiver(cked.ReasonCapacity))
}

// entriesOf returns the stored entries of a node, oldest first.
func (c *Controller) entriesOf(node string) []*cked.Entry {
	if c.entries == nil {
		c.entries = make(map[string][]*cked.Entry, len(c.State.Entries))
		for _, e := range c.State.Entries {
			c.entries[e.Node] = append(c.entries[e.Node], e)
		}
	}
	return c.entries[node]
}

// StillFits asks the capacity gate again for an entry that has been admitted.
func StillFits(c *Controller, e *round.Entry) round.Outcome {
	return misfitBlockers(e, c.placeIn(capacity.New(c.View, c.Admitted), e, c.drainer.Pods.Rescheduled(e)))
}

// capacityWithout returns what the capacity gate would say of an entry if another gave up its slot.
func (c *Controller) capacityWithout(e, holder *round.Entry) round.Outcome {
	others := slices.DeleteFunc(slices.Clone(c.placement.emptying), func(other *round.Entry) bool { return other == holder })
	return c.checkCapacity(&placement{emptying: others, cache: &capacity.Cache{}}, e)
}
