package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// served starts the built server on an embedded etcd, and returns it with the flags that reach it.
func (w *world) served() (*process, []string) {
	flags := w.embed()
	p, _ := w.run("cked", flags, "--http= --dashboard=")
	awaitLeader(w)
	return p, flags
}

func TestEveryPlanNamesItsClusterAndNeedsNoTerminal(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4", "n5")
	kubeconfig, err := clientcmd.LoadFromFile(w.Kubeconfig)
	w.must(err)
	context := kubeconfig.CurrentContext
	cluster := kubeconfig.Contexts[context].Cluster
	header := fmt.Sprintf("Cluster %s at %s, context %s.\nPlan for 1 node", cluster, kubeconfig.Clusters[cluster].Server, context)
	_, flags := w.served()
	w.setCluster(listing("n1", "n2", "n3", "n4", "n5"))

	w.runs(0, "ckecli", flags, "plan n1", header)
	w.runs(0, "ckecli", flags, "cluster set "+w.file("c.yml", listing("n1", "n2", "n3", "n4")), header)
	w.runs(0, "ckecli", flags, "decommission add n1 --hold --yes", header)
	w.runs(0, "ckecli", flags, "decommission approve n1", header)
	w.runs(0, "cked", flags, "decommission n2", header)

	var plan struct{ Cluster, Context string }
	w.must(json.Unmarshal([]byte(w.ckecli("plan", "n3", "-o", "json")), &plan))
	equal(w, "the plan in JSON", []string{plan.Cluster, plan.Context}, []string{cluster, context})
	w.must(json.Unmarshal([]byte(w.ckecli("decommission", "add", "n3", "-o", "json")), new([]listed)))
}

func TestARepeatedDecommissionSkipsWhatIsFinished(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	patchNode(w, "n1", `{"metadata":{"labels":{"pool":"old"}}}`)
	_, flags := w.served()
	const add = "decommission add --wait --yes "

	w.runs(0, "ckecli", flags, add+"-l pool=old --batch b")
	w.runs(0, "ckecli", flags, add+"-l pool=old --batch b", "Finished already: n1")
	w.runs(0, "ckecli", flags, add+"n1", "Gone already: n1")
	w.runs(0, "ckecli", flags, add+"n2 --keep-node")
	w.runs(0, "ckecli", flags, add+"n2 --keep-node", "Finished already: n2")
	w.runs(1, "ckecli", flags, add+"-l pool=old --batch other", "no managed node matches")
	w.runs(1, "ckecli", flags, add+"never", "no Node has the name")
	w.runs(0, "ckecli", flags, add+"-l pool=old --ignore-not-found")
	w.runs(0, "ckecli", flags, add+"never n3 --ignore-not-found", "Not found: never")

	// The machine that has taken the name is not the one that the batch was for.
	w.must(w.Replace(w.ctx, testcluster.Machine{Name: "n1"}))
	w.runs(0, "ckecli", flags, add+"n1 --batch b", "Finished already: n1")
	equal(w, "entries", len(w.entries()), 3)
	equal(w, "n1 exists", w.node("n1") != nil, true)
}

func TestARepeatedRebootOrRepairRunsNoCommandAgain(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	_, flags := w.served()
	reboot, repair, healthy := w.script(""), w.script(""), w.script("echo true")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s]}\n", reboot) + repairs(healthy, fmt.Sprintf("{repair_command: [%s], watch_seconds: 60}", repair)))
	w.add("n3", "--wait")
	add := "rq add --batch b --reason kernel " + w.file("nodes.txt", "n1 n3")

	w.runs(0, "ckecli", flags, add, "Queued: n1", "Gone already: n3")
	reboot.awaitCalls(w.address("n1"))
	w.runs(0, "ckecli", flags, add, "Queued already: n1")
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots)
	w.runs(0, "ckecli", flags, add, "Finished already: n1")
	w.runs(0, "ckecli", flags, "rq add --ignore-not-found "+w.file("nodes.txt", "never"), "Not found: never")
	equal(w, "the reboot queue", w.ckecli("rq", "list"), "[]\n")

	add = "repair-queue add --batch b --reason dimm reset bmc "
	w.runs(0, "ckecli", flags, add+"n2")
	awaitItems(w, cked.Repairs, "succeeded")
	w.runs(0, "ckecli", flags, add+"n2", "Finished already: n2")
	w.ckecli("repair-queue", "delete-finished")
	awaitItems(w, cked.Repairs)
	w.runs(0, "ckecli", flags, add+w.address("n2"), "Finished already: n2")
	w.runs(0, "ckecli", flags, add+"n3", "Gone already: n3")
	w.runs(0, "ckecli", flags, add+"never --ignore-not-found", "Not found: never")
	equal(w, "the repair queue", w.ckecli("repair-queue", "list"), "[]\n")
}

