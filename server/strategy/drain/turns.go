package drain

import (
	"math/bits"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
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
	// rackOfDrains is how many may send a pod's first request as soon as it is due, since an operator may
	// be waiting for it. More drains than that share firstCycle.
	rackOfDrains = 64
	firstCycle   = rackOfDrains * turnLength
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

// turnToAsk returns when an entry may send a request that is due at some time. refused is how the pod's
// last request fared, or nil. A budget that cannot open by itself may well be waiting for just that
// request, so it is asked out of turn.
func (p *PDBs) turnToAsk(e *round.Entry, b *live.Budget, due time.Time, refused *work.Backoff) time.Time {
	if refused != nil && refused.RetryAt.After(due) {
		due = refused.RetryAt
	}
	switch {
	case p.turns == 0, pods.NeverOpens(b), refused == nil && p.turns <= rackOfDrains:
		return due
	case refused == nil:
		return p.turns.next(e, due, firstCycle)
	}
	return p.turns.next(e, due, time.Duration(p.turns)*turnLength)
}

// next returns an entry's first turn that is not before due, if the turns share a cycle of some length.
func (t turns) next(e *round.Entry, due time.Time, cycle time.Duration) time.Time {
	turn := due.Truncate(cycle).Add(cycle / time.Duration(t) * time.Duration(e.Index%int64(t)))
	if turn.Before(due) {
		turn = turn.Add(cycle)
	}
	return turn
}
