package admission

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/rules/quorum"
	"github.com/cked/cked/server/strategy/round"
)

// StartForecast readies the controller for Forecast, Fits, Unplaced and Waves. alone says that no
// node's pods take room from those of the next.
func (c *Controller) StartForecast(alone bool) {
	c.countAfresh()
	c.placement.alone, c.misfitting = alone, map[*round.Entry]bool{}
}

// ForecastCapacity is the part of Forecast that asks whether an entry's pods fit elsewhere.
func (c *Controller) ForecastCapacity(e *round.Entry) round.Outcome {
	out := c.checkCapacity(&c.placement, e)
	c.misfitting[e] = out.Stop
	return out
}

// Fits reports whether the forecast of an entry has passed the capacity gate.
func (c *Controller) Fits(e *round.Entry) bool { return !c.misfitting[e] }

// Forecast returns what would keep a queued entry from starting, the wait for a slot apart. If all
// of that passes by itself, the entries after it are judged as if it had run.
func (c *Controller) Forecast(e *round.Entry) round.Outcome {
	actual := c.slots
	c.slots = &slots{admissions: actual.admissions}
	out := c.checkGates(e)
	c.slots = actual
	out = out.And(c.ForecastCapacity(e))
	if out.NeedsAction() {
		return out
	}
	c.slots.admissions = append(c.slots.admissions, c.Now)
	if e.Policy.Returns {
		return out
	}
	if takesPods(e.Live) {
		c.census().schedulable--
	}
	c.SupposeRetired(e)
	if HasMember(c.Round, e) && c.Members != nil {
		if _, others, err := quorum.Spare(c.Members.Value, e.Entry); err == nil {
			c.Members = &reading.Of[[]cked.Member]{At: c.Members.At, Value: others}
		}
	}
	return out
}

// Unplaced returns the pods of a dead node that fit nowhere else.
func (c *Controller) Unplaced(e *round.Entry) (names []string) {
	if !c.Down(e) || e.Attempt != nil {
		return nil
	}
	for _, misfit := range c.place(&c.placement, e) {
		names = append(names, misfit.Pod.String())
	}
	return names
}

// Waves hands out slots as admission would, if all the nodes of a wave finished together.
func (c *Controller) Waves(waiting []*round.Entry) (waves [][]*round.Entry) {
	for len(waiting) > 0 {
		var wave []*round.Entry
		idle := c.slots.used == 0 && c.slots.controlPlane == nil
		waiting = slices.DeleteFunc(waiting, func(e *round.Entry) bool {
			if e.Attempt == nil {
				// An idle fleet always takes a first node, so that the waves come to an end.
				if (!idle || len(wave) > 0) && (c.lacksSlot(e) || QueueConcurrency(c, e).Stop) {
					return false
				}
				c.take(e)
			}
			wave = append(wave, e)
			return true
		})
		for _, e := range wave {
			if !e.KeepNode && !e.Policy.Returns {
				c.census().total--
				c.census().zoneSizes[c.zone(e.Live)]--
			}
		}
		waves = append(waves, wave)
		c.slots = newSlots()
	}
	return waves
}
