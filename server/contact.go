package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/server/loop"
)

// contact says whether what this server knows of Kubernetes, etcd and the leader is current. It returns within
// contact.Timeout, and all callers together cause at most one check a second of each.
func (s *Server) contact(ctx context.Context) (r contact.Report) {
	var checks sync.WaitGroup
	checks.Go(func() { r.Etcd = contact.Status{Err: s.etcdProbe.Check(ctx), CurrentAt: s.store.AnsweredAt()} })
	checks.Go(func() {
		if silent, ok := errors.AsType[*storage.SilentLeaderError](s.leaderProbe.Check(ctx)); ok {
			r.Leader = contact.Status{Err: silent, CurrentAt: silent.RenewedAt}
		}
	})
	r.Kubernetes = s.kube.Status()
	if r.Kubernetes.Err == nil {
		err := s.kubeProbe.Check(ctx)
		r.Kubernetes = s.kube.Status()
		r.Kubernetes.Err = cmp.Or(r.Kubernetes.Err, err)
	}
	checks.Wait()
	return r
}

// resignWhenCutOff ends a term in which the API server is out of reach, if another server can take over.
// Such a leader still renews its lease, so nothing else would depose it. An idle one sends nothing.
func (t *term) resignWhenCutOff() {
	for ctx := t.lease.Context(); delay.For(ctx, t.ttl/3) == nil; {
		if t.idle.Load() {
			continue
		}
		if err := t.cutOff(ctx, 1); err != nil {
			t.lease.End(fmt.Errorf("giving way to another server: %w", err))
		}
	}
}

// waitForAPIServer waits while the API server is out of reach and another server stands for election. So
// when all are cut off, the lead stays with one of them instead of going round.
func (s *Server) waitForAPIServer(ctx context.Context) {
	var last dedupLogger
	for err := s.cutOff(ctx, 0); err != nil && ctx.Err() == nil; err = s.cutOff(ctx, 0) {
		last.log(s.log, "not campaigning", err)
	}
}

// cutOff returns an error if there are more candidates than this server's own, and the API server
// or a watch then fails for as long as a lease lasts.
func (s *Server) cutOff(ctx context.Context, own int64) error {
	if candidates, err := s.store.Candidates(ctx); err != nil || candidates <= own {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.ttl)
	defer cancel()
	for {
		err := cmp.Or(s.kube.CheckWatches(), s.kube.Ping(ctx))
		if err == nil {
			return nil
		}
		if delay.For(ctx, loop.RetryAfter) != nil {
			return fmt.Errorf("the API server has been out of reach for %s: %w", s.ttl, err)
		}
	}
}
