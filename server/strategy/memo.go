package strategy

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/declare"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/roster"
)

// Memo spares a decision the Nodes and pods that are as the last one found them, which is most of
// them. It changes no answer: Nodes, pods, entries and clusters are replaced, never changed, so the
// same pointers mean the same content. The zero value is ready for use.
type Memo struct {
	cluster *cked.Cluster
	roster  *roster.Roster
	// converged holds the Nodes that were as declared, and idle those that needed nothing at all.
	converged map[*corev1.Node]declare.Subject
	idle      map[*corev1.Node]bool
	idleUnder circumstances
	provided  map[string]cked.Attributes
	// judged holds this decision's verdicts, and lastJudged those of the one before.
	judged, lastJudged map[*cked.Entry]*judgement
	// closures are shared by the standstills, and round counts the decisions.
	closures map[explanation]*closure
	round    int
}

// judgement is what has been found of the pods on an entry's node.
type judgement struct {
	fates      []fate
	standstill *standstill
	// data is nil until it is asked for, and volumeChanges is the view's when the pods were judged.
	data          *nodeData
	volumeChanges int
}

// circumstances are all that bears on a Node which has no entry, but for the provider's reply.
type circumstances struct {
	roster                    *roster.Roster
	declared, halted, sabakan bool
}

// renew forgets what a snapshot has outdated.
func (m *Memo) renew(s Snapshot) {
	st, nodes := s.State, s.View.Nodes.Len()
	if m.cluster != st.Cluster {
		*m = Memo{cluster: st.Cluster}
	}
	if m.roster == nil || !m.roster.Follow(s.View) {
		m.roster = roster.New(s.View, st.Cluster)
	}
	if m.converged == nil || len(m.converged) > 2*nodes {
		m.converged = map[*corev1.Node]declare.Subject{}
	}
	now := circumstances{m.roster, st.Declared, st.Halt() != nil, st.Sabakan.WritesCluster}
	sameReply := reflect.ValueOf(m.provided).Pointer() == reflect.ValueOf(st.Provided).Pointer()
	if m.idleUnder != now || !sameReply || len(m.idle) > 2*nodes {
		m.idle, m.idleUnder, m.provided = map[*corev1.Node]bool{}, now, st.Provided
	}
	m.lastJudged, m.judged = m.judged, make(map[*cked.Entry]*judgement, len(m.judged))
	if m.round++; m.closures == nil || len(m.closures) > 4*s.View.Budgets.Len() {
		m.closures = map[explanation]*closure{}
	}
}

func (m *Memo) hasConverged(node *corev1.Node, s declare.Subject) bool {
	was, ok := m.converged[node]
	return ok && was.Listed == s.Listed && was.Leaving == s.Leaving && was.Keep == s.Keep &&
		(m.cluster.Provider == nil || reflect.DeepEqual(was.Provided, s.Provided))
}

// rest notes that a Node needs no attributes. Unless an entry has to do with it, it then needs nothing.
func (d *decision) rest(node *corev1.Node) {
	if _, marked := node.Annotations[marks.AddedAnnotation]; !marked && !d.entered[node] {
		d.Memo.idle[node] = true
	}
}

// fates returns the verdict of the pod rules on each pod of an entry's node. It must not be changed.
func (d *decision) fates(e *entry) []fate { return d.judgement(e).fates }

func (d *decision) judgement(e *entry) *judgement {
	if j := d.Memo.judged[e.Entry]; j != nil {
		return j
	}
	j, pods, rules := d.Memo.lastJudged[e.Entry], d.View.PodsOn(e.Node), d.rules(e)
	if j == nil || j.volumeChanges != d.View.VolumeChanges() ||
		!slices.EqualFunc(j.fates, pods, func(f fate, pod *live.Pod) bool { return f.pod == pod }) {
		j = &judgement{fates: make([]fate, len(pods)), volumeChanges: d.View.VolumeChanges()}
	}
	for i, pod := range pods {
		if f := &j.fates[i]; !f.lasts {
			*f, j.data = newFate(pod, rules.Judge(pod)), nil
			f.lasts = rules.Lasts(pod, f.Verdict)
		}
	}
	d.Memo.judged[e.Entry] = j
	return j
}
