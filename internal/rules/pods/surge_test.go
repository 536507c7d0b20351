package pods

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked/internal/model/live"
)

func TestAReadyPodSurgesIfAnyoneAsks(t *testing.T) {
	for i, ask := range []change{
		annotated(live.SurgeAnnotation, "true"), func(s *scene) { s.Entry.Surge = true }, func(s *scene) { s.Settings.Surge = true },
	} {
		for s, want := range map[*scene]bool{sceneWith(ask): true, sceneWith(ask, unready): false, sceneWith(): false} {
			if s.WantsSurge(s.pod) != want {
				t.Errorf("case %d: want %t", i, want)
			}
		}
	}
}

func TestSurgeIsRefusedWhereItCouldDoHarm(t *testing.T) {
	claiming := func(claim live.Claim) change {
		return func(s *scene) {
			s.pod.Claims, claim.Key = []string{"data"}, key("data")
			s.View.Claims.Put(&claim)
		}
	}
	onHash := func(hash string) []labels.Selector {
		return []labels.Selector{labels.Set{live.HashLabel: hash}.AsSelector()}
	}
	elsewhere := live.Key{Namespace: "ops", Name: "x"}
	const fine = "<nil>"
	for i, c := range []struct {
		want string
		change
	}{
		{fine, protected},
		{fine, claiming(live.Claim{})},
		{fine, claiming(live.Claim{SingleWriter: true, Ephemeral: true})},
		{fine, func(s *scene) { s.View.Services.Put(&live.HashUser{Key: key("x"), Local: onHash("other")}) }},
		{fine, func(s *scene) { s.View.Services.Put(&live.HashUser{Key: elsewhere, Local: onHash("abc")}) }},
		{"does not belong to a Deployment", ownerless},
		{"allows no extra pod", func(s *scene) { s.View.Deployments.Put(&live.Deployment{Key: key("web"), UID: "web"}) }},
		{"claim data takes one writer", claiming(live.Claim{SingleWriter: true})},
		{"claim unseen takes one writer", func(s *scene) { s.pod.Claims = []string{"unseen"} }},
		{"PodDisruptionBudget shop/x", func(s *scene) { s.View.Budgets.Put(&live.Budget{Key: key("x"), Selector: onHash("abc")[0]}) }},
		{"Service shop/x", func(s *scene) { s.View.Services.Put(&live.HashUser{Key: key("x"), Local: onHash("abc")}) }},
		{"NetworkPolicy ops/x", func(s *scene) { s.View.NetworkPolicies.Put(&live.HashUser{Key: elsewhere, Global: onHash("abc")}) }},
	} {
		s := sceneWith(c.change)
		if got := fmt.Sprint(Surgeable(s.View, s.pod)); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
