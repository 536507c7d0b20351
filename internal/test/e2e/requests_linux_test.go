package e2e

import "testing"

func TestThePlanKnowsTheHostOfAnEmbeddedState(t *testing.T) {
	w := newWorld(t, "n2", "n3")
	addThisHost(w, "n1")
	w.expect(0, "plan n1")

	w.embed()

	w.expect(2, "plan n1", "own-state")
	w.expect(0, "plan n2")
}
