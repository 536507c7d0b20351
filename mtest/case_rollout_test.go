//go:build mtest

package mtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/mtest/lab"
)

// procedureRolled takes every worker through the procedure "upgrade" of the world's cluster.yml.
func procedureRolled(w *world) {
	const name, version = "fleet", "6.12"
	upgrades := serveUpgrades(w)
	args := []string{"rollout", "start", name, "--procedure=upgrade", "--param=version=" + version, "--waves=1,50%,100%", "--soak=1s", "--yes", "--wait"}
	var want []string
	for _, h := range w.workers {
		args, want = append(args, h.Name), append(want, h.Name+" to "+version)
	}
	defer func() {
		// The next case needs the workers. Either command fails if it has nothing to undo.
		if w.t.Failed() {
			_, _ = w.try("rollout", "abort", name)
			_, _ = w.try("maintenance", "cancel", "--all")
		}
	}()

	w.ckecli(args...)

	var rollout struct {
		Status cked.RolloutStatus `json:"status"`
	}
	w.must(json.Unmarshal(w.ckecli("rollout", "status", name, "-o", "json"), &rollout))
	// The last wave's workers may go in any order.
	if got := upgrades(); rollout.Status != cked.RolloutDone || !slices.Equal(slices.Sorted(slices.Values(got)), want) || got[0] != want[0] {
		w.t.Errorf("the rollout is %s after the upgrades %q; want it done after %q", rollout.Status, got, want)
	}
	w.awaitWorkers()
}

func rebootingProcedureRolled(w *world) {
	before := map[*lab.Host]*corev1.Node{}
	for _, h := range w.workers {
		before[h] = w.node(h)
	}

	procedureRolled(w)

	for h, old := range before {
		if node := w.node(h); node.UID != old.UID || node.Status.NodeInfo.BootID == old.Status.NodeInfo.BootID {
			w.t.Errorf("%s has a new Node, or is back in service without a new boot", h.Name)
		}
	}
}

// serveUpgrades answers the procedure's command, which fails unless its worker is drained. It
// returns a function that lists the upgrades so far, in order.
func serveUpgrades(w *world) (upgrades func() []string) {
	var mu sync.Mutex
	var done []string
	w.router.HandleFunc("GET /upgrade/{node}/{version}", func(out http.ResponseWriter, r *http.Request) {
		upgrade := r.PathValue("node") + " to " + r.PathValue("version")
		if err := checkDrained(w, r.PathValue("node")); err != nil {
			upgrade += fmt.Sprintf(", refused: %v", err)
			http.Error(out, upgrade, http.StatusConflict)
		}
		mu.Lock()
		defer mu.Unlock()
		done = append(done, upgrade)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(done)
	}
}

// checkDrained returns an error unless a Node is cordoned and has no pod, not even one that is terminating.
func checkDrained(w *world, name string) error {
	node, err := w.kube.CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := w.kube.CoreV1().Pods(namespace).List(w.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	return expect(node.Spec.Unschedulable && len(pods.Items) == 0, "it has %d pods, and its spec is %+v", len(pods.Items), node.Spec)
}
