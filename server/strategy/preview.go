package strategy

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server/strategy/round"
	"github.com/cked/cked/server/strategy/sources"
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
func PreviewCluster(s round.Snapshot, now time.Time) (p Preview) {
	g, _ := suppose(s, nil, now)
	sources.FollowList(g.Round)
	for _, e := range g.Change().Entries {
		if g.State.Entry(e.ID()) == nil {
			p.Made = append(p.Made, e)
		} else if e.Status == cked.Cancelling {
			p.Withdrawn = append(p.Withdrawn, e)
		}
	}
	p.Changes = g.attributes.Preview()
	p.Notices = g.Notices()
	return p
}
