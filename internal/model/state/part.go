package state

import "github.com/cked/cked/internal/model/live"

// Part is a group of stored keys whose changes are equally urgent to the leader.
type Part int

// The parts of what is stored.
const (
	PartRecords Part = iota
	PartOutbox
	PartProgress
	// PartOther holds entries, settings and all the rest.
	PartOther
)

// Urgency returns how soon a write to the part calls for a decision.
func (p Part) Urgency() live.Urgency {
	switch p {
	case PartRecords, PartOutbox:
		return live.Ignored
	case PartProgress:
		// Debounce our own progress writes, or each decision amid pod churn would trigger another.
		return live.Debounced
	default:
		return live.Urgent
	}
}
