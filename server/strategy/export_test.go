package strategy

import (
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/server/strategy/round"
)

// CheckImported returns what becomes of the first entry, which a decision hides in an operator.
func CheckImported(s round.Snapshot, now time.Time) *cked.Entry {
	g := newEngine(s, nil, now)
	return checkImported(g, g.Open[0]).SaveAfterRead
}
