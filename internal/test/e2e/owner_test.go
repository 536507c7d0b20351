package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

// laptop runs the built programs on a state of its own.
type laptop struct {
	w     *world
	flags []string
}

func (w *world) newLaptop() laptop { return newLaptopWith(w, w.kubeconfig) }

func newLaptopWith(w *world, kubeconfig string) laptop {
	return laptop{w, []string{"--config", w.file("config.yml", ""), "--data-dir", string(newDataDir(w)), "--kubeconfig", kubeconfig}}
}

// start starts a command line, whose first word is the program.
func (l laptop) start(line string) (*process, *transcript) {
	program, command, _ := strings.Cut(line, " ")
	return l.w.run(program, l.flags, command)
}

// expect runs a command line to its end, and checks its exit status and what it says.
func (l laptop) expect(status int, line string, words ...string) {
	l.w.t.Helper()
	p, out := l.start(line)
	l.w.awaitExit(p, status)
	l.w.must(contains(out.String(), words...))
}

// serve runs a server on the laptop's state, and returns once it has said all the words.
func (l laptop) serve(flags string, words ...string) *process {
	l.w.t.Helper()
	p, out := l.start("cked --http= --dashboard= " + flags)
	l.w.awaitOutput(out, words...)
	return p
}

// output runs a ckecli command to its end, and returns its standard output.
func (l laptop) output(command string) string {
	cmd := l.w.command("ckecli", append(strings.Fields(command), l.flags...)...)
	cmd.Stdout = nil
	// The caller judges by the output.
	out, _ := cmd.Output()
	return string(out)
}

// await repeats a ckecli command until it prints all the words.
func (l laptop) await(command string, words ...string) {
	l.w.t.Helper()
	l.w.eventually(command, func() error { return contains(l.output(command), words...) })
}

// stuckOn starts a drain of a blocked world, and returns once that can get no further.
func (l laptop) stuckOn(line string) (*process, *transcript) {
	l.w.t.Helper()
	p, out := l.start(line)
	l.w.awaitOutput(out, "n1 draining")
	l.w.awaitLooks("n1", "has all its marks", func(l looks) bool {
		return slices.Contains(l.Taints, "cked/retiring:NoSchedule") && l.Labels[corev1.LabelNodeExcludeBalancers] != ""
	})
	return p, out
}

// owner is the annotation cked/owner.
type owner struct{ State, By, Host, At, Reason string }

func ownerOf(w *world, node string) (o owner) {
	w.t.Helper()
	w.must(json.Unmarshal([]byte(w.node(node).Annotations["cked/owner"]), &o))
	return o
}

func TestANodeThatAnotherRunDrainsIsRefusedUnlessItIsAdopted(t *testing.T) {
	w := newBlockedWorld(t)
	before, first, second := w.looks("n1"), w.newLaptop(), w.newLaptop()
	p, out := first.stuckOn("cked decommission n1 --reason OPS-7")
	draining, o := w.looks("n1"), ownerOf(w, "n1")
	host, err := os.Hostname()
	w.must(err)
	equal(w, "the owner's host and reason", []string{o.Host, o.Reason}, []string{host, "OPS-7"})

	for _, line := range []string{"cked decommission n1", "cked decommission --cancel n1"} {
		second.expect(1, line, o.By+"@"+host, o.At, o.State, "OPS-7", "--adopt")
	}
	equal(w, "n1 after the refusals", w.looks("n1"), draining)

	// The first owner is not looking, so it sees neither the adoption nor the cancel as they happen.
	w.must(p.Process.Signal(syscall.SIGSTOP))
	second.expect(0, "cked decommission --cancel --adopt n1")
	w.must(p.Process.Signal(syscall.SIGCONT))
	w.awaitExit(p, 2)
	w.awaitOutput(out, "n1 cancelled")
	equal(w, "n1", w.looks("n1"), before)
}

func TestAnAdoptedDrainIsFinishedAndItsFirstOwnerEndsItsEntry(t *testing.T) {
	w := newBlockedWorld(t)
	first, _ := w.newLaptop().stuckOn("cked decommission n1")

	second, _ := w.newLaptop().stuckOn("cked decommission --adopt n1")

	w.awaitExit(first, 2)
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	setMaxUnavailable(w, "web", 1)
	w.awaitExit(second, 0)
	equal(w, "n1 is gone", w.node("n1") == nil, true)
}

