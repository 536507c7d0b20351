package strategy

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/declare"
	"github.com/cked/cked/internal/state"
)

// Preview is what the server would do about a cluster.yml.
type Preview struct {
	// Changes holds the changes to each Node's attributes, by its name.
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
		if u := d.attributeUpdate(node); u != nil {
			if changes := declare.Changes(node, u.declared); len(changes) > 0 {
				p.Changes[node.Name] = changes
			}
		}
	}
	d.noticeAbsent()
	p.Notices = d.notices
	return p
}
