package requests

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

var ana = Actor{By: "ana@ops1", At: time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)}

// newView returns the Nodes n1 and n2, which are Ready; down, which is not; and shy, which has opted out.
func newView() *live.View {
	view := live.NewView()
	for i, name := range []string{"n1", "n2", "down", "shy"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", i+1)}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(ana.At)}}
		switch name {
		case "down":
			node.Status.Conditions[0].Status = corev1.ConditionUnknown
		case "shy":
			node.Annotations = map[string]string{live.DoNotDisruptAnnotation: "true"}
		}
		view.Nodes.Put(node)
	}
	return view
}

// stored returns the entry with index 0 of a queue, as the node list would have made it, with no timeline.
func stored(queue cked.Queue, node string, status cked.Status, heldFor cked.Reason) *cked.Entry {
	e := cked.NewEntry(0, newView().Node(node), cked.FromCluster, cked.Event{})
	e.Queue, e.Status, e.HeldFor, e.Timeline = queue, status, heldFor, nil
	return e
}

// describe gives an entry as "node#index status flags... [events]".
func describe(e *cked.Entry) string {
	words := []string{fmt.Sprintf("%s#%d", e.Node, e.Index), string(e.Status), string(e.HeldFor), e.Batch}
	add := func(set bool, word string) {
		if set {
			words = append(words, word)
		}
	}
	add(e.Approved, "approved")
	add(e.Named, "named")
	add(e.KeepNode, "keep-node")
	add(e.Surge, "surge")
	add(e.PoweredOff != nil, "powered-off")
	add(len(e.Allow) > 0, fmt.Sprint("allow=", e.Allow))
	var kinds []cked.EventKind
	for _, event := range e.Timeline {
		kinds = append(kinds, event.Kind)
	}
	return strings.Join(strings.Fields(fmt.Sprint(strings.Join(words, " "), " ", kinds)), " ")
}
