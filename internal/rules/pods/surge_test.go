package pods

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cked/cked/internal/model/live"
)

func TestAReadyPodSurgesIfAnyoneAsks(t *testing.T) {
	for i, ask := range []change{
		annotated(live.SurgeAnnotation, "true"), func(s *scene) { s.Entry.Surge = true }, func(s *scene) { s.Settings.Surge = true },
	} {
		for s, want := range map[*scene]bool{sceneWith(ask): true, sceneWith(ask, unready): false, sceneWith(): false, sceneWith(ask, annotated(live.SurgeAnnotation, "false")): false} {
			if s.AsksForSurge(s.pod) != want {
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
	const fine = "<nil>"
	for i, c := range []struct {
		want string
		change
	}{
		{fine, protected},
		{fine, claiming(live.Claim{})},
		{fine, claiming(live.Claim{SingleWriter: true, Ephemeral: true})},
		{"does not belong to a Deployment", ownerless},
		{"allows no extra pod", func(s *scene) { s.View.Deployments.Put(&live.Deployment{Workload: web}) }},
		{"claim data takes one writer", claiming(live.Claim{SingleWriter: true})},
		{"claim unseen takes one writer", func(s *scene) { s.pod.Claims = []string{"unseen"} }},
	} {
		s := sceneWith(c.change)
		if got := fmt.Sprint(Surgeable(s.View, s.pod)); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
