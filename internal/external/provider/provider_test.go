package provider

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
)

var ids = []string{"a", "b"}

func shell(script string) cked.Provider { return cked.Provider{Command: []string{"sh", "-c", script}} }

// replyOf returns the reply of a provider that says this of the instance a.
func replyOf(t *testing.T, a string) Reply {
	t.Helper()
	reply, err := Ask(t.Context(), shell(`echo '{"instances": {"a": `+a+`, "b": {}, "stranger": {"exists": false}}}'`), ids)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestOneCallAsksAboutEveryInstance(t *testing.T) {
	reply, err := Ask(t.Context(), shell(`read -r request; test "$request" = '{"provider_ids":["a","b"]}' && echo '{"instances": {"a": {}}}'`), ids)
	if err != nil || len(reply.Reports) != 1 || !cmp.Equal(reply.Skipped, []string{"its reply says nothing of b"}) {
		t.Errorf("got %+v and the error %v", reply, err)
	}
}

func TestNothingOfABadReplyCounts(t *testing.T) {
	const gone = `echo '{"instances": {"a": {"exists": false}}}'`
	for script, words := range map[string]string{
		`true`:                     "malformed",
		`echo '{}'`:                "says nothing of a and b",
		`echo '{"instances": {}}'`: "says nothing of a and b",
		`echo '{"instances": {"a": {"exists": false}'`:  "malformed",
		`echo '{"instances": {"a": {"exists": "no"}}}'`: "malformed",
		gone + `; echo done`:                            "malformed",
		gone + `; echo "rate limited" >&2; exit 3`:      "exit status 3",
		gone + `; kill -9 $$`:                           "killed",
		gone + `; yes ' '`:                              "larger than",
	} {
		if reply, err := Ask(t.Context(), shell(script), ids); err == nil || !strings.Contains(err.Error(), words) || reply.Reports != nil {
			t.Errorf("%s: got %+v and the error %v, want one with %q", script, reply, err, words)
		}
	}
}

func TestAProviderThatHangsIsKilled(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Ask(ctx, shell(`sleep 3600`), ids); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v", err)
	}
}

func TestAttributesFollowWhatIsKnownAndValid(t *testing.T) {
	var instances map[string]inventory.Instance
	gpu, spot := cked.Taint{Key: "gpu", Value: "a100", Effect: "NoSchedule"}, cked.Taint{Key: "spot", Effect: "PreferNoSchedule"}
	full := cked.Attributes{Labels: map[string]string{"feed": "a", corev1.LabelInstanceTypeStable: "c8"}, Taints: []cked.Taint{gpu, spot, inventory.ShutdownTaint}}
	for _, step := range []struct {
		report  string
		want    cked.Attributes
		skipped int
	}{
		{`{"instance_type": "c8", "shutdown": true, "labels": {"feed": "a", "bad key": "x", "cked/mine": "x"}, "taints": ["gpu=a100:NoSchedule",
			{"key": "spot", "effect": "PreferNoSchedule"}, "no-effect", "gone-", "node.kubernetes.io/out-of-service:NoExecute"]}`, full, 5},
		{`null`, full, 1},
		{`{"exists": true, "labels": null, "instance_type": "two words"}`, full, 1},
		{`{"shutdown": false, "labels": {}}`, cked.Attributes{Labels: map[string]string{corev1.LabelInstanceTypeStable: "c8"}, Taints: []cked.Taint{gpu, spot}}, 0},
		{`{"instance_type": "", "taints": []}`, cked.Attributes{}, 0},
	} {
		reply := replyOf(t, step.report)
		instances = reply.Instances(ids, instances)
		if diff := cmp.Diff(step.want, instances["a"].Attributes(), cmpopts.EquateEmpty()); diff != "" || len(reply.Skipped) != step.skipped {
			t.Errorf("after %s: skipped %q, attributes (-want +got):\n%s", step.report, reply.Skipped, diff)
		}
	}
}

func nodeThatIs(ready corev1.ConditionStatus, since int64) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{UID: "uid"}, Spec: corev1.NodeSpec{ProviderID: "a"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Unix(since, 0)}}},
	}
}

func TestGoneTakesTwoRepliesRunning(t *testing.T) {
	down := nodeThatIs(corev1.ConditionUnknown, 1)
	var verdicts inventory.Verdicts
	for i, step := range []struct {
		report    string
		gone, off bool
	}{
		{`{"exists": false}`, false, false},
		{`{}`, false, false},
		{`{"exists": false}`, false, false},
		{`{"exists": false}`, true, true},
		{`{"exists": true, "shutdown": true}`, false, true},
		{`{"exists": true}`, false, false},
	} {
		verdicts = replyOf(t, step.report).Verdicts([]*corev1.Node{down}, verdicts)
		if v := verdicts["a"]; v.Gone(down) != step.gone || v.Off(down) != step.off {
			t.Errorf("reply %d: gone is %v and off is %v", i, v.Gone(down), v.Off(down))
		}
	}
}

func TestAVerdictCoversOneSpellOfNotBeingReady(t *testing.T) {
	up, down, downAgain := nodeThatIs(corev1.ConditionTrue, 0), nodeThatIs(corev1.ConditionUnknown, 1), nodeThatIs(corev1.ConditionUnknown, 9)
	other := down.DeepCopy()
	other.UID = "other"
	reply := replyOf(t, `{"exists": false, "shutdown": true}`)
	for name, c := range map[string]struct{ asked, now *corev1.Node }{
		"Ready": {up, up}, "down only since": {up, down}, "Ready again": {down, up}, "down again": {down, downAgain}, "another Node": {down, other},
	} {
		nodes := []*corev1.Node{c.asked}
		if v := reply.Verdicts(nodes, reply.Verdicts(nodes, nil))["a"]; v.Gone(c.now) || v.Off(c.now) {
			t.Errorf("%s: it counts as gone or off", name)
		}
	}
}
