package strategy_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
)

func TestTheLifeOfADecommission(t *testing.T) {
	held := func(e *cked.Entry) { e.Hold(cked.ReasonHold, cked.Event{}) }
	removed := func(e *cked.Entry) { e.Status, e.Result, e.Attempt = cked.Removing, cked.Removed, nil }
	check(t, []rule{
		{"with no entry there is nothing to do", nil, ""},
		{"a held node is not touched", given(entry("n1", requested, held)), "n1 waits on hold n1"},
		{"a node that has to wait is marked", given(entry("n1", requested), disabled), "mark-node(mark n1); n1 waits on paused decommission"},
		{"one that may start is marked with its cordon", given(entry("n1", requested)), "n1 is draining"},
		{"a marked one is admitted", given(entry("n1", marked)), "n1 is draining"},
		{"then cordoned", given(entry("n1", admitted)), "cordon-node(cordon n1)"},
		{"then tainted", given(entry("n1", cordoned)), "taint-node(taint n1)"},
		{"then drained", given(entry("n1", secured), pod("web-1", "n1")), "drain-node(evict-pods shop/web-1)"},
		{"then reported as drained", given(entry("n1", secured)), "drain-node(report-progress n1)"},
		{"then left to settle", given(entry("n1", drained), settings("settle: 90s")), "wake in 30s"},
		{"then removed", given(entry("n1", drained)), "remove-node(delete-node n1)"},
		{"and done once the Node is gone", given(entry("n1", drained, removed), deleted("n1")), "n1 is done removed"},
		{"or kept", given(entry("n1", drained, func(e *cked.Entry) { e.KeepNode = true })), "drain-node(confirm-empty n1)"},

		{"a whole request is marked before its first eviction",
			given(entry("n1", secured), pod("web-1", "n1"), entry("n2", requested)),
			"mark-node(mark n2); n2 waits on budget max_concurrent"},
		{"a node that is uncordoned is cordoned again",
			given(entry("n1", tainted), node("n1", func(n *corev1.Node) { n.Spec.Unschedulable = false })), "cordon-node(cordon n1)"},
		{"a pod that appears is drained before the delete", given(entry("n1", drained), pod("web-1", "n1")), "drain-node(report-progress n1)"},
		{"a Node that is being deleted is not deleted again",
			given(entry("n1", drained, is(cked.Removing)), node("n1", func(n *corev1.Node) {
				n.DeletionTimestamp, n.Finalizers = &metav1.Time{Time: earlier}, []string{"example.com/keep"}
			})), "n1 waits on finalizer example.com/keep"},
		{"disable pauses evictions", given(entry("n1", secured), pod("web-1", "n1"), disabled), "n1 waits on paused decommission"},
		{"and removals", given(entry("n1", drained), disabled), "n1 waits on paused decommission"},
		{"but not a cancel", given(entry("n1", drained, is(cked.Cancelling)), disabled), "undo-node(undo n1)"},
		{"which ends once nothing is left to undo", given(entry("n1", requested, is(cked.Cancelling))), "update-entry(confirm-node n1) cancelled"},
	})
}

func TestAnEntryIsBoundToItsMachine(t *testing.T) {
	done := func(e *cked.Entry) { e.Status, e.Result, e.Attempt = cked.Done, cked.Removed, nil }
	check(t, []rule{
		{"someone else has deleted the Node", given(entry("n1", secured), deleted("n1")), "update-entry(confirm-node n1) already-gone"},
		{"another machine has the name", given(entry("n1", drained), registers("n1", "z")), "update-entry(confirm-node n1) replaced"},
		{"the same machine has registered again", given(entry("n1", drained), registers("n1", "a")), "update-entry(confirm-node n1) queued"},
		{"a retired machine is back", given(entry("n1", drained, done), registers("n1", "a")), "cordon-node(keep-out n1); n1 waits on returned n1"},
		{"and has been forgotten", given(entry("n1", drained, done, func(e *cked.Entry) { e.Forgotten = true }), registers("n1", "a")), ""},
		{"another has its name", given(entry("n1", drained, done), registers("n1", "z")), ""},
	})
}