func TestFailFastEndsAWaitThatNeedsAction(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.must(w.Pod(w.ctx, "bare", "n1"))
	server, flags := w.served()

	w.runs(3, "ckecli", flags, "decommission add n1 --wait --fail-fast", "n1 needs action", "--allow bare-pod")
	w.runs(3, "ckecli", flags, "decommission wait --fail-fast", "n1 needs action")

	// The blocker that is stored is not held against a run that waives it.
	server.end(syscall.SIGTERM)
	kubectl(w, "-n", "kube-system", "delete", "lease", "cked")
	w.runs(0, "cked", flags, "decommission n1 --fail-fast --allow bare-pod")
}

func TestAWaitSaysThatItsServerHasDied(t *testing.T) {
	for name, serve := range map[string]func(*world) (*process, []string){
		"embedded": (*world).served,
		"outside": func(w *world) (*process, []string) {
			p := spawn(w)
			awaitLeader(w)
			return p, []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newBlockedWorld(t)
			server, flags := serve(w)
			wait, out := w.run("ckecli", flags, "decommission add n1 --wait")
			w.awaitOutput(out, "n1 draining")

			server.end(syscall.SIGKILL)

			w.awaitOutput(out, "Nothing is moving")
			w.run("cked", flags, "--http= --dashboard=")
			w.awaitOutput(out, "A server leads again")
			setMaxUnavailable(w, "web", 1)
			w.awaitExit(wait, 0)
		})
	}
}

func TestAPipelineThatIsKilledIsFinishedFromAFreshDirectory(t *testing.T) {
	// An undisturbed run makes more than 16 writes. Each subtest takes a quarter of those.
	for quarter := range 4 {
		t.Run(fmt.Sprint("quarter ", quarter), func(t *testing.T) { killPipeline(t, 1+4*quarter+rand.IntN(4)) })
	}
}

func killPipeline(t *testing.T, atWrite int) {
	t.Logf("the kill comes with write %d", atWrite)
	w := newWorld(t, "n1", "n2")
	w.protectedApp("web", 4, "1")
	w.app("solo", 1)
	w.addNodes("n3", "n4")
	before, report := w.looks("n3"), watchReady(w)
	hook := w.script(`[ "$1" != post_remove ] || touch "$0.$CKED_NODE_NAME"`)
	settings := w.file("cluster.yml", hooks(hook, "settle: 0s", cked.PreDrain, cked.PostRemove))
	const command = "decommission n1 n2 --surge --adopt --ignore-not-found"
	var writes atomic.Int64
	var victim atomic.Pointer[process]
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		changes := r.Method != http.MethodGet && (strings.Contains(r.URL.Path, "/nodes/") || strings.Contains(r.URL.Path, "/pods/"))
		if changes && writes.Add(1) == int64(atWrite) {
			// The request races with the kill, and may or may not take effect.
			go victim.Load().end(syscall.SIGKILL)
		}
		return false
	})
	fresh := func() []string {
		flags := append(w.embed(), "--kubeconfig", w.kubeconfig)
		// The role takes a moment to come into force.
		w.eventually("the settings are stored", func() error { return w.try("cluster", "set", settings, "--kubeconfig", w.kubeconfig).err() })
		return flags
	}
	first := fresh()
	killed, _ := w.run("cked", first, command)
	victim.Store(killed)
	w.awaitExit(killed, -1)
	// Only the old directory knows of a Node that was deleted before its post_remove had run.
	owed := slices.DeleteFunc([]string{"n1", "n2"}, func(node string) bool { return w.node(node) != nil || hook.exists("."+node) })

	w.runs(0, "cked", fresh(), command)

	w.runs(0, "cked", fresh(), command, "Not found: n1, n2")
	if len(owed) > 0 {
		w.runs(0, "cked", first, "decommission "+strings.Join(owed, " "))
	}
	for _, node := range []string{"n1", "n2"} {
		equal(w, node+" is gone, and its post_remove has run", w.node(node) == nil && hook.exists("."+node), true)
	}
	awaitOwned(w, 1)
	w.must(w.WaitReady(w.ctx, "web", 4))
	equal(w, "n3", w.looks("n3"), before)
	equal(w, "fewest Ready", report().Fewest, map[string]int{"solo": 1, "web": 4})
}
