package requests

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Uninstall takes an entry one step toward its end, once an uninstall has undone its work, and reports
// whether it changed. node may be nil. An entry that still owes its on_cancel hook stays cancelling.
func Uninstall(by Actor, e *cked.Entry, node *corev1.Node, c *cked.Cluster) bool {
	_, hasHook := c.Decommission.Hooks[cked.OnCancel]
	owesHook := hasHook && e.Attempt != nil && e.Attempt.Prepared
	switch {
	case e.Status.Finished():
		// Its Node is no longer kept out. A machine that has no Node stays retired.
		if e.KeepsCordon {
			e.KeepsCordon = false
			return true
		}
		return e.Retired() && node != nil && e.Machine.Runs(node) && Forget(by, e)
	case e.Status == cked.Removing && (e.Result != "" || node == nil):
		return end(by, e, cked.Done, cmp.Or(e.Result, cked.Removed))
	case e.Status == cked.Removing:
		return e.SetStatus(cked.Queued) == nil
	case e.Status != cked.Cancelling:
		return Cancel(by, e)
	}
	return !owesHook && end(by, e, cked.Cancelled, "")
}

func end(by Actor, e *cked.Entry, status cked.Status, result cked.Result) bool {
	if e.SetStatus(status) != nil {
		return false
	}
	e.Result, e.FinishedAt, e.Attempt, e.StepsDone = result, by.At.UTC(), nil, nil
	e.Note(by.event(cked.EventKind(status), "by `ckecli uninstall`"))
	return true
}
