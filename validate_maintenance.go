package cked

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (v *validator) procedures(path string, procedures map[string]Procedure) {
	for _, name := range slices.Sorted(maps.Keys(procedures)) {
		at, p := indexPath(path, name), procedures[name]
		if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
			v.fail(at, "%.60q cannot name a procedure; use up to 63 letters, digits, dashes, dots and underscores, as in kernel-6.12", name)
		}
		v.command(at+".command", p.Command)
		v.duration(at+".timeout", p.Timeout, 0)
		v.optionalCommand(at+".skip_if", p.SkipIf)
		v.optionalCommand(at+".check", p.Check)
		v.duration(at+".check_timeout", p.CheckTimeout, 0)
	}
}

func (v *validator) budgets(path string, budgets []SelectorBudget) {
	for i := range budgets {
		at, b := indexPath(path, i), &budgets[i]
		if strings.TrimSpace(b.Selector) == "" {
			v.fail(at+".selector", "the budget selects every node; give a label selector such as pool=db, or set max_concurrent instead")
		}
		v.selector(at+".selector", b.Selector)
		v.limit(at+".max_concurrent", &b.MaxConcurrent)
	}
}

func (v *validator) hookQueues(path string, point HookPoint, queues []Queue) {
	if queues != nil && len(queues) == 0 {
		v.fail(path, "the hook would never run; name a queue, or remove the hook")
	}
	for i, queue := range queues {
		if !slices.Contains(point.Queues(), queue) {
			v.fail(indexPath(path, i), "%.60q is no queue whose entries pass %s; use %s", queue, point, strings.Join(choices(point.Queues()...), ", "))
		}
	}
}
