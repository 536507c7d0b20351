package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
)

var alice = requests.Actor{By: "alice", At: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)}

// nodes makes a Node of each word. Its first letter is its zone, and x is none.
func nodes(words string) (all []*corev1.Node) {
	for name := range strings.FieldsSeq(words) {
		node := &corev1.Node{}
		node.Name, node.Labels = name, map[string]string{"zone": strings.Trim(name[:1], "x")}
		if strings.Contains(name, "cp") {
			node.Labels[cked.ControlPlaneLabel] = ""
		}
		if !strings.Contains(name, "down") {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		all = append(all, node)
	}
	return all
}

func TestWaves(t *testing.T) {
	const five = "a1 a2 a3 a4 a5"
	for _, c := range []struct {
		waves       string
		layout      rollout.Layout
		nodes, want string
	}{
		{waves: "1,10%,100%", nodes: five, want: "a1 | a2 a3 a4 a5"},
		{waves: "1,10%,100%", nodes: "a1", want: "a1"},
		{waves: " 1, 50 %", nodes: five, want: "a1 | a2 a3 | a4 a5"},
		{waves: "2,9,100%", nodes: five, want: "a1 a2 | a3 a4 a5"},
		{waves: "1", nodes: "acp adown b2 b1", want: "b2 | b1 adown acp"},
		{"1", rollout.Layout{ByZone: true}, "x1 b1 acp a1 b2 a2", "a1 | a2 acp | b1 b2 | x1"},
		{"100%", rollout.Layout{ControlPlane: rollout.ControlPlaneFirst}, "a1 bcp a2 acp", "bcp acp | a1 a2"},
		{"100%", rollout.Layout{ByZone: true, ControlPlane: rollout.ControlPlaneLast}, "bcp acp b1 a1", "a1 | b1 | acp | bcp"},
		{"1", rollout.Layout{ByZone: true}, "x1", "error: none of the nodes has the label zone"},
		{waves: "3,10%", nodes: five, want: "error: the waves do not grow from 3 to 10%"},
		{waves: "2,2", want: "error: the waves do not grow from 2 to 2"},
		{waves: "50%,3,10%", want: "error: the waves do not grow from 50% to 10%"},
		{waves: "100%,7", want: "error: the waves do not grow from 100% to 7"},
		{waves: "", want: `error: "" is not`},
		{waves: "0,1", want: `error: "0" is not`},
		{waves: "101%", want: `error: "101%" is not`},
		{waves: "1.5", want: `error: "1.5" is not`},
	} {
		var ordered []*corev1.Node
		var ends []int
		err := c.layout.Waves.Set(c.waves)
		if err == nil {
			ordered, ends, err = c.layout.Plan(nodes(c.nodes), "zone")
		}
		var words []string
		for i, node := range ordered {
			if i == ends[0] {
				words, ends = append(words, "|"), ends[1:]
			}
			words = append(words, node.Name)
		}
		if got := strings.Join(words, " "); got != c.want && !strings.HasPrefix(fmt.Sprint("error: ", err), c.want) {
			t.Errorf("%q of %s is %q, %v; want %q", c.waves, c.nodes, got, err, c.want)
		}
	}
}

func start(st *state.State, names string) (*cked.Rollout, error) {
	request := &requests.Request{Queue: cked.Reboots}
	for _, node := range nodes(names) {
		node.Status.NodeInfo.SystemUUID = strings.Repeat("0", 36)
		request.Targets = append(request.Targets, requests.Target{Node: node})
	}
	return (&rollout.Order{Name: "k", Layout: rollout.Layout{Waves: rollout.DefaultWaves()}}).Start(alice, st, request)
}

func TestARolloutFitsInOneValue(t *testing.T) {
	for _, c := range []struct {
		nodes, nameLength int
		want              string
	}{{rollout.MaxNodes, 63, "<nil>"}, {rollout.MaxNodes + 1, 5, "up to 5000 nodes"}, {3000, 253, "up to 640 KiB"}} {
		if _, err := start(state.New(), strings.Repeat(strings.Repeat("a", c.nameLength)+" ", c.nodes)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestVerbs(t *testing.T) {
	later := requests.Actor{By: "bob", At: alice.At.Add(24 * time.Hour)}
	overdue := &cked.Entry{Status: cked.Rebooting, Attempt: &cked.Attempt{Run: &cked.Run{Overdue: true}}}
	refused := &cked.Entry{Status: cked.Queued, Requeues: 1, Timeline: []cked.Event{{At: alice.At, Kind: cked.EventCommand}}}
	for _, c := range []struct {
		from       cked.RolloutStatus
		canary     *cked.Entry
		verb, want string
	}{
		{cked.RolloutRunning, nil, "pause", "paused"},
		{cked.RolloutFailed, overdue, "pause", "failed"},
		{cked.RolloutDone, nil, "pause", "cannot pause"},
		{cked.RolloutPaused, nil, "resume", "running"},
		{cked.RolloutRunning, nil, "resume a2", "running"},
		{cked.RolloutPaused, nil, "resume a3", `"a3" is not among`},
		{cked.RolloutFailed, overdue, "resume", "a1 failed, and --max-failures is 0; `ckecli rollout resume k --skip a1`"},
		{cked.RolloutFailed, overdue, "resume a2", "a1 failed"},
		{cked.RolloutFailed, overdue, "resume a1", "running"},
		{cked.RolloutFailed, refused, "resume", "running"},
		{cked.RolloutAborted, nil, "resume", "cannot resume"},
		{cked.RolloutFailed, overdue, "abort", "aborted"},
		{cked.RolloutAborted, nil, "abort", "aborted"},
		{cked.RolloutDone, nil, "abort", "cannot abort"},
	} {
		st := state.New()
		r, err := start(st, "a1 a2")
		if err != nil {
			t.Fatal(err)
		}
		if r.Status = c.from; c.canary != nil {
			e := c.canary.Clone()
			e.Queue, e.RequestedAt, e.Rollout = cked.Reboots, alice.At, &cked.RolloutRef{Name: "k"}
			st.Entries = append(st.Entries, e)
			if got := rollout.Assess(r, st, nil, later.At).Nodes[0].Standing; got != rollout.Failed {
				t.Errorf("%+v: the canary is %s", c, got)
			}
		}
		switch words := strings.Fields(c.verb); words[0] {
		case "pause":
			err = rollout.Pause(later, r)
		case "abort":
			err = rollout.Abort(later, r)
		default:
			err = rollout.Resume(later, r, st, words[1:])
		}
		got := string(r.Status)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s of one that is %s: got %q, want %q", c.verb, c.from, got, c.want)
		}
	}
}

func TestABlockerIsNoFailureBeforeItsNodesWave(t *testing.T) {
	st := state.New()
	r, err := start(st, "a1 a2")
	if err != nil {
		t.Fatal(err)
	}
	e := &cked.Entry{Queue: cked.Reboots, Status: cked.Held, RequestedAt: alice.At, Rollout: &cked.RolloutRef{Name: "k", Position: 1}}
	st.Entries = []*cked.Entry{e}
	st.Progress[e.ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: cked.ReasonNodeOptOut, NeedsAction: true, Since: alice.At}}}
	for wave, want := range []rollout.Standing{rollout.Waiting, rollout.Failed} {
		r.Wave = wave
		if got := rollout.Assess(r, st, nil, alice.At.Add(24*time.Hour)).Nodes[1].Standing; got != want {
			t.Errorf("in wave %d it is %s, want %s", wave+1, got, want)
		}
	}
}
