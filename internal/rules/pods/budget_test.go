package pods

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked/internal/model/live"
)

func TestAClosedBudgetIsExplained(t *testing.T) {
	sibling := func(name, unschedulable string) change {
		return func(s *scene) {
			s.View.Pods.Put(&live.Pod{Key: key(name), Owner: s.pod.Owner, Unschedulable: unschedulable})
		}
	}
	short := live.Budget{Current: true, Healthy: 2, Required: 2, Expected: 3}
	tight := func(b live.Budget) live.Budget {
		b.Current, b.Healthy, b.Required, b.Expected = true, 1, 1, 1
		return b
	}
	for _, c := range []struct {
		budget live.Budget
		scene  *scene
		never  bool
		want   string
	}{
		{live.Budget{}, sceneWith(), false, "has not caught up"},
		// The controller leaves observedGeneration behind when it fails.
		{live.Budget{Failure: "no scale subresource"}, sceneWith(), true, "cannot work it out (no scale subresource)"},
		{live.Budget{Current: true, MaxUnavailable: new(intstr.FromInt32(1))}, sceneWith(ownerless), true, "only pods with no controller"},
		{live.Budget{Current: true, MaxUnavailable: new(intstr.FromInt32(1))}, sceneWith(), true, "scaled to zero"},
		{live.Budget{Current: true}, sceneWith(), true, "neither minAvailable nor maxUnavailable"},
		{live.Budget{Current: true, Allowed: 1, Healthy: 12, Required: 11, Expected: 12}, sceneWith(), false, "11 required, but evictions under way use up the rest"},
		{tight(live.Budget{}), sceneWith(), true, "1 of 1 pod healthy, 1 required; add a replica or lower minAvailable, or approve with --surge"},
		{tight(live.Budget{MinAvailable: new(intstr.FromString("100%"))}), sceneWith(), true, "required; lower minAvailable"},
		{tight(live.Budget{MaxUnavailable: new(intstr.FromInt32(0))}), sceneWith(ownerless), true, "raise maxUnavailable. If an operator manages"},
		{short, sceneWith(), false, "will wait for a replacement to be Ready"},
		{short, sceneWith(sibling("web-2", "")), false, "will wait for web-2 to be Ready"},
		{short, sceneWith(sibling("web-2", ""), sibling("web-3", "Insufficient cpu")), false, "web-3, which is Pending: Insufficient cpu"},
		{short, sceneWith(unready), false, "AlwaysAllow would let the unready web-1 go"},
	} {
		if got := Explain(c.scene.View, c.scene.pod, &c.budget); !strings.Contains(got, c.want) || NeverOpens(&c.budget) != c.never {
			t.Errorf("got %q, never opening: %t; want %q", got, NeverOpens(&c.budget), c.want)
		}
	}
}

func TestOnlyAnUnreadyPodGoesFree(t *testing.T) {
	for budget, free := range map[*live.Budget]bool{
		{Healthy: 2, Required: 2}:                            true,
		{Healthy: 1, Required: 2}:                            false,
		{Healthy: 1, Required: 2, AlwaysEvictsUnready: true}: true,
		{Healthy: 1}: false,
	} {
		if Free(&live.Pod{}, budget) != free || Free(&live.Pod{Ready: true}, budget) {
			t.Errorf("%+v", budget)
		}
	}
}

func TestABudgetThatASurgeOpensIsNotSaidNeverToPass(t *testing.T) {
	s := sceneWith()
	deployment := s.View.DeploymentOf(s.pod)
	s.pod.Annotations[live.SurgedAnnotation] = live.SurgeMark{ReplicaSet: s.pod.Owner.Name}.String()
	s.pod.Owner.Kind, s.pod.Owner.Name, s.pod.Owner.UID = "Deployment", deployment.Name, deployment.UID
	const n = 2
	deployment.Replicas = n
	b := &live.Budget{Current: true, MaxUnavailable: new(intstr.FromInt32(0)), Healthy: n, Required: n, Expected: n}
	if got := Explain(s.View, s.pod, b); !strings.Contains(got, "will wait") {
		t.Errorf("got %q", got)
	}
	b.MaxUnavailable, b.MinAvailable = nil, new(intstr.FromInt(n+1))
	b.Healthy, b.Required, b.Expected = n+1, n+1, n+1
	if got := Explain(s.View, s.pod, b); !strings.Contains(got, "can never pass") {
		t.Errorf("with minAvailable above the replicas, got %q", got)
	}
}
