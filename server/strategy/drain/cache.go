package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// Cache spares a round the pods that are as the last one found them, which is most of them. It
// changes no answer: pods and entries are replaced, never changed, so the same pointers mean the
// same content. The zero value is ready for use. It must be dropped when the settings change.
type Cache struct {
	// judged holds this round's verdicts, and lastJudged those of the one before.
	judged, lastJudged map[*cked.Entry]*judgement
	// round counts the rounds, and view is this one's.
	round int
	view  *live.View
	// groups and exhausted are shared by all the drains.
	groups    map[live.LabelSetID]*podGroup
	exhausted map[budgetAndOwner]*exhaustedPDB
	// lastGroup is that of the pod which was last asked about, and as a rule is the next one too.
	lastPod   *live.Pod
	lastGroup *podGroup
	// witnesses holds one for each controller that has been asked about, and witnessNodes their nodes.
	witnesses    map[types.UID]*witness
	witnessNodes map[string]*witnessNode
}

// judgement is what has been found of the pods on an entry's node.
type judgement struct {
	// pods has the pod of each verdict, and movable is what Movable returns.
	pods     []*live.Pod
	verdicts []podVerdict
	movable  int
	blocked  *blockedDrain
	// lasting says that every verdict lasts. rescheduled and replicas are nil until they are asked for.
	lasting     bool
	rescheduled *rescheduled
	replicas    []replica
	// data is nil until it is asked for, and volumeChanges is the view's when the pods were judged.
	data          *nodeData
	volumeChanges int
}

// rescheduled is what Rescheduled has returned for one version of a Node.
type rescheduled struct {
	node *corev1.Node
	pods []*live.Pod
}

func (c *Cache) renew(view *live.View) {
	c.lastJudged, c.judged = c.judged, make(map[*cked.Entry]*judgement, len(c.judged))
	c.round, c.view, c.lastPod = c.round+1, view, nil
	// Neither needs more than a row for each pod that is judged.
	judged := 0
	for _, j := range c.lastJudged {
		judged += len(j.pods)
	}
	if c.groups == nil || max(len(c.groups), len(c.exhausted)) > 2*judged {
		c.groups, c.exhausted = map[live.LabelSetID]*podGroup{}, map[budgetAndOwner]*exhaustedPDB{}
	}
	if c.witnesses == nil || len(c.witnesses) > view.Pods.Len() || len(c.witnessNodes) > 2*view.Nodes.Len() {
		c.witnesses, c.witnessNodes = map[types.UID]*witness{}, map[string]*witnessNode{}
	}
}

// verdicts returns the verdict of the pod rules on each pod of an entry's node. It must not be changed.
func (judge *Judge) verdicts(e *round.Entry) []podVerdict { return judge.judgement(e).verdicts }

func (judge *Judge) judgement(e *round.Entry) *judgement {
	if j := judge.cache.judged[e.Entry]; j != nil {
		return j
	}
	view := judge.r.View
	j, present := judge.cache.lastJudged[e.Entry], view.PodsOn(e.Node)
	if j == nil || j.volumeChanges != view.VolumeChanges() || !slices.Equal(j.pods, present) {
		j = &judgement{pods: slices.Clone(present), verdicts: make([]podVerdict, len(present)), volumeChanges: view.VolumeChanges()}
	}
	if !j.lasting {
		rules := judge.Rules(e)
		j.lasting, j.movable = true, 0
		for i, pod := range present {
			v := &j.verdicts[i]
			if !v.lasts {
				*v, j.data, j.rescheduled = newVerdict(pod, rules.Judge(pod)), nil, nil
				v.lasts = rules.Lasts(pod, v.Verdict)
			}
			j.lasting = j.lasting && v.lasts
			if v.Action != pods.Leave && !v.Daemon && v.Reason != cked.ReasonTerminating {
				j.movable++
			}
		}
	}
	judge.cache.judged[e.Entry] = j
	return j
}
