package strategy_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/capacity"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy"
	"github.com/cked/cked/server/strategy/round"
)

func TestWhatATimelineSaysOfACauseFromOutside(t *testing.T) {
	givenBack := node("n1", func(n *corev1.Node) {
		marks.Adopt(n, cked.EntryID{Queue: cked.Maintenances}, marks.Owner{State: "other"})
		marks.Undo(n)
	})
	exists := func(s *scene) {
		s.Verdicts.At, s.Verdicts.Value = now, inventory.Verdicts{"": {Exists: true}}
	}
	seen := func(s *scene) {
		s.State.Causes = strategy.DecideOps(s.Snapshot, nil, earlier).Causes
	}
	checkMessages(t, timelines, []rule{
		{"adopted", given(func(s *scene) { s.State.ID = "own" }, entry("n1", drained, maintenance("")), givenBack),
			"another state has adopted the node, and has since taken its marks off"},
		{"an instance", given(file("provider: {command: [ask]}"), down("n1"), exists, entry("n1", marked, func(e *cked.Entry) { e.Source, e.Approved = cked.FromProvider, false })),
			"the provider says that its instance exists"},
		{"a trigger", given(file("reboot: {reboot_command: [cycle]}\ntriggers: [{name: r, when: {label: sick}, action: reboot}]"), labelled("n1", "sick", "yes"), seen),
			"trigger r: the Node has the label sick"},
		{"left out", given(commands, entry("n1", marked, reboot), inRollout, func(s *scene) { s.State.Rollouts[0].Skip("n1", cked.Event{At: earlier}) }),
			"rollout kernel goes on without this node"},
	})
}

func TestWhyAnImportedEntryIsHeld(t *testing.T) {
	checkMessages(t, func(s *scene) []string {
		timeline := strategy.CheckImported(s.Snapshot, now).Timeline
		return []string{timeline[len(timeline)-1].Message}
	}, []rule{
		{"another machine", given(entry("n1", drained), node("n1", func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID = "z" })),
			"it was draining in the backup, but its Node is another machine now, so it may have ended since"},
	})
}

// inRollout makes the first entry, on n1, the first wave of a rollout.
func inRollout(s *scene) {
	s.State.Entries[0].Source, s.State.Entries[0].Rollout = cked.FromRollout, &cked.RolloutRef{Name: "kernel"}
	s.State.Rollouts = []*cked.Rollout{{
		Name: "kernel", Status: cked.RolloutRunning, Template: &cked.Entry{Queue: cked.Reboots}, WaveEnds: []int{1, 2},
		Nodes: []cked.RolloutNode{cked.RolloutNodeOf(s.View.Node("n1")), cked.RolloutNodeOf(s.View.Node("n2"))},
	}}
}

func TestWhatASoakWaitsOn(t *testing.T) {
	soaks := func(s *scene) (messages []string) {
		for _, ro := range s.step(0).Rollouts {
			messages = append(messages, ro.SoakWaitsOn)
		}
		return messages
	}
	passed := entry("n1", requested, reboot, ended(cked.Rebooted))
	firing := func(s *scene) { s.Alerts.At, s.Alerts.Value = now, []string{"DiskFull"} }
	checkMessages(t, soaks, []rule{
		{"an alert", given(settings("alerts: {url: 'http://127.0.0.1:9090'}"), firing, passed, inRollout),
			"the alert gate is closed: firing: DiskFull; it waits until no matching alert fires"},
		{"a node", given(commands, passed, inRollout, down("n1")),
			"n1 has stopped working; mend it, or leave it out with `ckecli rollout resume kernel --skip n1`"},
	})
}

func TestWhatANodeRequestSays(t *testing.T) {
	statuses := func(s *scene) (messages []string) {
		for _, write := range s.step(0).RequestWrites {
			messages = append(messages, write.Status.Message)
			for _, b := range write.Status.Blockers {
				messages = append(messages, b.Message)
			}
		}
		return messages
	}
	request := func(node string, index *int64) fact {
		return func(s *scene) {
			object := &apiv1.NodeRequest{ObjectMeta: metav1.ObjectMeta{Name: "r", UID: "r", Finalizers: []string{apiv1.Finalizer}}}
			object.Spec.NodeName, object.Spec.Action, object.Status.EntryIndex = node, "Decommission", index
			s.Requests = []live.NodeRequest{{NodeRequest: object}}
		}
	}
	hookFailed := func(s *scene) {
		e := s.State.Entries[0]
		e.Requests = []cked.RequestRef{{Name: "r", UID: "r"}}
		s.State.Progress[e.ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: cked.ReasonHook, Object: "pre_drain", Message: "its output"}}}
	}
	checkMessages(t, statuses, []rule{
		{"no Node", given(request("n9", nil)),
			"n9: there is no such Node; check the name with `kubectl get nodes`. Delete this request, and make it again once that is mended."},
		{"no entry", given(request("n1", new(int64(0)))),
			"n1: its entry is no longer in cked's state, and a request acts only once. Delete this request, and make a new one if the work is still wanted."},
		{"a hook", given(entry("n1", secured), hookFailed, request("n1", new(int64(0)))),
			"it waits on a hook or command, or for the node to come back after one; `ckecli decommission show n1` on the server has the details"},
	})
}

func TestWhyAnUninstallLeavesACordon(t *testing.T) {
	reasons := func(s *scene) (messages []string) {
		for _, n := range strategy.Uninstall(s.State, s.View, true, now).Nodes {
			messages = append(messages, n.KeepsCordon)
		}
		return messages
	}
	own := func(s *scene) { s.State.ID = "own" }
	checkMessages(t, reasons, []rule{
		{"lent", given(own, entry("n1", drained, maintenance(""), is(cked.InMaintenance))), "it is out for maintenance"},
		{"rebooting", given(own, entry("n1", drained, reboot, ran(cked.OutcomeOK, time.Second))),
			"it is out for maintenance, a reboot or a repair, or its repair has failed"},
	})
}

func TestWhatIsSaidOfTheUnexpected(t *testing.T) {
	checkMessages(t, func(s *scene) []string {
		illegal := round.Transition(&round.Entry{Entry: s.State.Entries[0]}, cked.Draining, nil)
		misfits := capacity.New(live.NewView(), func(string) bool { return false }).Place(s.View.Node("n1"), s.View.PodsOn("n1"))
		return []string{illegal.Blockers[0].Message, misfits[0].Why}
	}, []rule{
		{"a bug", given(entry("n1", requested, is(cked.Cancelled)), pod("web-1", "n1")),
			"decommission entry 0 of n1 is cancelled, and cannot become draining; this is a bug in cked, so report it and cancel the entry"},
		{"no nodes", given(entry("n1", requested, is(cked.Cancelled)), pod("web-1", "n1")), "the cluster has no nodes; add a node"},
	})
}
