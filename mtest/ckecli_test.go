//go:build mtest

package mtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/mtest/lab"
)

// try runs ckecli, and returns what it printed.
func (w *world) try(args ...string) ([]byte, error) {
	program, err := lab.Program("ckecli")
	w.must(err)
	ctx, cancel := context.WithTimeout(w.ctx, w.patience())
	defer cancel()
	cmd := exec.CommandContext(ctx, program, slices.Concat(w.adminFlags, args)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("ckecli %s: %w: %s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return out, nil
}

// ckecli runs a command that must succeed.
func (w *world) ckecli(args ...string) []byte {
	w.t.Helper()
	out, err := w.try(args...)
	w.must(err)
	return out
}

// listed is an item of `decommission list -o json`.
type listed struct {
	cked.Entry
	Blockers []cked.Blocker `json:"blockers"`
}

func (e listed) String() string {
	return fmt.Sprintf("%s is %s %s, with blockers %+v", e.Node, e.Status, e.Result, e.Blockers)
}

// entries waits out an election in etcd, which fails the requests that it catches.
func (w *world) entries() (entries []listed) {
	w.t.Helper()
	w.eventually("the list of entries", func() error {
		out, err := w.try("decommission", "list", "-o", "json")
		if err != nil {
			return err
		}
		return json.Unmarshal(out, &entries)
	})
	return entries
}

// await waits until a worker's newest entry passes a check, and returns it.
func (w *world) await(h *lab.Host, what string, check func(listed) bool) (found listed) {
	w.t.Helper()
	w.eventually(h.Name+" "+what, func() error {
		for _, e := range slices.Backward(w.entries()) {
			if found = e; e.Node == h.Name {
				return expect(check(e), "%s", e)
			}
		}
		return fmt.Errorf("%s has no entry", h.Name)
	})
	return found
}

func (w *world) awaitBlocker(h *lab.Host, reason cked.Reason) listed {
	w.t.Helper()
	return w.await(h, "to wait on "+string(reason), func(e listed) bool {
		return slices.ContainsFunc(e.Blockers, func(b cked.Blocker) bool { return b.Reason == reason })
	})
}

// awaitRemoved waits for a worker's entry to finish, and checks that its Node and pods are gone.
func (w *world) awaitRemoved(h *lab.Host) listed {
	w.t.Helper()
	e := w.await(h, "to finish", func(e listed) bool { return e.Status.Finished() })
	if e.Status != cked.Done || e.Result != cked.Removed || w.node(h) != nil || len(w.podsOn(h)) > 0 {
		w.t.Fatalf("%s; it has %d pods, and its Node is %v", e, len(w.podsOn(h)), w.node(h))
	}
	return e
}

// cancel cancels a worker's entry, and waits until it is undone.
func (w *world) cancel(h *lab.Host) {
	w.t.Helper()
	w.ckecli("decommission", "cancel", h.Name)
	w.await(h, "to be cancelled", func(e listed) bool { return e.Status == cked.Cancelled })
	w.awaitNode(h, "to take pods", takesPods)
}

// halfDrain retires the busiest worker, and returns it once one pod is left there. That pod holds
// up the drain until releasePods, so a fault meets a drain in progress at any speed.
func (w *world) halfDrain() *lab.Host {
	w.t.Helper()
	h := w.busiest()
	holdPod(w, h)
	w.ckecli("decommission", "add", h.Name)
	w.awaitBlocker(h, cked.ReasonDoNotDisrupt)
	w.eventually("the other pods to be evicted", func() error {
		left := len(w.podsOn(h))
		return expect(left == 1, "%d pods are left", left)
	})
	return h
}

// awaitRecordsClosed waits until the history shows no operation as still running.
func (w *world) awaitRecordsClosed() {
	w.t.Helper()
	w.eventually("every record to be closed", func() error {
		for stream := json.NewDecoder(bytes.NewReader(w.ckecli("history", "-n", "10000"))); stream.More(); {
			var r cked.Record
			w.must(stream.Decode(&r))
			if r.Status != cked.RecordCompleted && r.Status != cked.RecordCancelled {
				return fmt.Errorf("one is %+v", r)
			}
		}
		return nil
	})
}
