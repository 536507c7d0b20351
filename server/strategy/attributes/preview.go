package attributes

import (
	"fmt"

	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/declare"
)

// Preview returns the changes to each Node's attributes and the pods that those delete, by its name.
func (a *Reconciler) Preview() map[string][]string {
	all := map[string][]string{}
	for _, node := range a.r.Roster.Managed {
		var changes []string
		u := a.update(node, false)
		if u.declared != nil {
			changes = declare.Changes(node, u.declared)
		}
		for _, impact := range u.taints {
			changes = append(changes, a.previewTaint(node.Name, impact)...)
		}
		if len(changes) > 0 {
			all[node.Name] = changes
		}
	}
	a.noticeAbsent()
	return all
}

// previewTaint names every pod that a NoExecute taint would delete. Those of a withheld taint go
// in notices and not among the changes, because storing the file leaves them running.
func (a *Reconciler) previewTaint(node string, impact taintImpact) (changes []string) {
	taint := impact.taint.ToString()
	for _, p := range impact.protected {
		a.notice(state.TaintWithheld, node, fmt.Sprintf("the taint %s waits for pod %s: %s", taint, p.pod, p.why))
	}
	for _, pod := range impact.unprotected {
		if impact.withheld() {
			a.notice(state.TaintWithheld, node, fmt.Sprintf("once it is applied, the taint %s deletes pod %s", taint, pod))
		} else {
			changes = append(changes, fmt.Sprintf("- pod %s, which the taint %s deletes", pod, taint))
		}
	}
	return changes
}
