package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/claim"
)

// clusterCheckTimeout is how long a command that needs only etcd waits for the API server.
const clusterCheckTimeout = 2 * time.Second

// checkCluster refuses a kubeconfig of another cluster than the state's. One that is missing or does
// not work passes, since pausing and cancelling have to work while Kubernetes is down.
func checkCluster(s *session) error {
	client := s.kube
	if client == nil {
		client = clusterIfReachable(s)
	}
	if client == nil {
		return nil
	}
	s.kube, s.target = client, s.flags.Target()
	return s.store.CheckBinding(s.ctx, client.UID)
}

func clusterIfReachable(s *session) *kube.Client {
	access, err := s.flags.Kubernetes()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, clusterCheckTimeout)
	defer cancel()
	client, _ := kube.Connect(ctx, access)
	return client
}

// intent says what the request of a one-command run does, which decides what a claim leaves it.
type intent struct {
	queue cked.Queue
	// takesNodes says that it starts work on nodes, or adopts them.
	takesNodes bool
	// cancels says that it only undoes work, for which it need not wait for a server that is down.
	cancels bool
}

// checkClaim refuses a one-command run that would work past a server, even one that is paused or
// down. It sets oneCommand, unless the run has to leave its request to the server of its own state.
func checkClaim(s *session, in intent) error {
	holder, err := s.kube.Holder(s.ctx)
	if err != nil {
		return err
	}
	// Copies of a state share their marks, so one that lacks the claim has no work of its own to end.
	own := holder != nil && holder.State == s.state.ID
	if !claim.Allows(holder, s.state) && (own || in.takesNodes) {
		return claimedBy(holder)
	}
	served := s.visit != nil && s.visit.Served
	// An embedded etcd may still hold the key of a leader that was killed.
	led := served || s.visit == nil && s.state.Leader != ""
	if err := standingBy(s.state); err != nil && led {
		return err
	}
	if s.settings.cluster != nil && (own || led) {
		return errors.New("this is the state of a cked server, which has its own settings, so nothing was changed; leave out --cluster-file")
	}
	s.oneCommand = !served && (!own || in.cancels)
	if !s.oneCommand && !led {
		fmt.Fprintf(s.err, "This request is left to %s, which has the claim on this cluster but is down, and was last seen %s ago. "+
			"If it is gone for good, `kubectl -n kube-system delete lease cked` removes its claim.\n", holder, age(holder.RenewedAt))
	}
	return nil
}

func claimedBy(holder *state.Holder) error {
	if holder.Uninstalling {
		return fmt.Errorf("%s is being uninstalled; if that was interrupted, run `ckecli uninstall` again", holder)
	}
	return fmt.Errorf("%s has the claim on this cluster, and was last seen %s ago; ask it with `ckecli` and its --config or --data-dir. "+
		"If it is gone for good, `ckecli uninstall` with an empty --data-dir removes its claim", holder, age(holder.RenewedAt))
}

// standingBy returns why the server that leads does no work, or nil. A one-command run never stands
// by, but may lead before it has dropped a server's notice.
func standingBy(st *state.State) error {
	if why := st.StandingBy(); why != nil && (st.Status == nil || !st.Status.OneCommand) {
		return errors.New(why.Message)
	}
	return nil
}
