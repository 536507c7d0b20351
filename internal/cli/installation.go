package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/rules/claim"
)

// clusterCheckTimeout is how long a command that needs only etcd waits for the API server.
const clusterCheckTimeout = 2 * time.Second

// checkCluster refuses a kubeconfig of another cluster than the state's. One that is missing or does
// not work passes, since pausing and cancelling have to work while Kubernetes is down.
func (s *session) checkCluster() error {
	client := s.kube
	if client == nil {
		client = s.clusterIfReachable()
	}
	if client == nil {
		return nil
	}
	s.kube, s.target = client, s.flags.Target()
	return s.store.CheckBinding(s.ctx, client.UID)
}

func (s *session) clusterIfReachable() *kube.Client {
	access, err := s.flags.Kubernetes()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, clusterCheckTimeout)
	defer cancel()
	client, _ := kube.Connect(ctx, access)
	return client
}

// checkClaim refuses to work past a server of another state, even one that is paused or down.
func (s *session) checkClaim() error {
	if err := s.connect(); err != nil {
		return err
	}
	holder, err := s.kube.Holder(s.ctx)
	switch {
	case err != nil || claim.Allows(holder, s.state):
		return err
	case holder.Uninstalling:
		return fmt.Errorf("%s is being uninstalled; if that was interrupted, run `ckecli uninstall` again", holder)
	}
	return fmt.Errorf("%s has the claim on this cluster, and was last seen %s ago; ask it with `ckecli` and its --config or --data-dir. "+
		"If it is gone for good, `ckecli uninstall` with an empty --data-dir removes its claim", holder, age(holder.RenewedAt))
}
