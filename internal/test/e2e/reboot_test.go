package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

// item is what the tests read of `reboot-queue list` and `repair-queue list`.
type item struct {
	Status   string
	Step     int
	Backoffs int `json:"drain_backoff_count"`
	Blockers []cked.Blocker
}

// awaitQueue waits for a queue's items to pass a check.
func awaitQueue(w *world, queue cked.Queue, what string, check func([]item) bool) {
	w.t.Helper()
	w.eventually(fmt.Sprint("the ", queue, " queue ", what), func() error {
		var items []item
		w.must(json.Unmarshal([]byte(w.ckecli(string(queue)+"-queue", "list")), &items))
		if !check(items) {
			return fmt.Errorf("it has %+v", items)
		}
		return nil
	})
}

// awaitItems waits for a queue to have just so many items, each of whose status and blockers hold the words given for it.
func awaitItems(w *world, queue cked.Queue, want ...string) {
	w.t.Helper()
	awaitQueue(w, queue, fmt.Sprintf("is %q", want), func(items []item) bool {
		return slices.EqualFunc(items, want, func(i item, words string) bool { return contains(fmt.Sprint(i), strings.Split(words, "|")...) == nil })
	})
}

func (w *world) reboot(nodes ...string) {
	w.t.Helper()
	w.ckecli("rq", "add", w.file("nodes.txt", strings.Join(nodes, " ")))
}

func (w *world) address(node string) string { return w.node(node).Status.Addresses[0].Address }

// rebootsBy stores settings whose reboot command does nothing, and returns it.
func rebootsBy(w *world, more string) script {
	command := w.script("")
	w.setCluster(fmt.Sprintf("reboot:\n  reboot_command: [%s]\n%s", command, more))
	return command
}

func TestARebootIsFinishedByANewBootAndNotByItsCommand(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	before, report := w.looks("n1"), watchReady(w)
	w.expect(1, "rq add "+w.file("n.txt", "n1"), "reboot.reboot_command")
	check := w.script(`[ -e "$0.open" ] && echo true || echo false`)
	command := rebootsBy(w, fmt.Sprintf("  boot_check_command: [%s]", check))
	w.expect(1, "rq add "+w.file("n.txt", "n11"), "n11", "n1")
	w.serve()

	w.reboot(w.address("n1"))

	awaitItems(w, cked.Reboots, "rebooting|exited 0|no new bootID")
	equal(w, "evicted", w.evicted(), []string{"web", "web"})
	w.must(w.Reboot(w.ctx, "n1")) // too fast to show NotReady
	awaitItems(w, cked.Reboots, "rebooting|boot_check_command")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	check.open()
	awaitItems(w, cked.Reboots)
	equal(w, "n1", w.looks("n1"), before)
	equal(w, "fewest Ready", report().Fewest["web"], 1)
	equal(w, "reboots", command.calls(), []string{w.address("n1")})
	address, at, _ := strings.Cut(check.calls()[0], " ")
	if _, err := strconv.Atoi(at); err != nil || address != w.address("n1") {
		t.Errorf("the check got %q, want the address and a Unix time", check.calls()[0])
	}
}

func TestANodeThatRebootedUnderACrashedLeaderIsNotRebootedAgainAndKeepsAnEarlierCordon(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	patchNode(w, "n1", earlierMarks)
	before := w.looks("n1")
	command := w.script(`while kill -0 $PPID; do sleep 0.1; done`)
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s], command_retries: 3}", command))
	leader := spawn(w, "--session-ttl", "3s")
	w.reboot("n1")
	command.awaitCalls(w.address("n1"))

	leader.end(syscall.SIGKILL)
	w.must(w.Reboot(w.ctx, "n1"))
	w.serve()

	awaitItems(w, cked.Reboots)
	equal(w, "reboots", len(command.calls()), 1)
	equal(w, "n1", w.looks("n1"), before)
}

func TestARebootThatCannotDrainOrVanishesLetsTheOthersGo(t *testing.T) {
	w := newBlockedWorld(t)
	w.addNodes("n4")
	command := rebootsBy(w, "  eviction_timeout_seconds: 4")
	w.serve()

	w.reboot("n1", "n2", "n3", "n4")

	awaitQueue(w, cked.Reboots, "has n1 backing off", func(items []item) bool { return items[0].Backoffs > 0 })
	command.awaitCalls(w.address("n2"))
	w.ckecli("rq", "cancel", "0")
	w.must(deleteNode(w, "n3"))
	w.must(w.Reboot(w.ctx, "n2"))
	command.awaitCalls(w.address("n2"), w.address("n4"))
	awaitItems(w, cked.Reboots, "rebooting")
	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
}

