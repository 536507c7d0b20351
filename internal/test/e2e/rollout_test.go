package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// rolledOut is `rollout status -o json`.
type rolledOut struct {
	Status                            cked.RolloutStatus
	Wave, Done, Failed, Skipped, Left int
	WaitsOn                           string `json:"waits_on"`
}

func rolloutStatus(w *world, name string) (r rolledOut) {
	w.t.Helper()
	w.must(json.Unmarshal([]byte(w.ckecli("rollout", "status", name, "-o", "json")), &r))
	return r
}

// awaitRollout waits until `rollout status` has all the words.
func awaitRollout(w *world, name string, words ...string) {
	w.t.Helper()
	w.eventually("the rollout "+name, func() error {
		return contains(strings.Join(strings.Fields(w.ckecli("rollout", "status", name)), " "), words...)
	})
}

// nodeScript is a script whose calls are the names of the nodes that it ran for.
func nodeScript(w *world, body string) script {
	return script{w, w.file("script", "#!/bin/sh\necho \"$CKED_NODE_NAME\" >>\"$0.calls\"\n"+body+"\n")}
}

func allLooks(w *world, nodes ...string) map[string]looks {
	all := map[string]looks{}
	for _, node := range nodes {
		all[node] = w.looks(node)
	}
	return all
}

// awaitUntouched waits until nodes look as they did before.
func awaitUntouched(w *world, before map[string]looks, nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		w.awaitLooks(node, "is as it was", func(l looks) bool { return fmt.Sprint(l) == fmt.Sprint(before[node]) })
	}
}

func TestThirtyNodesRollZoneByZoneWithinEveryBudgetAndPace(t *testing.T) {
	w := newWorld(t)
	var machines []testcluster.Machine
	var names []string
	zoneOf := map[string]string{}
	for i := range 30 {
		name, zone := fmt.Sprintf("n%02d", i), string("cab"[i%3])
		machines = append(machines, testcluster.Machine{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}})
		names, zoneOf[name] = append(names, name), zone
	}
	w.must(w.AddNodes(w.ctx, machines...))
	w.protectedApp("web", 12, "2")
	w.app("api", 4)
	upgrade := nodeScript(w, `[ "$CKED_PARAM_VERSION" = 6.12 ]`)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s]}}\ndecommission: {max_concurrent: 5, max_per_zone: 5, settle: 0s}", upgrade))
	w.serve()
	before, ready := allLooks(w, names...), watchReady(w)

	w.expect(0, "rollout start k --all --procedure kernel --param version=6.12 --by-zone --soak 0s --wait --timeout 3m",
		"running in wave 2 of 5", "Rollout k is done: 30 done, 0 failed, 0 left")

	var zones []string
	for _, node := range upgrade.calls() {
		zones = append(zones, zoneOf[node])
	}
	equal(w, "the nodes that the procedure ran on", slices.Sorted(slices.Values(upgrade.calls())), names)
	equal(w, "the order of the zones", slices.Compact(zones), []string{"a", "b", "c"})
	if fewest := ready().Fewest; fewest["web"] < 10 || fewest["api"] < 3 {
		t.Errorf("the fewest Ready pods were %v, want 10 of web and 3 of api", fewest)
	}
	if most, _ := mostCordoned(w); most < 2 || most > 5 {
		t.Errorf("%d nodes were cordoned at once, want 2 to 5", most)
	}
	awaitUntouched(w, before, names...)
}

func TestADecommissionRolloutMovesEachPodOnce(t *testing.T) {
	old := numbered("old", 4)
	w := newWorld(t, old...)
	w.protectedApp("web", 8, "2")
	w.addNodes("new1")
	w.setCluster(noSettle)
	w.serve()
	ready, staying := watchReady(w), "kubernetes.io/hostname!=new1"

	// It is more than approve_above lets go unconfirmed.
	w.expect(0, "rollout start old -l "+staying+" --decommission --waves 1,2 --soak 0s", "Held until `ckecli rollout resume old`")
	awaitDecision(w)
	equal(w, "patches of the canary", patches(w, "old1"), 0)
	w.ckecli("rollout", "resume", "old")
	w.expect(0, "rollout wait old --timeout 90s", "4 done, 0 failed")

	equal(w, "evictions", len(w.evicted()), 8)
	equal(w, "pods created", ready().Created["web"], 8)
	for _, node := range old {
		equal(w, node+" is gone", w.node(node) == nil, true)
	}
}

func TestPausingAndAbortingADecommissionRolloutUnmarksWhatHasNotStarted(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3", "n4")
	w.setCluster(noSettle)
	w.serve()
	before := allLooks(w, "n2", "n3")
	awaitMarks := func() {
		for node := range before {
			w.awaitLooks(node, "is marked", func(l looks) bool { return len(l.Taints) > 0 })
		}
	}
	w.ckecli("rollout", "start", "old", "n1", "n2", "n3", "--decommission", "--soak", "1h")
	awaitRollout(w, "old", "1 done", "the soak of wave 1, until")
	awaitMarks()
	w.ckecli("decommission", "approve", "n2", "--allow", "bare-pod")

	w.expect(0, "rollout pause old", "is paused")
	awaitUntouched(w, before, "n2", "n3")
	w.ckecli("rollout", "resume", "old")
	awaitMarks()
	w.await("n2", "keeps its waiver", func(e listed) bool { return e.Status == cked.Queued && e.Allows(cked.ReasonBarePod) })

	// A node that a person has cancelled stays out of it, even once that entry is forgotten.
	w.ckecli("decommission", "cancel", "n3")
	awaitRollout(w, "old", "skipped n3: its entry was cancelled")
	w.ckecli("decommission", "forget", "n3")
	awaitDecision(w)
	awaitRollout(w, "old", "1 done, 0 failed, 1 skipped, 1 left")

	w.ckecli("rollout", "abort", "old")
	w.expect(2, "rollout wait old --timeout 90s", "is aborted")
	equal(w, "the nodes", allLooks(w, "n2", "n3"), before)
}