func TestWhereEntriesComeFrom(t *testing.T) {
	const three, four = "nodes: [{hostname: n2}, {hostname: n3}, {hostname: n4}]\n", "nodes: [{hostname: n1}, {hostname: n2}, {hostname: n3}, {hostname: n4}]"
	fromList := func(e *cked.Entry) { e.Source = cked.FromCluster }
	unreadable := func(s *scene) { s.State.Problems = []state.Problem{{Key: "constraints", Halts: true}} }
	check(t, []rule{
		{"a node is dropped from the list", given(file(four), file(three)), "n1 is queued"},
		{"too many are", given(file(four), file("nodes: [{hostname: n3}, {hostname: n4}]")), "n1 is held mass-removal; n2 is held mass-removal"},
		{"at 0, one is too many", given(file(four), file(three+"decommission: {approve_above: 0}")), "n1 is held mass-removal"},
		{"a file with no list manages no membership", given(file(four), file("name: tokyo")), ""},
		{"nothing is believed while a value is unreadable", given(file(four), file(three), unreadable), ""},
		{"a node was never listed", given(file(three)), "n1 is held never-listed"},
		{"and such nodes are removed", given(file(three + "decommission: {unlisted: remove}")), "n1 is queued"},
		{"or ignored", given(file(three + "decommission: {unlisted: ignore}")), ""},
		{"which stops a removal that had begun",
			given(file(three+"decommission: {unlisted: ignore}"), entry("n1", secured, fromList, func(e *cked.Entry) { e.NeverListed, e.Approved = true, false })), "n1 is cancelling"},
		{"a Node with no address yet may be a listed one",
			given(file("decommission: {unlisted: remove}\nnodes: [{address: 192.0.2.1}, {hostname: n2}, {hostname: n3}, {hostname: n4}]")), "n1 is held never-listed"},
		{"sabakan's entries wait while it is disabled",
			given(entry("n1", marked, func(e *cked.Entry) { e.Source, e.Approved = cked.FromSabakan, false })), "n1 waits on paused sabakan"},
		{"a Node is outside node_selector", given(file(three+"node_selector: '!team'"), labelled("n1", "team", "x")), ""},
		{"a doubtful match is held all the same",
			given(file("decommission: {unlisted: remove}\nnodes: [{hostname: n1.example.com}, {hostname: n2}, {hostname: n3}, {hostname: n4}]")), "n1 is held never-listed"},
		{"listing a node again cancels its entry", given(entry("n1", secured, fromList), file(four)), "n1 is cancelling"},
		{"but not a request", given(entry("n1", drained), file(four)), "remove-node(delete-node n1)"},
		{"a cancelled entry is not made again", given(file(three), entry("n1", requested, fromList, is(cked.Cancelled))), ""},
	})
}

