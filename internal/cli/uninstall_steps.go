package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/server/loop"
	"github.com/cked/cked/server/strategy"
)

const (
	// undoTimeout bounds each wait of an uninstall: for the server to undo its entries, and for surges to settle.
	undoTimeout = time.Minute
	// cleanAtOnce bounds the Nodes that are written side by side.
	cleanAtOnce = 16
)

func (u *uninstaller) checkRights(c strategy.Cleanup) error {
	var rights []kube.Right
	if len(c.Nodes) > 0 {
		rights = append(rights, kube.Right{Verb: "patch", Resource: "nodes"}, kube.Right{Verb: "patch", Resource: "nodes/status"})
	}
	if len(c.Surged) > 0 {
		rights = append(rights, kube.Right{Verb: "patch", Resource: "pods"}, kube.Right{Verb: "create", Resource: "pods/eviction"})
	}
	err := u.kube.CheckRights(u.ctx, rights)
	if u.endsClaim() {
		err = errors.Join(err, u.kube.CheckLeaseRights(u.ctx, "patch", "delete"))
	}
	return err
}

// run gives up the claim last, so that nothing else starts on a cluster that is half cleaned. Each
// step can be run again.
func (u *uninstaller) run(planned strategy.Cleanup) error {
	var cleaned []strategy.NodeCleanup
	for _, step := range []func() error{
		u.abortRollouts,
		func() error { return u.cancelEntries(planned) },
		u.stopServer, u.settleSurges,
		func() (err error) {
			cleaned, err = u.cleanNodes()
			return err
		},
		u.endEntries, u.releaseRequests, u.giveUpClaim,
	} {
		if err := step(); err != nil {
			return fmt.Errorf("%w; the uninstall is not complete, so run it again", err)
		}
	}
	u.report(cleaned)
	return nil
}

// cancelEntries leaves the undoing to a leader that works, as only that can run hooks. It passes over
// the nodes that have to stay cordoned, which the leader would give back.
func (u *uninstaller) cancelEntries(planned strategy.Cleanup) error {
	entries := where(open(u.state.Entries), func(e *cked.Entry) bool {
		return !slices.ContainsFunc(planned.Nodes, func(n strategy.NodeCleanup) bool { return n.Before.Name == e.Node && n.KeepsCordon != "" })
	})
	if len(entries) == 0 {
		return nil
	}
	entries, err := u.store.Amend(u.ctx, entries, u.cancelEntry)
	if err != nil {
		return err
	}
	return u.awaitLeader(func() bool {
		return !slices.ContainsFunc(open(u.current(entries)), func(e *cked.Entry) bool {
			// The blockers of an entry that has just been cancelled may still be those of its drain.
			stuck := func(b cked.Blocker) bool {
				return b.NeedsAction && b.Reason == cked.ReasonHook && !b.OfHook()
			}
			return !slices.ContainsFunc(u.state.Progress[e.ID()].Blockers, stuck)
		})
	})
}

// awaitLeader waits for a while, until done returns true or no leader works.
func (u *uninstaller) awaitLeader(done func() bool) error {
	if u.needLeader() != nil {
		return u.reload()
	}
	err := u.watch(undoTimeout, nil, func() bool { return u.needLeader() != nil || done() })
	if err != nil && !errors.Is(err, errTimedOut) {
		return err
	}
	// The watch has let go of the embedded etcd.
	if u.config.DataDir != "" {
		return u.join()
	}
	return nil
}

