package requests

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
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
