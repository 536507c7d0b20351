package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cked/cked"
)

// hooks returns settings in which each of the points runs a script, with the point as its argument.
func hooks(s script, more string, points ...cked.HookPoint) string {
	yml := "decommission:\n  " + more + "\n  hooks:\n"
	for _, point := range points {
		yml += fmt.Sprintf("    %s: {command: [%s, %[1]s]}\n", point, s)
	}
	return yml
}

func TestHooksRunAtTheirPointsAndGetTheEntryAsData(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("web", 1)
	w.addNodes("n2")
	node := w.node("n1")
	hook := w.script(`cat >"$0.stdin"; echo "$CKED_NODE_NAME $CKED_NODE_ADDRESS $CKED_NODE_UID $CKED_ENTRY" >"$0.env"
		[ -e "$0.open" -a "$1" = pre_drain ] || [ -e "$0.$1" ] || { echo noise; echo "Ceph is not ready for $1"; exit 75; }`)
	w.setCluster(hooks(hook, "", cked.PreDrain, cked.PostDrain, cked.PostRemove, cked.OnCancel))
	w.serve()
	const reason = "$(reboot); `id` \"'"

	w.add("n1", "--reason", reason)

	equal(w, "the message", w.awaitBlocker("n1", cked.ReasonHook, "Ceph", "pre_drain").Message, "Ceph is not ready for pre_drain")
	equal(w, "cordoned", w.looks("n1").Cordoned, true)
	w.never("create", "pods/eviction")
	hook.open()
	w.awaitBlocker("n1", cked.ReasonHook, "not ready for post_drain")
	equal(w, "evicted", w.evicted(), []string{"web"})
	w.never("delete", "nodes")
	hook.write(".post_drain", "")
	w.awaitBlocker("n1", cked.ReasonHook, "not ready for post_remove")
	equal(w, "the Node is gone", w.node("n1") == nil, true)
	hook.write(".post_remove", "")

	equal(w, "a reminder to stop the machine", strings.Contains(w.ckecli("decommission", "wait", "n1"), "does not stop"), false)
	equal(w, "calls", slices.Compact(hook.calls()), []string{"pre_drain", "post_drain", "post_remove"})
	equal(w, "environment", hook.read(".env"), fmt.Sprintln("n1", node.Status.Addresses[0].Address, node.UID, 0))
	var got cked.Entry
	w.must(json.Unmarshal([]byte(hook.read(".stdin")), &got))
	equal(w, "reason", got.Reason, reason)
}

func TestASlowHookDelaysNoOtherNodeAndACancelEndsItsWholeGroup(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	hook := w.script(`[ "$1 $CKED_NODE_NAME" != "pre_drain n1" ] || { sleep 3600 & echo $! >"$0.pid"; wait; }`)
	w.setCluster(hooks(hook, "max_concurrent: 2", cked.PreDrain, cked.OnCancel))
	w.serve()
	w.add("n1")
	pid := hook.awaitChild()

	w.add("n2", "--wait")
	w.ckecli("decommission", "cancel", "n1")

	awaitStatus(w, "n1", cked.Cancelled)
	equal(w, "calls", hook.calls(), []string{"pre_drain", "pre_drain", "on_cancel"})
	awaitEnd(w, pid)
}

func TestAHookAndItsChildrenDieWithTheirServer(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	hook := w.script(`trap '' HUP TERM; [ "$1" != pre_drain ] || { { sleep 20; echo late >>"$0.calls"; } & echo $! >"$0.pid"; wait; }`)
	w.setCluster(hooks(hook, "", cked.PreDrain, cked.OnCancel))
	leader := spawn(w, "--session-ttl=2s")
	awaitLeader(w)
	w.add("n1")
	pid := hook.awaitChild()

	leader.end(syscall.SIGKILL)

	awaitEnd(w, pid)
	w.ckecli("decommission", "cancel", "n1")
	w.serve()
	awaitStatus(w, "n1", cked.Cancelled)
	equal(w, "calls", hook.calls(), []string{"pre_drain", "on_cancel"})
}

// awaitChild returns the process ID that the script writes to "$0.pid".
func (s script) awaitChild() (pid int) {
	s.w.t.Helper()
	s.w.eventually("the hook's child", func() (err error) {
		pid, err = strconv.Atoi(strings.TrimSpace(s.read(".pid")))
		return err
	})
	return pid
}

func awaitEnd(w *world, pid int) {
	w.t.Helper()
	w.eventually("the child ends", func() error {
		state, _ := exec.Command("cat", fmt.Sprintf("/proc/%d/stat", pid)).Output()
		if syscall.Kill(pid, 0) == nil && !strings.Contains(string(state), ") Z ") {
			return errors.New("it runs")
		}
		return nil
	})
}

func TestPostRemoveLeavesAloneAMachineThatWasToBeKept(t *testing.T) {
	w := newBlockedWorld(t)
	hook := w.script("")
	w.setCluster(hooks(hook, "", cked.PostRemove))
	w.serve()
	w.add("n1", "--keep-node")

	w.must(deleteNode(w, "n1"))

	w.awaitDone("n1", cked.AlreadyGone)
	equal(w, "calls", hook.calls(), nil)
}

// example builds one of the programs in examples/, and returns its path.
func (w *world) example(name string) string {
	w.t.Helper()
	path := filepath.Join(w.t.TempDir(), name)
	if out, err := exec.Command("go", "build", "-o", path, "../../../examples/"+name).CombinedOutput(); err != nil {
		w.t.Fatalf("go build: %v\n%s", err, out)
	}
	return path
}

func TestTheExampleStepRunsItsOwnOperator(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	cmd := exec.Command(w.example("step"), w.configFile)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "KUBECONFIG="+w.kubeconfig), t.Output()
	w.start(cmd)
	awaitLeader(w)

	w.add("n1", "--keep-node", "--wait")

	awaitLabel(w, "n1", "example.com/state", "leaving")
	w.expect(0, "history", `"operation": "announce-node"`)
	w.expect(0, "decommission show n1", "pre_drain/announce succeeded")
}
