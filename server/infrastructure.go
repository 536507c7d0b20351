package server

import (
	"context"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/members"
	"github.com/cked/cked/internal/program"
	"github.com/cked/cked/internal/storage"
)

// infrastructure ties every outside effect to one lease.
type infrastructure struct {
	server *Server
	lease  *storage.Lease
}

func (i infrastructure) Nodes() cked.Nodes     { return i.server.kube.Nodes(i.lease.Check) }
func (i infrastructure) Pods() cked.Pods       { return i.server.kube.Pods(i.lease.Check) }
func (i infrastructure) Entries() cked.Entries { return i.server.store }

func (i infrastructure) Members() cked.Members {
	if i.server.config.ClusterEtcd == nil {
		return nil
	}
	return members.Cluster{Config: *i.server.config.ClusterEtcd, Guard: i.lease.Check}
}

func (i infrastructure) Run(ctx context.Context, p cked.Program) (cked.Exit, error) {
	if err := i.lease.Check(); err != nil {
		return cked.Exit{}, err
	}
	return program.Run(ctx, p)
}
