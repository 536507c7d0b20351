package round

import (
	"strconv"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestTheSpellsOfABlockerAddUpAndTheLongestWaitsAreKept(t *testing.T) {
	var p state.Progress
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	for i := range 100 {
		pdb := cked.Blocker{Reason: cked.ReasonPDB, Object: "shop/web", Since: now}
		pod := cked.Blocker{Reason: cked.ReasonTerminating, Object: strconv.Itoa(i), Since: now.Add(-time.Duration(i) * time.Second)}
		lasting := cked.Blocker{Reason: cked.ReasonJob, Since: now}
		p.Blockers, now = []cked.Blocker{pdb, pod, lasting}, now.Add(3*time.Second)
		p.Waits = waitsAfter(p, []cked.Blocker{lasting}, now)
	}
	if len(p.Waits) != 1+maxPerReason || p.Waits[0].Message != "5m0s on pdb: shop/web" || p.Waits[1].Object != "99" {
		t.Errorf("the waits are %+v", p.Waits)
	}
}