func TestTheGates(t *testing.T) {
	busy := given(entry("n1", secured), pod("web-1", "n1"), budget("web", 0))
	const n1Waits = "n1 waits on pdb shop/web"
	with := func(more ...fact) []fact { return append(busy[:len(busy):len(busy)], more...) }
	zone := func(name string) fact { return labelled(name, corev1.LabelTopologyZone, "a") }
	stalledFor := func(d time.Duration) fact {
		return func(s *scene) {
			s.State.Entries[0].Attempt.Stalled = true
			s.State.Progress[s.State.Entries[0].ID()] = state.Progress{Blockers: []cked.Blocker{{Reason: cked.ReasonPDB, Object: "shop/web", Since: now.Add(-d)}}}
		}
	}
	stalled, noSlot := stalledFor(time.Hour), func(e *cked.Entry) { e.Attempt.Slot = false }
	big := func(p *live.Pod) { p.Requests.MilliCPU = 3000 }
	// One big pod fits on each of n1, n2 and n3.
	tight := func(s *scene) {
		for _, name := range []string{"n1", "n2", "n3"} {
			node(name, func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("4") })(s)
		}
	}
	firing := func(s *scene) { s.Alerts.At, s.Alerts.Value = now, []string{"DiskFull"} }
	check(t, []rule{
		{"max_concurrent", with(entry("n2", marked)), n1Waits + "; n2 waits on budget max_concurrent"},
		{"which may be waived", with(entry("n2", marked, allowing(cked.ReasonBudget))), "n2 is draining; " + n1Waits},
		{"and in which a dead node takes no slot", with(entry("n2", marked), down("n2")), "n2 is draining; " + n1Waits},
		{"an older entry keeps its place while it is marked",
			given(entry("n1", requested, func(e *cked.Entry) { e.AdmittedAt = earlier }), entry("n2", marked, func(e *cked.Entry) { e.AdmittedAt = now })), "mark-node(mark n1); n2 waits on budget max_concurrent"},
		{"a stalled drain gives way", with(stalled, entry("n2", marked)), "n1 is queued; n1 waits on pdb shop/web; n2 waits on budget max_concurrent"},
		{"unless it is told to wait", with(stalled, entry("n2", marked), settings("drain: {on_timeout: wait}")), n1Waits + "; n2 waits on budget max_concurrent"},
		{"or its wait has only just begun", with(stalledFor(time.Minute), entry("n2", marked)), n1Waits + "; n2 waits on budget max_concurrent; wake in 4m0s"},
		{"or the other could not start anyway", with(stalled, entry("n2", marked), pod("db-1", "n2", big)), n1Waits + "; n2 waits on budget max_concurrent; n2 waits on capacity shop/db-1"},
		{"on_cancel holds no slot",
			given(settings("hooks: {on_cancel: {command: [x]}}"), entry("n1", secured, is(cked.Cancelling)), node("n1", marks.Undo), entry("n2", marked)),
			"on-cancel-hook(confirm-node n1) on_cancel; n2 is draining"},
		{"of two dead nodes that come back, one has to wait", given(entry("n1", secured, noSlot), entry("n2", secured, noSlot)), "n1 is draining; n2 is queued"},
		{"a healthy control-plane node gives way to the dead one that costs it its quorum",
			given(plane("n1"), plane("n2"), plane("n3"), members("n1", "n2", "n3"), down("n3"), entry("n1", drained), entry("n3", marked)),
			"n1 is queued; n3 waits on control-plane n1; wake in 15s"},
		{"room is kept for a StatefulSet's pod while it terminates",
			given(tight, settings("max_concurrent: 2"), entry("n1", secured), entry("n2", marked), pod("web-1", "n2", big),
				pod("db-1", "n1", big, func(p *live.Pod) { p.Owner.Kind, p.Deadline = "StatefulSet", now })),
			"n1 waits on terminating shop/db-1; n2 waits on capacity shop/web-1"},
		{"max_per_zone", with(zone("n1"), zone("n2"), entry("n2", marked), entry("n3", marked), settings("max_concurrent: 9, max_per_zone: 1")),
			"n3 is draining; " + n1Waits + "; n2 waits on budget max_per_zone"},
		{"max_per_hour", with(entry("n2", marked), settings("max_concurrent: 9, max_per_hour: 1")), n1Waits + "; n2 waits on budget max_per_hour"},
		{"max_unhealthy", given(entry("n1", marked), down("n2", "n3"), settings("max_unhealthy: 1")), "n1 waits on unhealthy-cluster max_unhealthy"},
		{"a window", given(entry("n1", marked), settings("windows: [{schedule: 10 21 * * MON, duration: 1h, time_zone: Asia/Tokyo}]")),
			"n1 waits on window decommission.windows; wake in 10m0s"},
		{"an alert", given(entry("n1", marked), settings("alerts: {url: 'http://prometheus.example'}"), firing), "n1 waits on alert DiskFull; wake in 15s"},
		{"alerts that have not been read", given(entry("n1", marked), settings("alerts: {url: 'http://prometheus.example'}")), "n1 waits on alert prometheus"},
		{"the last node", given(entry("n1", marked), deleted("n2"), deleted("n3"), node("n4", func(n *corev1.Node) { n.Spec.Unschedulable = true })),
			"n1 waits on last-node n1"},
		{"a control-plane node", given(plane("n1"), plane("n2"), entry("n1", marked)), "n1 waits on control-plane etcd"},
		{"the last one, whatever is waived", given(plane("n1"), entry("n1", marked, allowing(cked.ReasonControlPlane))), "n1 waits on control-plane n1"},
		{"a pod that is pinned to its node",
			given(entry("n1", marked), pod("web-1", "n1", func(p *live.Pod) { p.NodeSelector = map[string]string{corev1.LabelHostname: "n1"} })),
			"n1 waits on local-volume shop/web-1"},
		{"a bare pod", given(entry("n1", marked), pod("bare", "n1", func(p *live.Pod) { p.Owner = live.Owner{} })), "n1 waits on bare-pod shop/bare"},
		{"but no budget, which an operator may open on the cordon", given(entry("n1", marked), pod("web-1", "n1"), budget("web", 0)), "n1 is draining"},
	})
}