// abortRollouts comes before the entries are cancelled, or a rollout would go on to its next nodes.
func (u *uninstaller) abortRollouts() error {
	for _, summary := range u.openRollouts() {
		_, err := u.editRollout(summary.Name, func(r *cked.Rollout) error {
			if r.Status.Finished() {
				return nil
			}
			return rollout.Abort(u.actor(), r)
		})
		if err == nil {
			err = u.reload()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stopServer has every server of the holder stand by until it is started again.
func (u *uninstaller) stopServer() (err error) {
	for u.endsClaim() && !u.holder.Uninstalling {
		next := *u.holder
		next.Uninstalling = true
		if err := u.kube.SetHolder(u.ctx, next); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if u.holder, err = u.kube.Holder(u.ctx); err != nil {
			return err
		}
	}
	if !u.endsClaim() || u.state.ID == "" {
		return nil
	}
	return u.awaitLeader(func() bool { return false })
}

// settleSurges comes before the marks go, because those say whose a surge is.
func (u *uninstaller) settleSurges() error {
	for deadline := time.Now().Add(undoTimeout); ; {
		c, err := u.cleanup()
		if err != nil || len(c.Surged) == 0 {
			return err
		}
		var waits []error
		for _, task := range c.Settle {
			waits = append(waits, u.runOperator(task.Operator))
		}
		if time.Now().After(deadline) {
			for _, n := range c.Waits {
				waits = append(waits, errors.New(n.Message))
			}
			return errors.Join(append([]error{fmt.Errorf("the pod %s is still surged", c.Surged[0].Key)}, waits...)...)
		}
		if err := delay.For(u.ctx, loop.RetryAfter); err != nil {
			return err
		}
	}
}

// cleanNodes ends with a read that finds nothing, which catches a write that a server still had under way.
func (u *uninstaller) cleanNodes() (cleaned []strategy.NodeCleanup, _ error) {
	const passes = 5
	for pass := 0; ; pass++ {
		c, err := u.cleanup()
		if err != nil || len(c.Nodes) == 0 {
			return cleaned, err
		}
		if pass == passes {
			return nil, fmt.Errorf("something keeps marking %s; stop any `cked decommission` that runs", c.Nodes[0].Before.Name)
		}
		var group errgroup.Group
		group.SetLimit(cleanAtOnce)
		for _, n := range c.Nodes {
			group.Go(func() error {
				if err := u.runOperator(n.Operator); err != nil && !work.Raced(err) {
					return fmt.Errorf("cleaning %s: %w", n.Before.Name, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		cleaned = append(cleaned, c.Nodes...)
	}
}

// endEntries makes the state say what the cluster now does, in case a server is started on it again.
func (u *uninstaller) endEntries() error {
	if u.store == nil {
		return nil
	}
	view, err := u.view(false)
	// An entry changes its status one step at a time.
	for more := true; more && err == nil; {
		var saved []*cked.Entry
		if saved, err = u.store.Amend(u.ctx, u.state.Entries, func(e *cked.Entry) bool {
			return requests.Uninstall(u.actor(), e, view.Node(e.Node), u.state.Cluster)
		}); err == nil {
			more, err = len(saved) > 0, u.reload()
		}
	}
	return err
}

func (u *uninstaller) giveUpClaim() error {
	if !u.endsClaim() {
		return nil
	}
	return u.kube.DeleteLease(u.ctx, u.holder)
}

func (u *uninstaller) runOperator(operator cked.Operator) error {
	run := func(command cked.Commander) error { return command.Run(u.ctx, kubernetesOnly{u.kube}, "") }
	return loop.RunOperator(operator, operator.NextCommand(), run, func(cked.Commander) error { return nil })
}

// kubernetesOnly is the infrastructure of operators that serve no entry.
type kubernetesOnly struct{ client *kube.Client }

func (k kubernetesOnly) Nodes() cked.Nodes   { return k.client.Nodes(unguarded) }
func (k kubernetesOnly) Pods() cked.Pods     { return k.client.Pods(unguarded) }
func (kubernetesOnly) Entries() cked.Entries { return nil }
func (kubernetesOnly) Members() cked.Members { return nil }

func (kubernetesOnly) Run(context.Context, cked.Program) (cked.Exit, error) {
	return cked.Exit{}, errors.ErrUnsupported
}

func unguarded() error { return nil }
