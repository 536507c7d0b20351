package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
)

func TestAPauseStopsEveryQueueAndLeavesTheirSwitches(t *testing.T) {
	w := newWorld(t, "n1", "n2", "n3")
	reboot := w.script("")
	w.setCluster(fmt.Sprintf("reboot: {reboot_command: [%s, hunter2], boot_check_command: [echo]}", reboot))
	spawn(w)
	awaitLeader(w)

	w.ckecli("pause", "--reason", "100% of DNS is down")
	w.add("n1")
	w.ckecli("reboot-queue", "add", w.file("nodes", "n2"))
	w.awaitBlocker("n1", cked.ReasonPaused, "paused by ", "@", "100% of DNS is down", "ckecli resume")
	awaitPrinted(w, []string{"reboot-queue", "list", "-o", "table"}, "paused")
	w.expect(0, "status -o table", "every queue, by ", "100% of DNS is down")
	w.expect(0, "pause", "already paused", "100% of DNS is down")
	equal(w, "cordoned", w.looks("n1").Cordoned || w.looks("n2").Cordoned, false)

	w.ckecli("reboot-queue", "disable")
	w.expect(0, "resume", "The reboot queue stays disabled")
	w.awaitDone("n1", cked.Removed)
	equal(w, "reboots", len(reboot.calls()), 0)

	var changes []string
	for _, r := range w.history() {
		if strings.Contains(r.By, "@") {
			changes = append(changes, r.Operation)
		}
	}
	equal(w, "changes", changes, []string{"set-cluster", "pause", "disable-reboot-queue", "resume"})
	w.expect(0, "history", "reboot.reboot_command", "100% of DNS is down")
	equal(w, "the secret shows", strings.Contains(w.ckecli("history"), "hunter2"), false)
}

func TestATimelineKeepsWaitsPodsAndAHooksLastLine(t *testing.T) {
	w := newBlockedWorld(t)
	w.setCluster(hooks(w.script(`echo noise; echo "ticket 4711 is closed"`), "", cked.PostRemove))
	w.serve()
	w.add("n1")
	since := w.awaitBlocker("n1", cked.ReasonPDB).Since
	w.eventually("the wait is long enough to count", func() error {
		if time.Since(since) < time.Second {
			return errors.New("it is under a second")
		}
		return nil
	})
	setMaxUnavailable(w, "web", 1)

	line := w.awaitDone("n1", cked.Removed).Timeline
	waited := slices.IndexFunc(line, func(e cked.Event) bool { return e.Reason == cked.ReasonPDB && e.Seconds > 0 })
	equal(w, "the wait is in the timeline", waited > 0, true)
	w.expect(0, "decommission show n1", "s on pdb: "+w.Namespace+"/web", "evicted "+w.Namespace+"/web-", "succeeded: ticket 4711 is closed")
}

func TestAHookGetsTheLabelsAndAnnotationsOfANodeThatIsGone(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	hook := w.script(`cat >"$0.new"; mv "$0.new" "$0.$1"; [ "$1" = post_remove ] || exit 75`)
	// JSON spells each of these in six bytes, which is more than one etcd request takes.
	bulk := strings.Repeat("<", 250<<10)
	patchNode(w, "n1", `{"metadata":{"labels":{"rack":"7"},"annotations":{"bulk":"`+bulk+`"}}}`)
	w.setCluster(hooks(hook, "", cked.PreDrain, cked.PostRemove))
	w.serve()
	input := func(point string) (got cked.NodeMetadata) {
		_ = json.Unmarshal([]byte(hook.read("."+point)), &got)
		return got
	}
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonHook, "75")
	equal(w, "the rack before the drain", input("pre_drain").Labels["rack"], "7")

	patchNode(w, "n1", `{"metadata":{"labels":{"rack":"8"}}}`)
	w.eventually("the hook sees the change", func() error { return contains(input("pre_drain").Labels["rack"], "8") })
	equal(w, "the list shows annotations", strings.Contains(w.ckecli("decommission", "list", "-o", "json"), "bulk"), false)
	w.must(w.Client.CoreV1().Nodes().Delete(w.ctx, "n1", metav1.DeleteOptions{}))

	w.awaitDone("n1", cked.AlreadyGone)
	equal(w, "the rack afterwards", input("post_remove").Labels["rack"], "8")
	equal(w, "the annotation is whole", input("post_remove").Annotations["bulk"] == bulk, true)
}