func TestACancelJustBeforeARebootOrRepairCommandWins(t *testing.T) {
	for queue, commands := range map[cked.Queue][2]string{
		cked.Reboots: {"rq add FILE", "rq cancel-all"},
		cked.Repairs: {"repair-queue add reset bmc n1", "repair-queue delete 0"},
	} {
		t.Run(string(queue), func(t *testing.T) {
			w := newWorld(t, "n1", "n2")
			patchNode(w, "n1", earlierMarks)
			before, command := w.looks("n1"), w.script("")
			w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s]}\n", command) + repairs(command, fmt.Sprintf("{repair_command: [%s], need_drain: true}", command)))
			beforeLastLook(w, "n1", func() error { return w.try(strings.Fields(commands[1])...).err() })
			w.serve()

			w.expect(0, strings.Replace(commands[0], "FILE", w.file("nodes", "n1"), 1))

			awaitItems(w, queue)
			equal(w, "calls", command.calls(), nil)
			equal(w, "n1", w.looks("n1"), before)
		})
	}
}

func TestEntriesWrittenByCKEsClientAreCarriedOutAndBadOnesHoldUpNone(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	command, healthy := w.script(""), w.script("echo true")
	w.setCluster(fmt.Sprintf("decommission: {max_concurrent: 2}\nreboot: {reboot_command: [%s]}\n", command) + repairs(healthy, "{repair_command: ['true']}"))
	const never = `"last_transition_time":"0001-01-01T00:00:00Z","drain_backoff_expire":"0001-01-01T00:00:00Z"`
	reboot := func(index int, address, status string) {
		put(w, fmt.Sprintf("reboots/data/%016x", index), fmt.Sprintf(`{"index":"%d","node":%q,"status":%q,%s}`, index, address, status, never))
	}
	reboot(0, "192.0.2.99", "queued")
	reboot(1, w.address("n2"), "cancelled")
	reboot(2, w.address("n1"), "queued")
	put(w, "reboots/write-index", "3")
	for index, operation := range []string{"nonsense", "reset"} {
		put(w, fmt.Sprintf("repairs/data/%016x", index), fmt.Sprintf(`{"index":"%d","address":%q,"nodename":"","serial":"S1","machine_type":"bmc",
			"operation":%q,"status":"queued","step":0,"step_status":"waiting","deleted":false,%s}`, index, w.address("n3"), operation, never))
	}
	put(w, "repairs/write-index", "2")

	w.serve()

	awaitItems(w, cked.Repairs, "queued|no repair operation|there are: reset", "succeeded")
	awaitItems(w, cked.Reboots, "queued|no Node has this name or address", "rebooting")
	command.awaitCalls(w.address("n1"))
	// CKE's client cancels by writing the item back.
	reboot(2, w.address("n1"), "cancelled")
	awaitItems(w, cked.Reboots, "queued", "cancelled|keeps its slot")
	w.must(w.Reboot(w.ctx, "n1"))
	awaitItems(w, cked.Reboots, "queued")
	equal(w, "n1 is cordoned", w.looks("n1").Cordoned, false)
}

func TestOnlyAnUnprotectedNamespaceLosesAPodToAReboot(t *testing.T) {
	w := newBlockedWorld(t)
	w.job("batch")
	grantRole(w, "../../../deploy/rbac-unprotected.yaml")
	label := func(value string) {
		_, err := w.Client.CoreV1().Namespaces().Patch(w.ctx, w.Namespace, types.MergePatchType, []byte(`{"metadata":{"labels":{"protected":`+value+`}}}`), metav1.PatchOptions{})
		w.must(err)
	}
	label(`"yes"`)
	command := rebootsBy(w, "  protected_namespaces: {matchLabels: {protected: yes}}\n  protected_job_pods: {matchLabels: {precious: yes}}")
	w.serve()

	w.reboot("n1")

	awaitItems(w, cked.Reboots, "draining|pdb")
	w.never("delete", "pods")
	label("null")
	command.awaitCalls(w.address("n1"))
	equal(w, "deletes", len(w.sent("delete", "pods")), 2)
}
