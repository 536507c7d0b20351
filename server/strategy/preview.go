package strategy

import (
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/declare"
)

// Preview is what the server would do about a cluster.yml.
type Preview struct {
	// Changes holds the changes to each Node's attributes and the pods that those delete, by its name.
	Changes map[string][]string
	// Made are the entries that it would make, and Withdrawn those that it would cancel.
	Made, Withdrawn []*cked.Entry
	Notices         []state.Notice
}

// PreviewCluster takes a snapshot whose state is as it would be with the file stored.
func PreviewCluster(s Snapshot, now time.Time) Preview {
	d, _ := suppose(s, nil, now)
	d.followList()
	p := Preview{Changes: map[string][]string{}}
	for _, e := range d.Entries {
		if d.State.Entry(e.ID()) == nil {
			p.Made = append(p.Made, e)
		} else if e.Status == cked.Cancelling {
			p.Withdrawn = append(p.Withdrawn, e)
		}
	}
	for _, node := range d.roster.Managed {
		var changes []string
		u := d.attributeUpdate(node)
		if u.declared != nil {
			changes = declare.Changes(node, u.declared)
		}
		for _, impact := range u.taints {
			changes = append(changes, d.previewTaint(node.Name, impact)...)
		}
		if len(changes) > 0 {
			p.Changes[node.Name] = changes
		}
	}
	d.noticeAbsent()
	p.Notices = d.notices
	return p
}

// previewTaint names every pod that a NoExecute taint would delete. Those of a withheld taint go
// in notices and not among the changes, because storing the file leaves them running.
func (d *decision) previewTaint(node string, impact taintImpact) (changes []string) {
	taint := impact.taint.ToString()
	for _, p := range impact.protected {
		d.notice(state.TaintWithheld, node, fmt.Sprintf("the taint %s waits for pod %s: %s", taint, p.pod, p.why))
	}
	for _, pod := range impact.unprotected {
		if impact.withheld() {
			d.notice(state.TaintWithheld, node, fmt.Sprintf("once it is applied, the taint %s deletes pod %s", taint, pod))
		} else {
			changes = append(changes, fmt.Sprintf("- pod %s, which the taint %s deletes", pod, taint))
		}
	}
	return changes
}
