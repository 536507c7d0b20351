package admission

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

// behindOutOfScope says so if an entry waits for a slot, and only entries outside the scope hold any.
// Nothing is going to free those.
func (c *Controller) behindOutOfScope(e *round.Entry) (out round.Outcome) {
	holders := c.slots.holders
	if slices.ContainsFunc(holders, func(holder *round.Entry) bool { return !holder.OutOfScope }) || len(holders) == 0 || !c.lacksSlot(e) {
		return out
	}
	for _, holder := range holders {
		remedy := "start a server to finish it"
		if command := holder.Policy.OneCommand; command != "" {
			remedy = "finish it with `" + command + " " + holder.Node + "`, or undo it with `" + command + " --cancel " + holder.Node + "`"
		}
		out = out.And(round.Stuck(cked.ReasonBudget, holder.Node, "%s is cordoned and holds a slot, but nothing is working on its %s; %s", holder.Node, holder.Queue, remedy))
	}
	return out
}
