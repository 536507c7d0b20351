//go:build mtest

package mtest

import (
	"slices"
	"syscall"

	"github.com/cked/cked/mtest/lab"
)

func leaderKilled(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()

	w.must(leader.Stop("cked", syscall.SIGKILL))
	w.releasePods()

	w.awaitRemoved(worker)
	w.awaitRecordsClosed()
	w.must(leader.Start("cked"))
}

// The leader wakes believing that it drains a node. It sees a cordon to put back and a pod to
// evict, and etcd is not there to tell it that the entry was cancelled.
func leaderFrozen(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()
	// The budget has room again, and the leader has no request half sent.
	w.awaitReady(web, w.replicas)

	w.must(leader.Signal("cked", syscall.SIGSTOP))
	// Otherwise the news would be waiting in its sockets.
	w.must(leader.Stop("etcd", syscall.SIGKILL))
	cutOffFromEtcd(w, leader)
	awaitSuccessor(w, leader)
	deposed, awaitStepDown := w.auditEnd(), w.expectStepDown(leader)
	w.cancel(worker)
	w.releasePods()
	w.must(leader.Signal("cked", syscall.SIGCONT))

	awaitStepDown()
	w.must(w.lab.Heal())
	w.must(leader.Start("etcd"))
	w.awaitCandidates()
	w.checkSilent(deposed, leader)
	if node, pods := w.node(worker), w.podsOn(worker); node == nil || !takesPods(node) || len(pods) == 0 {
		w.t.Errorf("after the cancel, %s has %d pods and its Node is %v", worker.Name, len(pods), node)
	}
}

func leaderCutOffFromEtcd(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()
	awaitStepDown := w.expectStepDown(leader)

	cutOffFromEtcd(w, leader)
	awaitSuccessor(w, leader)
	deposed := w.auditEnd()
	w.releasePods()

	w.awaitRemoved(worker)
	awaitStepDown()
	w.checkSilent(deposed, leader)
	w.must(w.lab.Heal())
}

// cutOffFromEtcd leaves a server with the API server and its own member, which has no quorum.
func cutOffFromEtcd(w *world, h *lab.Host) {
	w.t.Helper()
	w.must(w.lab.Cut(h, except(w.servers, h)...))
}

// The leader can still renew its lease, so it has to give way by itself.
func leaderCutOffFromAPIServer(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()

	w.must(w.lab.Cut(leader, w.control))
	w.releasePods()

	awaitSuccessor(w, leader)
	w.awaitRemoved(worker)
	w.must(w.lab.Heal())
}

// Giving way helps nobody here, so the last candidate keeps the lead.
func allCutOffFromAPIServer(w *world) {
	worker := w.halfDrain()

	w.must(w.lab.Cut(w.control, w.servers...))
	w.releasePods()
	w.awaitElection("one server to be left", func(candidates []*lab.Host) bool { return len(candidates) == 1 })

	w.must(w.lab.Heal())
	w.awaitRemoved(worker)
}

// Each host is restarted while it leads, as far as the elections allow.
func rollingRestart(w *world) {
	worker := w.halfDrain()
	for left := w.servers; len(left) > 0; {
		h := w.awaitCandidates()
		if !slices.Contains(left, h) {
			h = left[0]
		}
		if left = except(left, h); len(left) == 0 {
			w.releasePods()
		}
		w.must(h.Stop("cked", syscall.SIGTERM))
		w.must(h.Stop("etcd", syscall.SIGTERM))
		w.must(h.PowerOff())
		w.must(h.PowerOn())
		w.awaitMembers()
	}

	w.awaitRemoved(worker)
	w.awaitRecordsClosed()
}

func awaitSuccessor(w *world, old *lab.Host) {
	w.t.Helper()
	w.awaitElection("a server other than "+old.Name+" to lead", func(candidates []*lab.Host) bool { return candidates[0] != old })
}
