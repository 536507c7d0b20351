package round

import (
	"slices"
	"time"

	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// Assets is sabakan's last good reply, matched with the Nodes.
type Assets struct {
	AskedAt time.Time
	ByNode  map[string]*inventory.Machine
	// InService counts the machines that are, and Ready those of them that are Ready Nodes.
	InService, Ready int
}

// matchAssets returns nil unless the stored machines answer the search as it now stands.
func matchAssets(r *Round) *Assets {
	s, poll := &r.State.Sabakan, r.State.Polls[state.Sabakan]
	if poll.LastSuccess.IsZero() || poll.Search != s.Membership.Revision || r.State.Halt() != nil {
		return nil
	}
	a := &Assets{AskedAt: poll.LastSuccess, ByNode: make(map[string]*inventory.Machine, len(s.Machines))}
	for i := range s.Machines {
		m := &s.Machines[i]
		found := r.Roster.Find(m.Address)
		if m.InService() {
			a.InService++
			if slices.ContainsFunc(found, live.Ready) {
				a.Ready++
			}
		}
		// Addresses get reused, so a reply says nothing of a Node that has registered since.
		if len(found) == 1 && r.Roster.Manages(found[0]) && found[0].CreationTimestamp.Time.Before(a.AskedAt) {
			a.ByNode[found[0].Name] = m
		}
	}
	return a
}
