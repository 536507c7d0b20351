package strategy_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

// attempt is an entry of n1 that is about to take its machine down or away.
type attempt struct {
	name string
	// entry makes the entry, and act is the operator that must then start.
	entry fact
	act   string
}

func failedOnce(status cked.Status) func(*cked.Entry) {
	return func(e *cked.Entry) {
		ran(cked.OutcomeFailed, time.Second)(e)
		e.Status = status
	}
}

func asControlPlane(e *cked.Entry) { e.Machine.ControlPlane = true }

// attempts holds the first try and the retry of every workflow.
var attempts = map[cked.Queue][]attempt{
	cked.Decommissions: {
		{"first try", entry("n1", drained, asControlPlane), "remove-etcd-member"},
		// A delete that was refused goes back to draining, and an attempt that was requeued starts afresh.
		{"retry", entry("n1", drained, asControlPlane, func(e *cked.Entry) { e.Requeues = 1 }), "remove-etcd-member"},
	},
	cked.Reboots: {
		{"first try", entry("n1", drained, asControlPlane, reboot), "reboot-node"},
		{"retry", entry("n1", drained, asControlPlane, reboot, failedOnce(cked.Rebooting)), "reboot-node"},
	},
	cked.Repairs: {
		{"first try", entry("n1", drained, asControlPlane, repair), "repair-machine"},
		{"retry", entry("n1", drained, asControlPlane, repair, failedOnce(cked.Repairing)), "repair-machine"},
	},
	cked.Maintenances: {
		{"lending", entry("n1", drained, asControlPlane, maintenance("")), "confirm-empty"},
		{"first try", entry("n1", drained, asControlPlane, maintenance("kernel")), "run-procedure"},
		{"retry", entry("n1", drained, asControlPlane, maintenance("kernel"), failedOnce(cked.InMaintenance), func(e *cked.Entry) { e.Maintenance.Retry = true }), "run-procedure"},
	},
}

func maintenance(procedure string) func(*cked.Entry) {
	return func(e *cked.Entry) {
		e.Queue, e.Maintenance = cked.Maintenances, &cked.MaintenanceOrder{Procedure: procedure}
	}
}

func onlyEntry(edit func(*cked.Entry)) fact { return func(s *scene) { edit(s.State.Entries[0]) } }

func TestEveryWorkflowAsksEveryGuardOnEveryTry(t *testing.T) {
	retrying := file(`
procedures: {kernel: {command: [upgrade]}}
reboot: {reboot_command: [cycle], command_retries: 1}
repair: {repair_procedures: [{machine_types: [bmc], repair_operations: [
  {operation: unreachable, health_check_command: [check], repair_steps: [{repair_command: [reset], need_drain: true, command_retries: 1}]}]}]}`)
	healthy := func(s *scene) {
		members("n1", "n2", "n3")(s)
		s.Members.Value[2].Healthy = true
	}
	// Each guard has what must trip it, and what the decision must then say.
	guards := map[string]struct {
		trip fact
		want string
	}{
		"pause of all":    {func(s *scene) { s.State.Pause = &state.Pause{} }, "waits on paused|is queued"},
		"pause":           {func(s *scene) { s.State.Paused[s.State.Entries[0].Queue] = true }, "waits on paused|is queued"},
		"unreadable etcd": {func(s *scene) { s.State.Problems = []state.Problem{{Key: "cluster", Halts: true}} }, "waits on paused"},
		"own state":       {func(s *scene) { s.StateNode, s.StateHost.InPod = "n1", true }, "waits on own-state"},
		"opt-out":         {node("n1", func(n *corev1.Node) { n.Annotations[live.DoNotDisruptAnnotation] = "true" }), "is queued|waits on node-opt-out"},
		"cordon":          {node("n1", func(n *corev1.Node) { n.Spec.Unschedulable = false }), "^n1 is "},
		"taint":           {node("n1", func(n *corev1.Node) { n.Spec.Taints = n.Spec.Taints[:1] }), "taint-node"},
		"pods":            {pod("web-1", "n1"), "drain-node"},
		"data": {func(s *scene) {
			pod("db-1", "n1", func(p *live.Pod) { p.Mounts = []live.Mount{{Volume: "data", Source: live.EmptyDir}} })(s)
			node("n1", func(n *corev1.Node) { marks.SetDrained(n, false, now) })(s)
		}, "waits on empty-dir"},
		"volumes":         {func(s *scene) { s.View.Attachments.Put(&live.Attachment{Name: "a", Node: "n1", Volume: "pv"}) }, "waits on volume"},
		"settle":          {onlyEntry(func(e *cked.Entry) { e.Attempt.CordonedAt = now }), "^wake in 1s$"},
		"peers":           {down("n2", "n3"), "waits on control-plane"},
		"quorum":          {members("n1", "n2", "n3"), "waits on quorum"},
		"another tool":    {node("n2", func(n *corev1.Node) { n.Annotations["weave.works/kured-reboot-in-progress"] = "now" }), "waits on control-plane n2"},
		"a cordoned peer": {node("n2", func(n *corev1.Node) { n.Spec.Unschedulable = true }), "waits on control-plane n2"},
	}
	for _, queue := range cked.Queues() {
		if len(attempts[queue]) < 2 {
			t.Errorf("the %s queue has no first try and retry here", queue)
		}
		for _, a := range attempts[queue] {
			setUp := given(retrying, plane("n1"), plane("n2"), plane("n3"), healthy, a.entry)
			if got := newScene(t, setUp...).decide(); !strings.Contains(got, a.act) {
				t.Errorf("%s, %s: with no guard tripped, got %q and want %s", queue, a.name, got, a.act)
			}
			for name, guard := range guards {
				got := newScene(t, append(setUp, guard.trip)...).decide()
				if strings.Contains(got, a.act) || !regexp.MustCompile(guard.want).MatchString(got) {
					t.Errorf("%s, %s, %s: got %q, want %s and no %s", queue, a.name, name, got, guard.want, a.act)
				}
			}
		}
	}
}
