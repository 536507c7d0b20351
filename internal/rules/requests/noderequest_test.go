package requests

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

func TestADeletedNodeRequestEndsOnlyAnEntryThatIsItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		source   cked.Source
		others   []cked.RequestRef
		orphaned bool
		want     cked.Status
	}{
		"its own":              {source: cked.FromNodeRequest, want: cked.Cancelling},
		"the last of two":      {source: cked.FromNodeRequest, others: []cked.RequestRef{{Ended: true}}, want: cked.Cancelling},
		"shared with another":  {source: cked.FromNodeRequest, others: []cked.RequestRef{{}}, want: cked.Queued},
		"asked for by ckecli":  {source: cked.FromRequest, want: cked.Queued},
		"deleted with the CRD": {source: cked.FromNodeRequest, orphaned: true, want: cked.Queued},
	} {
		e := cked.NewMaintenance(0, &corev1.Node{}, cked.MaintenanceOrder{}, c.source, cked.Event{})
		e.Requests = append([]cked.RequestRef{{}}, c.others...)
		object := &apiv1.NodeRequest{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}
		if next := Follow(Actor{}, e, 0, live.NodeRequest{NodeRequest: object, Orphaned: c.orphaned}, nil); next != nil {
			e = next
		}
		if e.Status != c.want {
			t.Errorf("%s: the entry is %s, want %s", name, e.Status, c.want)
		}
	}
}

func TestPoweredOffSpeaksOnlyOfTheTimeWhenItWasSet(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "u"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	e := cked.NewEntry(0, node, cked.FromNodeRequest, cked.Event{})
	e.Requests = []cked.RequestRef{{}}
	object := live.NodeRequest{NodeRequest: &apiv1.NodeRequest{}}
	set := func(off bool) {
		object.Generation++
		object.Spec.PoweredOff = off
		e = Follow(Actor{}, e, 0, object, node)
	}

	set(true)
	if e.PoweredOff != nil || e.Requests[0].Refusal == "" {
		t.Fatalf("a Ready Node was called off: %+v", e)
	}
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	set(true)
	if e.PoweredOff != nil {
		t.Fatal("an old word counts for a later outage")
	}
	set(false)
	set(true)
	if e.PoweredOff == nil {
		t.Fatal("a fresh word has no effect")
	}
}

func TestARequestGetsNoMoreThanWasApprovedForIt(t *testing.T) {
	noon := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "u", CreationTimestamp: metav1.NewTime(noon)}}
	view := live.NewView()
	view.Nodes.Put(node)
	request := func(made time.Time, spec apiv1.NodeRequestSpec) *apiv1.NodeRequest {
		spec.NodeName = "n1"
		return &apiv1.NodeRequest{ObjectMeta: metav1.ObjectMeta{Name: "r", CreationTimestamp: metav1.NewTime(made)}, Spec: spec}
	}
	with := func(e *cked.Entry) *state.State {
		st := state.New()
		st.Entries, st.NextIndex[e.Queue] = []*cked.Entry{e}, e.Index+1
		return st
	}
	retire := apiv1.NodeRequestSpec{Action: "Decommission", Approved: true}

	if e, err := Bind(Actor{}, state.New(), view, request(noon.Add(-time.Hour), retire), nil); err != nil || e.Status != cked.Held || e.Approved {
		t.Errorf("a request that is older than its Node: got %+v, %v", e, err)
	}
	earlier := &cked.Entry{Queue: cked.Decommissions, Status: cked.Done}
	if _, err := Bind(Actor{}, with(cked.NewEntry(1, node, cked.FromRequest, cked.Event{})), view, request(noon, retire), []*cked.Entry{earlier}); err == nil {
		t.Error("a manifest that was put back has joined the entry of a new machine")
	}

	lent := cked.NewMaintenance(0, node, cked.MaintenanceOrder{}, cked.FromNodeRequest, cked.Event{})
	lent.NotBefore, lent.Approved, lent.Requests = noon.Add(time.Hour), true, []cked.RequestRef{{Approved: true}, {}}
	if _, err := Bind(Actor{}, with(lent), view, request(noon, apiv1.NodeRequestSpec{Action: "Maintenance", NotBefore: new(metav1.NewTime(noon))}), nil); err == nil {
		t.Error("a request with no approval has moved the start of another")
	}
	ended := live.NodeRequest{NodeRequest: request(noon, apiv1.NodeRequestSpec{Ended: true})}
	if next := Follow(Actor{}, lent, 0, ended, node); next.Approved || next.Status != cked.Queued {
		t.Errorf("the approval has outlived its request: %+v", next)
	}
	script := Request{Queue: cked.Maintenances, Targets: []Target{{Node: node}}}
	if out := script.Apply(Actor{}, with(lent), view); !KeptByOthers(&cked.Entry{Source: out.Entries[0].Source}) {
		t.Error("the node would return under a script that has asked for it too")
	}
}
