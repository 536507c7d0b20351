package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

func TestANodeWithNoRoomForAnnotationsNeedsActionUnderEachLeader(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	annotate := func(value string) {
		patch := fmt.Sprintf(`{"metadata": {"annotations": {"ballast": %q}}}`, value)
		_, err := w.Client.CoreV1().Nodes().Patch(w.ctx, "n1", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		w.must(err)
	}
	room := 256<<10 - len("ballast")
	for key, value := range w.node("n1").Annotations {
		room -= len(key) + len(value)
	}
	annotate(strings.Repeat("x", room-10))
	stop := w.serve()

	w.expect(3, "decommission add n1 --yes --wait --fail-fast --timeout 60s", "n1 needs action", "remove some of its annotations")
	w.expect(0, "status -o table", "Need action:", "1 entry", "api-error")

	before := w.awaitBlocker("n1", cked.ReasonAPIError)
	stop()
	w.serve()
	awaitDecision(w)
	equal(w, "the blocker under the next leader", w.awaitBlocker("n1", cked.ReasonAPIError), before)
	annotate("")
	w.awaitDone("n1", cked.Removed)
}

func TestEnablingWhatHasNoSabakanSaysSo(t *testing.T) {
	w := newWorld(t)
	for _, command := range []string{"auto-repair enable", "sabakan enable"} {
		w.expect(0, command, "does nothing until", "ckecli sabakan set-url")
	}
}
