package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/members"
	"github.com/cked/cked/internal/external/program"
	"github.com/cked/cked/internal/metrics"
	"github.com/cked/cked/internal/storage"
)

// infrastructure ties every outside effect to one lease.
type infrastructure struct {
	server *Server
	lease  *storage.Lease
}

func (i infrastructure) Nodes() cked.Nodes {
	return i.server.cache.Load().CheckedNodes(i.server.kube.Nodes(i.lease.Check))
}

func (i infrastructure) Entries() cked.Entries { return i.server.store }

func (i infrastructure) Pods() cked.Pods {
	return countedPods{i.server.cache.Load().CheckedPods(i.server.kube.Pods(i.lease.Check)), i.server.metrics}
}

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

// countedPods counts every eviction, an added step's too.
type countedPods struct {
	cked.Pods
	metrics *metrics.Metrics
}

func (p countedPods) Evict(ctx context.Context, pod *corev1.Pod) error {
	err := p.Pods.Evict(ctx, pod)
	p.metrics.Eviction(err)
	return err
}
