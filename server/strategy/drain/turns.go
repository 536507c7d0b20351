package drain

import (
	"math/bits"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// Hundreds of drains that all asked closed budgets for evictions at once would send tens of thousands
// of requests, and an eviction that can succeed would queue behind them. So many drains take turns.
const (
	// fewDrains is how many may ask whenever they are due.
	fewDrains = 4
	// turnLength is the time between the turns of two drains.
	turnLength = time.Second
)

// turns is how many there are before the first comes again, or 0 if the drains take none. It is a
// power of two, so that it seldom changes as drains come and go.
type turns int64

func turnsAmong(open []*round.Entry) turns {
	var drains uint
	for _, e := range open {
		if e.Status == cked.Draining {
			drains++
		}
	}
	if drains <= fewDrains {
		return 0
	}
	return 1 << bits.Len(drains-1)
}

// turnToAsk returns when an entry may send a request that is due at some time. A budget that cannot
// open by itself may well be waiting for just that request, so it is asked out of turn.
func (p *PDBs) turnToAsk(e *round.Entry, b *live.Budget, due time.Time) time.Time {
	if p.turns == 0 || pods.NeverOpens(b) {
		return due
	}
	cycle := time.Duration(p.turns) * turnLength
	turn := due.Truncate(cycle).Add(time.Duration(e.Index%int64(p.turns)) * turnLength)
	if turn.Before(due) {
		turn = turn.Add(cycle)
	}
	return turn
}
