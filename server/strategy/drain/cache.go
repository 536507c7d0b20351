package drain

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/server/strategy/round"
)

// Cache spares a round the pods that are as the last one found them, which is most of them. It
// changes no answer: pods and entries are replaced, never changed, so the same pointers mean the
// same content. The zero value is ready for use. It must be dropped when the settings change.
type Cache struct {
	// judged holds this round's verdicts, and lastJudged those of the one before.
	judged, lastJudged map[*cked.Entry]*judgement
	// exhausted is shared by the blocked drains, and round counts the rounds.
	exhausted map[budgetAndOwner]*exhaustedPDB
	round     int
}

// judgement is what has been found of the pods on an entry's node.
type judgement struct {
	verdicts []podVerdict
	blocked  *blockedDrain
	// data is nil until it is asked for, and volumeChanges is the view's when the pods were judged.
	data          *nodeData
	volumeChanges int
}

func (c *Cache) renew(view *live.View) {
	c.lastJudged, c.judged = c.judged, make(map[*cked.Entry]*judgement, len(c.judged))
	c.round++
	if c.exhausted == nil || len(c.exhausted) > 4*view.Budgets.Len() {
		c.exhausted = map[budgetAndOwner]*exhaustedPDB{}
	}
}

// verdicts returns the verdict of the pod rules on each pod of an entry's node. It must not be changed.
func (judge *Judge) verdicts(e *round.Entry) []podVerdict { return judge.judgement(e).verdicts }

func (judge *Judge) judgement(e *round.Entry) *judgement {
	if j := judge.cache.judged[e.Entry]; j != nil {
		return j
	}
	view := judge.r.View
	j, present, rules := judge.cache.lastJudged[e.Entry], view.PodsOn(e.Node), judge.Rules(e)
	if j == nil || j.volumeChanges != view.VolumeChanges() ||
		!slices.EqualFunc(j.verdicts, present, func(v podVerdict, pod *live.Pod) bool { return v.pod == pod }) {
		j = &judgement{verdicts: make([]podVerdict, len(present)), volumeChanges: view.VolumeChanges()}
	}
	for i, pod := range present {
		if v := &j.verdicts[i]; !v.lasts {
			*v, j.data = newVerdict(pod, rules.Judge(pod)), nil
			v.lasts = rules.Lasts(pod, v.Verdict)
		}
	}
	judge.cache.judged[e.Entry] = j
	return j
}