func TestTheDrain(t *testing.T) {
	draining := entry("n1", secured)
	annotated := func(key, value string) func(*live.Pod) {
		return func(p *live.Pod) { p.Annotations, p.Started = map[string]string{key: value}, earlier }
	}
	terminating := func(p *live.Pod) { p.Deadline = now.Add(time.Hour) }
	off := func(s *scene) { s.State.Entries[0].PoweredOff = cked.NotReadySpellOf(s.View.Node("n1")) }
	check(t, []rule{
		{"a budget's room is used and no more", given(draining, pod("web-1", "n1"), pod("web-2", "n1"), budget("web", 1)),
			"drain-node(evict-pods shop/web-1); n1 waits on pdb shop/web"},
		{"also across nodes", given(draining, entry("n2", secured), pod("web-1", "n1"), pod("web-2", "n2"), budget("web", 1)),
			"drain-node(evict-pods shop/web-1); n2 waits on pdb shop/web"},
		{"a pod that went down with its Node has used room", given(draining, pod("web-1", "n1"), pod("web-2", "n2"), deleted("n2"), budget("web", 1)), "n1 waits on pdb shop/web"},
		{"an unready pod needs none", given(draining, pod("web-1", "n1", func(p *live.Pod) { p.Ready = false }), budget("web", 0)), "drain-node(evict-pods shop/web-1)"},
		{"a later pod waits for an earlier one to be gone",
			given(draining, pod("web-1", "n1", terminating), pod("db-1", "n1", annotated(live.DrainOrderAnnotation, "1"))), "n1 waits on terminating shop/web-1"},
		{"an opt-out is waited out", given(draining, pod("web-1", "n1", annotated(live.DoNotDisruptAnnotation, "3m"))),
			"n1 waits on do-not-disrupt shop/web-1; wake in 2m0s"},
		{"pre_drain comes first", given(draining, pod("web-1", "n1"), settings("hooks: {pre_drain: {command: [ceph-out]}}")), "pre-drain-hook(confirm-node n1) pre_drain"},
		{"a step that panics is a blocker", given(draining, func(s *scene) {
			s.Steps = map[cked.HookPoint][]cked.Step{cked.PreDrain: {{Name: "bug", Next: func(*cked.Entry) (cked.Operator, *cked.Blocker) { panic("oops") }}}}
		}), "n1 waits on hook pre_drain/bug; wake in 2s"},

		{"a dead node is not forced", given(down("n1"), draining, pod("db-1", "n1", terminating)), "n1 waits on node-unreachable n1"},
		{"until it is proved off", given(down("n1"), draining, pod("db-1", "n1", terminating), off), "n1 is removing"},
		{"and only then is it out of service", given(entry("n1", secured, is(cked.Removing)), pod("db-1", "n1"), down("n1"), off), "taint-node(out-of-service n1)"},
		{"Ready again voids the proof",
			given(entry("n1", secured, is(cked.Removing)), down("n1"), off, node("n1", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionTrue })),
			"update-entry(confirm-node n1) draining"},
	})
}
