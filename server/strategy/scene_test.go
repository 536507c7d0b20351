package strategy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

// now is noon on a Monday, and earlier is when everything in a scene happened.
var (
	now     = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	earlier = now.Add(-time.Minute)
)

// scene is a snapshot that starts as four Ready, empty nodes, n1 to n4, with default settings.
type scene struct {
	t *testing.T
	round.Snapshot
	cache *strategy.Cache
}

// A fact changes a scene.
type fact func(*scene)

// rule says what is decided, given some facts.
type rule struct {
	name  string
	given []fact
	want  string
}

func given(facts ...fact) []fact { return facts }

func newScene(t *testing.T, facts ...fact) *scene {
	s := &scene{t, round.Snapshot{State: state.New(), View: live.NewView(), Memory: work.NewMemory()}, nil}
	for _, f := range slices.Concat(given(registers("n1", "a"), registers("n2", "b"), registers("n3", "c"), registers("n4", "d")), facts) {
		f(s)
	}
	return s
}

func check(t *testing.T, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			s := newScene(t, r.given...)
			if got := s.decide(); got != r.want {
				t.Errorf("\n got: %s\nwant: %s", got, r.want)
			}
		})
	}
}

// decide words a decision: operators, then changes of status, then blockers, then when to wake.
func (s *scene) decide() string {
	d := strategy.DecideOps(s.Snapshot, s.cache, now)
	var said []string
	for _, task := range d.Tasks {
		command := task.Operator.NextCommand().Command()
		said = append(said, strings.TrimSpace(fmt.Sprintf("%s(%s %s) %s", task.Operator.Name(), command.Name, command.Target, task.Info)))
	}
	for _, e := range d.Entries {
		said = append(said, strings.TrimSpace(fmt.Sprintf("%s is %s %s%s", e.Node, e.Status, e.Result, e.HeldFor)))
	}
	for _, e := range s.State.Entries {
		if progress := d.Progress[e.ID()]; progress != nil {
			for _, b := range progress.Blockers {
				said = append(said, fmt.Sprintf("%s waits on %s %s", e.Node, b.Reason, b.Object))
			}
		}
	}
	// A drain's timeout is always some way off.
	if wait := d.Wake.Sub(now); !d.Wake.IsZero() && wait < 20*time.Minute {
		said = append(said, "wake in "+wait.String())
	}
	return strings.Join(said, "; ")
}

// registers has a machine register as a new Node.
func registers(name, machine string) fact {
	return func(s *scene) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(machine), Labels: map[string]string{corev1.LabelHostname: name}}}
		if old := s.View.Node(name); old != nil {
			node.UID = old.UID + "+"
		}
		node.Status.NodeInfo.SystemUUID = machine
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		s.View.Nodes.Put(node)
	}
}

func node(name string, edit func(*corev1.Node)) fact {
	return func(s *scene) {
		n := live.Editable(s.View.Node(name))
		edit(n)
		s.View.Nodes.Put(n)
	}
}

func down(names ...string) fact {
	return func(s *scene) {
		for _, name := range names {
			node(name, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })(s)
		}
	}
}

func labelled(name, key, value string) fact {
	return node(name, func(n *corev1.Node) { n.Labels[key] = value })
}

func deleted(name string) fact { return func(s *scene) { s.View.Nodes.Delete(live.Key{Name: name}) } }

func disabled(s *scene) { s.State.Paused[cked.Decommissions] = true }

// file sets a cluster.yml, after the server has acted on any earlier one.
func file(yml string) fact {
	return func(s *scene) {
		c, err := clusterfile.Parse("cluster.yml", []byte(yml))
		if err != nil {
			s.t.Fatal(err)
		}
		s.State.Listed = s.State.EverListed()
		s.State.Cluster, s.State.Declared = c, true
	}
}

func settings(yml string) fact { return file("decommission: {" + yml + "}") }

// stage is how far a decommission has come.
type stage int

const (
	requested stage = iota
	marked
	admitted
	cordoned
	tainted
	secured
	drained
)

// entry adds a decommission that has come so far. edits apply to it last.
func entry(name string, far stage, edits ...func(*cked.Entry)) fact {
	return func(s *scene) {
		n := live.Editable(s.View.Node(name))
		e := cked.NewEntry(int64(len(s.State.Entries)), n, cked.FromRequest, cked.Event{At: earlier})
		e.Request, e.Approved = 0, true
		// The marks name the queue, which an edit may change.
		probe := e.Clone()
		probe.Attempt = &cked.Attempt{}
		for _, edit := range edits {
			edit(probe)
		}
		e.Queue = probe.Queue
		for _, step := range []func(){
			func() { marks.Mark(n, e.ID(), marks.Owner{State: s.State.ID}, earlier) },
			func() { e.Status, e.AdmittedAt, e.Attempt = cked.Draining, earlier, &cked.Attempt{Slot: live.Ready(n)} },
			func() { marks.Cordon(n) },
			func() {
				marks.Taint(n)
				marks.Exclude(n)
				marks.Shield(n, e.Queue != cked.Decommissions, earlier)
				marks.SetDrained(n, false, earlier)
			},
			func() { e.Attempt.CordonedAt, e.Attempt.Prepared = earlier, true },
			func() { marks.SetDrained(n, true, earlier) },
		}[:far] {
			step()
		}
		for _, edit := range edits {
			edit(e)
		}
		s.View.Nodes.Put(n)
		s.State.Entries = append(s.State.Entries, e)
		s.State.NextIndex[e.Queue] = e.Index + 1
	}
}

func is(status cked.Status) func(*cked.Entry) { return func(e *cked.Entry) { e.Status = status } }

func allowing(reasons ...cked.Reason) func(*cked.Entry) {
	return func(e *cked.Entry) { e.Allow = reasons }
}

// pod adds a Ready pod of a ReplicaSet. Its application is its name up to a dash.
func pod(name, on string, edits ...func(*live.Pod)) fact {
	return func(s *scene) {
		app, _, _ := strings.Cut(name, "-")
		p := &live.Pod{
			Key: live.Key{Namespace: "shop", Name: name}, UID: types.UID(name), Node: on, Labels: map[string]string{"app": app},
			Owner: live.Owner{GroupKind: metav1.GroupKind{Group: "apps", Kind: "ReplicaSet"}, Name: app, UID: types.UID(app)},
			Spec:  &live.Spec{}, Phase: corev1.PodRunning, Ready: true,
		}
		for _, edit := range edits {
			edit(p)
		}
		s.View.Pods.Put(p)
	}
}

// budget adds a PodDisruptionBudget over ten healthy pods of an application.
func budget(app string, room int32) fact {
	return func(s *scene) {
		s.View.Budgets.Put(live.BudgetOf(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: room, CurrentHealthy: 10, DesiredHealthy: 10 - room, ExpectedPods: 10,
				// It has only just closed, by a clock that is ahead.
				Conditions: []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(time.Hour))}},
			},
		}))
	}
}

// members gives the cluster an etcd with a member on each of these nodes. All but the last are healthy.
func members(names ...string) fact {
	return func(s *scene) {
		s.Members = &reading.Of[[]cked.Member]{At: now}
		for i, name := range names {
			s.Members.Value = append(s.Members.Value, cked.Member{ID: uint64(i), Name: name, PeerURLs: []string{"https://" + name + ":2380"}, Healthy: i < len(names)-1})
		}
	}
}
