package capacity

import (
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// shortfall is a call of Place or Reserve that left misfits, kept for the questions about them.
type shortfall struct {
	origin *node
	// moving are the pods that it was given, and misfits those that found no node.
	moving, misfits []*live.Pod
	// undone is the room that a refused Place gave back.
	undone []seat
	// preempted is nil until Preempts is first asked.
	preempted map[*live.Pod]*live.Budget
}

// replay puts the model as the call had it when it gave up, and returns how to undo that and any
// seats taken meanwhile.
func (m *Model) replay(s *shortfall) (undo func()) {
	refused := s.origin != nil && !s.origin.admitted
	readmit := m.admit(s.origin, s.moving)
	if refused {
		for _, taken := range s.undone {
			m.seat(taken)
		}
	}
	return func() {
		m.unseatAll()
		readmit()
		m.commit(s.origin)
	}
}

// unseatAll gives back the room that the call under way has taken.
func (m *Model) unseatAll() {
	for _, s := range slices.Backward(m.seats) {
		m.unseat(s)
	}
}
