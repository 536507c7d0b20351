//go:build mtest

package mtest

import (
	"context"
	"syscall"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func quorumLostAndRegained(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()
	awaitStepDown := w.expectStepDown(leader)
	others := except(w.servers, leader)

	for _, h := range others {
		w.must(h.Stop("etcd", syscall.SIGKILL))
	}
	awaitStepDown()
	lost := w.auditEnd()
	w.releasePods()

	if _, err := w.try("decommission", "cancel", worker.Name); err == nil {
		w.t.Error("a cancel was accepted without a quorum")
	}
	w.checkSilent(lost, w.servers...)

	for _, h := range others {
		w.must(h.Start("etcd"))
	}
	w.awaitRemoved(worker)
	w.awaitRecordsClosed()
}

// A watch that loses its connection resumes at the last revision that it saw. Here that revision
// is gone, and only the watch can tell the leader of the cancel.
func compactionUnderWatch(w *world) {
	worker, leader := w.halfDrain(), w.awaitCandidates()
	w.awaitReady(web, w.replicas)

	// Once cked has written again, its watch is past the compaction and the attempt proves nothing.
	for quiet := false; !quiet; {
		before := lastWrite(w)
		compact(w)
		w.must(leader.ResetConnections(etcdPort))
		quiet = lastWrite(w) == before
	}

	w.cancel(worker)
}

// lastWrite returns the revision of the newest key under cked's prefix.
func lastWrite(w *world) (revision int64) {
	w.askEtcd("the newest key", func(ctx context.Context) error {
		newest, err := w.etcd.Get(ctx, "/cked/", clientv3.WithLastRev()...)
		if err == nil {
			revision = newest.Kvs[0].ModRevision
		}
		return err
	})
	return revision
}

// compact moves the revision on, as another user of etcd would, and drops all that came before.
func compact(w *world) {
	w.askEtcd("a compaction", func(ctx context.Context) error {
		var revision int64
		for range 3 {
			put, err := w.etcd.Put(ctx, "/neighbour", "")
			if err != nil {
				return err
			}
			revision = put.Header.Revision
		}
		_, err := w.etcd.Compact(ctx, revision, clientv3.WithCompactPhysical())
		return err
	})
}
