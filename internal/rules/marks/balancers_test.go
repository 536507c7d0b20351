package marks

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

func TestAnExclusionLabelThatSaysFalseExcludesNothing(t *testing.T) {
	for value, excluded := range map[string]bool{"false": false, "False": false, "0": false, "true": true, "": true} {
		node := live.Editable(&corev1.Node{})
		node.Labels[corev1.LabelNodeExcludeBalancers] = value
		if Excluded(node) != excluded {
			t.Errorf("%q is read as excluded: %t", value, !excluded)
		}
		Exclude(node)
		if got := node.Labels[corev1.LabelNodeExcludeBalancers]; !Excluded(node) || (got == value) != excluded {
			t.Errorf("%q has become %q", value, got)
		}
		Unwind(node)
		if got, ok := node.Labels[corev1.LabelNodeExcludeBalancers]; !ok || got != value || !Unwound(node) {
			t.Errorf("%q is %q afterwards", value, got)
		}
	}
}

func TestAConditionPointsToItsOwnQueueAndNamesTheWorkload(t *testing.T) {
	node := live.Editable(&corev1.Node{})
	node.Name = "n1"
	Mark(node, cked.EntryID{Queue: cked.Reboots, Index: 3}, owner, now)
	SetBlockers(node, []cked.Blocker{{Reason: cked.ReasonPDB, Object: "shop/guard", Workload: "Deployment shop/web"}})
	if got := node.Status.Conditions[0].Message; !strings.HasSuffix(got, "pdb shop/guard (Deployment shop/web); see `ckecli reboot-queue show n1`") {
		t.Errorf("got %q", got)
	}
}
