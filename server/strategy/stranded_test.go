package strategy_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// replica adds a pod of a ReplicaSet that has this many replicas.
func replica(name, on string, replicas int, edits ...func(*live.Pod)) fact {
	return func(s *scene) {
		app, _, _ := strings.Cut(name, "-")
		s.View.ReplicaSets.Put(&live.ReplicaSet{Workload: live.Workload{Key: live.Key{Namespace: "shop", Name: app}, Kind: cked.KindReplicaSet, UID: types.UID(app), Replicas: replicas}})
		pod(name, on, edits...)(s)
	}
}

func TestAWorkloadThatNeedsItsNodeBack(t *testing.T) {
	pinned := func(p *live.Pod) { p.NodeSelector = map[string]string{corev1.LabelHostname: "n1"} }
	starting := func(p *live.Pod) { p.Ready = false }
	pendingFor := func(ago time.Duration) func(*live.Pod) {
		return func(p *live.Pod) { p.Ready, p.Unschedulable, p.Since = false, "no room", now.Add(-ago) }
	}
	movedWeb := func(ready int) func(*cked.Entry) {
		return func(e *cked.Entry) {
			ref := cked.WorkloadRef{Kind: cked.KindReplicaSet, ObjectName: cked.ObjectName{Namespace: "shop", Name: "web"}, UID: "web"}
			e.Baselines, e.Attempt.Owners = []cked.Baseline{{WorkloadRef: ref, Ready: ready}}, map[types.UID]cked.Tally{"web": {Found: []types.UID{"web-1", "web-2"}}}
		}
	}
	db := given(commands, replica("db-1", "n1", 2, pinned), replica("db-2", "n1", 2, pinned))
	const waits = "n1 waits on recovery ReplicaSet shop/web; wake in 9m0s"
	check(t, []rule{
		{"goes after the others", append(db, replica("web-1", "n1", 1), entry("n1", secured, reboot)), "drain-node(evict-pods shop/web-1); wake in 9m0s"},
		{"and after they have recovered", append(db, replica("web-9", "n2", 1, starting), entry("n1", secured, reboot, movedWeb(1))), waits},
		{"and then all at once", append(db, replica("web-9", "n2", 1), entry("n1", secured, reboot, movedWeb(1))), "drain-node(evict-pods shop/db-1 and shop/db-2); wake in 9m0s"},
		{"is shown by a replacement that finds no node",
			given(commands, replica("web-2", "n1", 3), replica("web-9", "", 3, pendingFor(40*time.Second)), entry("n1", secured, reboot, movedWeb(2))),
			"drain-node(evict-pods shop/web-2); wake in 9m0s"},
		{"but not by a pod that was Pending long before",
			given(commands, replica("web-2", "n1", 3), replica("web-9", "", 3, pendingFor(time.Hour)), entry("n1", secured, reboot, movedWeb(2))), waits},
	})
}