func TestUninstallAbortsOpenRollouts(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.setCluster(noSettle)
	w.serve()
	before := allLooks(w, "n2")
	w.ckecli("rollout", "start", "old", "n1", "n2", "--decommission", "--soak", "1h")
	awaitRollout(w, "old", "the soak of wave 1")

	w.expect(0, "uninstall --yes", "Rollouts to abort")

	equal(w, "the status", rolloutStatus(w, "old").Status, cked.RolloutAborted)
	equal(w, "the node that was left", allLooks(w, "n2"), before)
}

func TestARebootRolloutMarksOnlyItsWaveAndSaysWhatItsCanaryRuns(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	daemonSet(w, "agent", 3)
	command := rebootsBy(w, noSettle)
	w.serve()
	before := allLooks(w, "n1", "n2", "n3")

	w.ckecli("rollout", "start", "boot", "--all", "--reboot", "--soak", "1h")

	command.awaitCalls(w.address("n1"))
	w.must(w.Reboot(w.ctx, "n1"))
	awaitRollout(w, "boot", "1 done, 0 failed, 2 left", "the soak of wave 1", "n1 runs no workload pod")
	equal(w, "patches of the next wave", patches(w, "n2")+patches(w, "n3"), 0)
	w.app("web", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	})
	w.addNodes("n4")
	awaitRollout(w, "boot", "n1 runs 1 workload pod", "not part of the rollout: n4")
	w.expect(0, "status -o table", "Rollouts:", "boot", "1 done, 0 failed, 2 left")
	w.expect(2, "rollout wait boot --timeout 1ms", "running in wave 1 of 2")
	w.ckecli("rollout", "abort", "boot")

	w.ckecli("rollout", "start", "rest", "n3", "n2", "--reboot", "--soak", "0s")
	command.awaitCalls(w.address("n1"), w.address("n3"))
	w.must(w.Reboot(w.ctx, "n3"))
	command.awaitCalls(w.address("n1"), w.address("n3"), w.address("n2"))
	w.must(w.Reboot(w.ctx, "n2"))
	w.expect(0, "rollout wait rest --timeout 90s", "2 done")
	w.expect(0, "rollout list", "aborted", "done")
	awaitUntouched(w, before, "n1", "n2", "n3")
}

func TestARolloutAsksOnATerminalAndShowsItsWaves(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	database(w, "db", "n2")
	w.setCluster(noSettle)
	w.serve()

	p, keyboard, screen := onTerminal(w, "rollout start old n1 n2 --decommission --soak 1h --wait")

	w.awaitOutput(screen, "Waves:", "emptyDir data", "Retire 2 nodes in 2 waves, and lose the data listed above? [y/N]")
	w.expect(1, "rollout status old", "there is no rollout")
	_, err := fmt.Fprintln(keyboard, "y")
	w.must(err)
	w.awaitOutput(screen, "wave 1  ████████████  1/1", "the soak of wave 1")
	w.await("n2", "has the consent", func(e listed) bool { return len(e.MayLose) == 1 })
	w.ckecli("rollout", "abort", "old")
	w.awaitExit(p, 2)
}

func TestBadRolloutsAreRefusedAndNothingIsStored(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	w.setCluster("procedures: {kernel: {command: [/bin/true]}}")
	w.expect(1, "rollout start k --all --procedure kernel", "no cked server leads")
	w.serve()
	w.expect(0, "rollout start taken --all --procedure kernel --hold", "Held until")

	for command, want := range map[string]string{
		"start k --all --procedure kernal":                          "there are: kernel",
		"start k --all --procedure kernel --waves 2,1":              "do not grow from 2 to 1",
		"start k --all --procedure kernel --waves 3,10%":            "for 3 nodes is from 3 to 1",
		"start k -l pool=none --procedure kernel":                   "no managed node matches",
		"start k n9 --procedure kernel":                             "no Node has the name",
		"start taken --all --procedure kernel":                      "in use by a rollout that is paused",
		"start a/b --all --procedure kernel":                        "cannot name a rollout",
		"start --all --procedure kernel":                            "give the rollout a name",
		"start n1 --procedure kernel":                               "after the rollout's name",
		"start k --all":                                             "one of --procedure",
		"start k --all --reboot --decommission":                     "one of --procedure",
		"start k --all --reboot":                                    "reboot_command",
		"start k --all --decommission --param a=b":                  "--param is for --procedure",
		"start k --all --procedure kernel --param version":          "=",
		"start k --all --procedure kernel --soak -1s":               "negative",
		"start k --all --procedure kernel --by-zone":                "none of the nodes has the label",
		"start k --all --procedure kernel --control-plane sideways": "first or last",
		"resume taken --skip n9":                                    "not among the nodes",
		"pause takn":                                                "did you mean taken?",
	} {
		w.expect(1, "rollout "+command, want)
	}
	w.expect(0, "rollout start k --all --procedure kernel --dry-run", "n2, n3", "nothing was changed")

	equal(w, "rollouts", strings.Count(w.ckecli("rollout", "list", "-o", "json"), `"name"`), 1)
	equal(w, "the one that is held", rolloutStatus(w, "taken").Status, cked.RolloutPaused)
	w.never("patch", "nodes")
}
