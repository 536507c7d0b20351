package testcluster

import (
	"context"
	"path/filepath"

	"github.com/cked/cked/internal/test/testcluster/child"
)

// Backup takes a copy of the cluster's etcd. restore stops the API server, puts the copy back without
// raising its revision, and starts the API server again. The cluster must not be a leased one.
func (c *Cluster) Backup(ctx context.Context) (restore func() error, err error) {
	member, backup := c.etcd.Members[0], filepath.Join(c.dir, "etcd-backup")
	if err := member.CopyTo(backup); err != nil {
		return nil, err
	}
	return func() error {
		c.programs["kube-apiserver"].Kill()
		if err := member.RestartOn(backup); err != nil {
			return err
		}
		cmd := child.Command(c.apiServer.Path, c.apiServer.Args[1:]...)
		ctx, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		p, err := child.Start(cmd, filepath.Join(c.dir, "kube-apiserver-restored.log"), abort)
		if err != nil {
			return err
		}
		c.untilStop.add(p.Kill)
		c.programs["kube-apiserver"] = p
		return c.awaitAPIServer(ctx)
	}, c.awaitAPIServer(ctx)
}
