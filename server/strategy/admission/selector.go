package admission

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

// selectorBudget is one of decommission.budgets, with the number of nodes that it selects.
type selectorBudget struct {
	cked.SelectorBudget
	selector labels.Selector
	size     int
}

// SelectorBudgets limits the nodes of each selector that are out at once.
func SelectorBudgets(c *Controller, e *round.Entry) round.Outcome {
	if len(c.Settings.Budgets) == 0 || c.Down(e) {
		return round.Proceed()
	}
	for _, b := range c.selectorBudgets() {
		if !b.selector.Matches(labels.Set(e.Live.Labels)) {
			continue
		}
		used := 0
		for _, holder := range c.slots.holders {
			// The labels of a Node that was deleted while it was out are not known.
			if holder.Live == nil || b.selector.Matches(labels.Set(holder.Live.Labels)) {
				used++
			}
		}
		if used >= b.MaxConcurrent.Of(b.size) {
			return round.Wait(cked.ReasonBudget, b.Selector, "max_concurrent is %s for these nodes, and every slot is taken; it waits until one of them finishes", b.MaxConcurrent)
		}
	}
	return round.Proceed()
}

func (c *Controller) selectorBudgets() []selectorBudget {
	if c.budgets != nil {
		return c.budgets
	}
	for _, b := range c.Settings.Budgets {
		// The settings have been validated.
		selector, _ := labels.Parse(b.Selector)
		counted := selectorBudget{b, selector, 0}
		for _, node := range c.Roster.Managed {
			if selector.Matches(labels.Set(node.Labels)) {
				counted.size++
			}
		}
		c.budgets = append(c.budgets, counted)
	}
	return c.budgets
}
