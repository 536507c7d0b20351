package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// standbyUser tells the second server's requests from the first's.
const standbyUser = "standby"

var takeover = &measure{name: "From the signal to the standby's first eviction", format: "%.2f s"}

func failoverRow(o options) row {
	term, kill := failoverTrial("SIGTERM", o.bin, syscall.SIGTERM), failoverTrial("SIGKILL", o.bin, syscall.SIGKILL)
	return row{"Failover", []*trial{term, kill}, func() []target {
		return []target{
			under("After SIGTERM, s", term.figure(takeover), 1),
			atMost("After SIGKILL, s", kill.figure(takeover), config.DefaultSessionTTL.Seconds()+2),
		}
	}}
}

func failoverTrial(name, bin string, signal syscall.Signal) *trial {
	return &trial{name: name, once: true, run: func(ctx context.Context, b *bed) error {
		_, err := b.onRack(ctx, withPDBs, func(nodes []string) error {
			if err := b.servePair(ctx, bin); err != nil {
				return err
			}
			return b.failOver(ctx, nodes, signal)
		})
		return err
	}}
}

// servePair starts a leader and a standby on an outside etcd.
func (b *bed) servePair(ctx context.Context, bin string) error {
	etcd, err := testetcd.Start(ctx, testetcd.Options{})
	if err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, etcd.Stop)
	if err := b.serve(ctx, setup{bin: bin, yml: allAtOnce, endpoints: etcd.Endpoints}); err != nil {
		return err
	}
	if _, err := b.cked.Serve(ctx, standbyUser, b.fail); err != nil {
		return err
	}
	return testcluster.Poll(ctx, "the standby to campaign", func() error {
		keys, err := etcd.Client.Get(ctx, "/cked/leader/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err == nil && keys.Count < 2 {
			return fmt.Errorf("%d servers do", keys.Count)
		}
		return err
	})
}

// failOver stops the leader in the middle of a drain.
func (b *bed) failOver(ctx context.Context, nodes []string, signal syscall.Signal) error {
	// With pods this quick, the standby waits for its lead and not for a budget.
	b.SetDelays(testcluster.Delays{Start: 100 * time.Millisecond, Stop: 100 * time.Millisecond})
	if err := b.add(ctx, nodes); err != nil {
		return err
	}
	err := testcluster.Poll(ctx, "the leader to evict", func() error {
		_, err := b.firstEviction(testcluster.CkedUser)
		return err
	})
	if err != nil {
		return err
	}
	signalled := time.Now()
	b.server.End(signal)
	if _, err := b.cked.Ckecli(ctx, append([]string{"decommission", "wait"}, nodes...)...); err != nil {
		return err
	}
	first, err := b.firstEviction(standbyUser)
	b.record(takeover, first.Sub(signalled).Seconds())
	return err
}

func (b *bed) firstEviction(user string) (time.Time, error) {
	evictions, err := b.requests(func(e testcluster.AuditEvent) bool { return e.User == user && isEviction(e) })
	if len(evictions) == 0 {
		return time.Time{}, errors.Join(fmt.Errorf("%s has evicted no pod", user), err)
	}
	return evictions[0].Time, err
}
