package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
)

// A bed is what one run of a trial works on. No run shares a cluster with another.
type bed struct {
	*trial
	*testcluster.Cluster
	cked   *testcluster.Install
	server *child.Process
	// profile is the path of the run's profile, but for its extension, if one is wanted.
	profile string
	audited bool
	// fail ends the run.
	fail     func(error)
	cleanups []func()
}

func (b *bed) start(ctx context.Context, opts testcluster.Options) (err error) {
	if b.Cluster, err = testcluster.Start(ctx, opts); err == nil {
		b.cleanups, b.audited = append(b.cleanups, b.Stop), opts.Audit
	}
	return err
}

func (b *bed) stop() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

// A setup is how cked is run.
type setup struct {
	bin string
	// yml is the content of cluster.yml.
	yml string
	// endpoints are those of an outside etcd, if it uses one.
	endpoints []string
}

// serve starts a server, and returns once it leads.
func (b *bed) serve(ctx context.Context, s setup) (err error) {
	if b.cked, err = b.Install(s.bin, s.endpoints...); err != nil {
		return err
	}
	if err := os.Setenv("CKED_PROFILE", b.profile+".pprof"); err != nil {
		return err
	}
	if b.server, err = b.cked.Serve(ctx, testcluster.CkedUser, b.fail); err != nil {
		return err
	}
	if err := b.cked.SetCluster(ctx, []byte(s.yml)); err != nil {
		return err
	}
	return b.restartProfile()
}

// add runs `ckecli decommission add`.
func (b *bed) add(ctx context.Context, nodes []string, flags ...string) error {
	_, err := b.cked.Ckecli(ctx, slices.Concat([]string{"decommission", "add", "--yes"}, flags, nodes)...)
	return err
}

// timed records how many seconds work takes.
func (b *bed) timed(m *measure, work func() error) error {
	began := time.Now()
	err := work()
	b.record(m, time.Since(began).Seconds())
	return err
}

// requests returns the audited requests that pass a test.
func (b *bed) requests(keep func(testcluster.AuditEvent) bool) ([]testcluster.AuditEvent, error) {
	events, err := b.Audit()
	return slices.DeleteFunc(events, func(e testcluster.AuditEvent) bool { return !keep(e) }), err
}

func isEviction(e testcluster.AuditEvent) bool { return e.Subresource == "eviction" }