func TestTwoStatesThatCountFromZeroKeepOffEachOthersMarks(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("spare")
	keeper, other := w.newLaptop(), w.newLaptop()
	p, _ := other.stuckOn("cked decommission n1")
	p.end(syscall.SIGKILL)
	other.expect(0, "cked decommission --cancel n1")
	setMaxUnavailable(w, "web", 1)
	keeper.expect(0, "cked decommission n1 --keep-node")
	kept := w.looks("n1")

	other.expect(0, "cked decommission spare")

	equal(w, "n1", w.looks("n1"), kept)
}

func TestAnEntryWaitsForTheStateThatMarkedItsNodeFirst(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("spare")
	p, _ := w.newLaptop().stuckOn("cked decommission n1")
	p.end(syscall.SIGKILL)
	draining, state := w.looks("n1"), ownerOf(w, "n1").State
	w.serve()

	w.setCluster(listing("n2", "n3", "spare") + "decommission: {unlisted: remove}\n")
	w.add("spare")

	w.awaitBlocker("n1", "other-owner", state, "--adopt")
	w.awaitBlocker("spare", cked.ReasonBudget, "n1", state)
	w.ckecli("decommission", "cancel", "n1")
	awaitStatus(w, "n1", cked.Cancelled)
	equal(w, "n1", w.looks("n1"), draining)
	w.add("n1", "--adopt")
	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n1", cked.Removed)
	w.awaitDone("spare", cked.Removed)
}

func TestAKeptNodeThatIsUncordonedByHandGetsANotice(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	before := w.looks("n1")
	w.serve()
	w.add("n1", "--keep-node")
	w.awaitDone("n1", cked.Drained)

	kubectl(w, "uncordon", "n1")

	awaitPhase(w, "completed", "uncordoned", "ckecli decommission forget n1")
	w.ckecli("decommission", "forget", "n1")
	w.awaitLooks("n1", "is as it was", func(l looks) bool { return cmp.Equal(l, before) })
}

// newGatedWorld returns a cluster whose pod of solo runs on n1, and whose later pods stay Pending until
// they are let through.
func newGatedWorld(t *testing.T) *world {
	w := newWorld(t, "n1")
	w.must(w.Deployment(w.ctx, "solo", 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/test"}}
	}))
	awaitPods(w, "solo", 1)
	openGates(w, "solo")
	w.must(w.WaitReady(w.ctx, "solo", 1))
	w.addNodes("n2")
	return w
}

func openGates(w *world, app string) {
	w.t.Helper()
	for _, pod := range w.pods(app) {
		_, err := w.Client.CoreV1().Pods(w.Namespace).Patch(w.ctx, pod.Name, types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
		w.must(err)
	}
}

func TestAnIdleServerLeavesTheSurgeOfAnotherStateAlone(t *testing.T) {
	w := newGatedWorld(t)
	report := watchReady(w)
	run, _ := w.newLaptop().start("cked decommission n1 --surge")
	awaitPods(w, "solo", 2)

	server := w.newLaptop()
	server.serve("", "leading")
	server.await("status", "stray-marks")
	openGates(w, "solo")

	w.awaitExit(run, 0)
	equal(w, "pods made", report().Created["solo"], 1)
	equal(w, "pods patched", len(w.sent("patch", "pods")), 1)
}

func TestCancellingAnAdoptedNodeGivesItsSurgedPodBack(t *testing.T) {
	w := newGatedWorld(t)
	pod := w.pods("solo")[0].UID
	run, _ := w.newLaptop().start("cked decommission n1 --surge")
	awaitPods(w, "solo", 2)
	run.end(syscall.SIGKILL)

	w.newLaptop().expect(0, "cked decommission --cancel --adopt n1")

	awaitOwned(w, 1)
	equal(w, "the pod", w.pods("solo")[0].UID, pod)
	equal(w, "cordoned", w.looks("n1").Cordoned, false)
}
