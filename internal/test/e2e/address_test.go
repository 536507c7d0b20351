package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// report has a Node's status say something else, as its kubelet would.
func (w *world) report(node, status string) error {
	_, err := w.Client.CoreV1().Nodes().Patch(w.ctx, node, types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	return err
}

func addresses(address string) string {
	return fmt.Sprintf(`{"addresses":[{"type":"InternalIP","address":%q}]}`, address)
}

// noteAddress is the body of a hook that notes the address that it was given.
const noteAddress = `echo "$1 $CKED_NODE_ADDRESS" >>"$0.got"`

func TestAHookGetsTheAddressThatItsNodeHasNow(t *testing.T) {
	w := newBlockedWorld(t)
	hook, old := w.script(noteAddress), w.address("n1")
	w.setCluster(hooks(hook, "", cked.PostRemove))
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)

	w.must(w.report("n1", addresses("127.99.0.1")))
	w.must(w.report("n2", addresses(old)))
	setMaxUnavailable(w, "web", 2)

	w.awaitDone("n1", cked.Removed)
	equal(w, "the hook got", hook.read(".got"), "post_remove 127.99.0.1\n")
}

func TestNoHookRunsWhileAnotherMachineHasTheAddress(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	hook := w.script(noteAddress)
	w.setCluster(hooks(hook, "", cked.Fence, cked.PostRemove))
	powerOff(w, "n1")
	w.must(w.report("n2", addresses(w.address("n1"))))
	w.serve()

	w.add("n1")

	w.await("n1", "has met its hook", func(e listed) bool { return e.Status.Finished() || strings.Contains(fmt.Sprint(e.Blockers), "n2") })
	if got := hook.read(".got"); got != "" {
		t.Fatalf("the hook got %q, which is n2's address", got)
	}
	equal(w, "needs action", w.awaitBlocker("n1", "address", "n2", "--allow address").NeedsAction, true)
	w.ckecli("decommission", "approve", "n1", "--allow", "address")
	w.awaitDone("n1", cked.Removed)
	equal(w, "the hook got", hook.read(".got"), "fence \npost_remove \n")
}

func TestAnAddressThatMovesBehindTheCacheIsSeenBeforeTheHook(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	hook, address := w.script(noteAddress), w.address("n1")
	w.setCluster(hooks(hook, "", cked.Fence))
	powerOff(w, "n1")
	// The first read of n1 comes once the hook has been decided on.
	var once sync.Once
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/nodes/n1") && strings.Contains(w.try("history").stdout, "fence-hook") {
			once.Do(func() { w.check(w.report("n2", addresses(address))) })
		}
		return false
	})
	w.serve()

	w.add("n1")

	w.await("n1", "has met its hook", func(e listed) bool { return e.Status.Finished() || strings.Contains(fmt.Sprint(e.Blockers), "n2") })
	equal(w, "the hook got", hook.read(".got"), "")
}

func TestARebootCommandGetsNothingButAnAddress(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4", "n5")
	command := rebootsBy(w, "  max_concurrent_reboots: 9\ndecommission: {max_concurrent: 100%}")
	for node, address := range map[string]string{"n1": "--all", "n2": "", "n3": "127.99.0.1 127.99.0.2"} {
		w.must(w.report(node, addresses(address)))
	}
	w.serve()

	w.reboot("n1", "n2", "n3", "n4")

	awaitQueue(w, cked.Reboots, "has come to rest", func(items []item) bool {
		return len(items) == 4 && items[3].Status == "rebooting" && !slices.ContainsFunc(items, func(i item) bool { return len(i.Blockers) == 0 })
	})
	awaitDecision(w)
	equal(w, "reboots", command.calls(), []string{w.address("n4")})
	if !t.Failed() {
		awaitItems(w, cked.Reboots, "queued|address|--all", "queued|address", "queued|address|127.99.0.2", "rebooting")
	}
}

func TestANetbootedMachineIsTheSameUnderANewMachineID(t *testing.T) {
	w := newBlockedWorld(t)
	w.serve()
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonPDB)
	n1 := cked.MachineOf(w.node("n1"))
	netbooted := testcluster.Machine{Name: "n1", SystemUUID: n1.SystemUUID, ProviderID: n1.ProviderID}

	w.must(w.ReplaceInPlace(w.ctx, netbooted))
	setMaxUnavailable(w, "web", 2)

	w.awaitDone("n1", cked.Removed)
	w.must(w.Replace(w.ctx, netbooted))
	w.awaitLooks("n1", "is kept out", func(l looks) bool { return l.Cordoned })
}
