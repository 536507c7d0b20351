package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/claim"
	"github.com/cked/cked/server/loop"
)

// renewEvery is how often the Lease is written, so that others can tell that its holder lives.
const renewEvery = time.Minute

const uninstalled = "`ckecli uninstall` has taken away this server's claim on the cluster, so it does no work; " +
	"stop it. Starting it again installs cked again"

// claimant takes and keeps the claim on the cluster for one term.
type claimant struct {
	*term
	// written is when this term last wrote the Lease.
	written time.Time
	// failure hides that of the term, which only its loop may use.
	failure dedupLogger
}

// claimCluster returns once this state has the claim, and ends the term if it loses it.
func (t *term) claimCluster(ctx context.Context) error {
	// A one-command run takes no claim. Its command has checked that no other state has one.
	if t.leaseWatch == nil {
		return nil
	}
	c := &claimant{term: t}
	for {
		held, why, err := c.step(ctx, false)
		if held {
			t.background.Go(func() { c.keep(ctx) })
			return nil
		}
		if why != nil {
			err = c.standBy(ctx, *why)
		}
		if err := c.wait(ctx, err, t.interval); err != nil {
			return err
		}
	}
}

func (c *claimant) keep(ctx context.Context) {
	for {
		_, why, err := c.step(ctx, true)
		if why != nil {
			c.lease.End(errors.New(why.Message))
		}
		if c.wait(ctx, err, time.Until(c.written.Add(renewEvery))) != nil {
			return
		}
	}
}

// step brings the Lease in line with the state. It returns a notice if the server has to stand by.
func (c *claimant) step(ctx context.Context, renew bool) (held bool, why *state.Notice, err error) {
	st, err := c.mirror.State(ctx)
	if err != nil {
		return false, nil, err
	}
	holder, gone := c.leaseWatch.Holder(st.ID)
	verdict, next := claim.Decide(st.ID, st.Claim, holder, c.takeOver)
	switch {
	case gone:
		return false, &state.Notice{Kind: state.Uninstalled, Message: uninstalled}, nil
	case verdict == claim.StandBy:
		return false, &state.Notice{Kind: state.OtherInstallation, Message: claim.Explain(holder, st.ID, st.Claim)}, nil
	case next != st.Claim:
		if err := c.store.SetClaim(ctx, c.lease.Key, next); err != nil {
			return false, nil, err
		}
	}
	if verdict == claim.Hold && (!renew || time.Since(c.written) < renewEvery) {
		return true, nil, nil
	}
	wanted := state.Holder{State: st.ID, Generation: next.Generation, Server: c.name, RenewedAt: time.Now()}
	if holder != nil {
		wanted.Version = holder.Version
	}
	if err := c.kube.SetHolder(ctx, wanted); err != nil {
		return false, nil, err
	}
	c.written = wanted.RenewedAt
	return true, nil, nil
}

// standBy reports why the leader does no work.
func (c *claimant) standBy(ctx context.Context, why state.Notice) error {
	st, err := c.State(ctx)
	if err != nil {
		return err
	}
	c.failure.log(c.log, "standing by", fmt.Errorf("%s: %s", why.Kind, why.Message))
	if said := st.StandingBy(); said == nil || said.Message != why.Message {
		why.Since = time.Now().UTC()
		if err := c.Commit(ctx, st, state.Change{Notices: &[]state.Notice{why}}); err != nil {
			return err
		}
	}
	if st, err = c.State(ctx); err != nil {
		return err
	}
	return c.Report(ctx, st, state.Waiting)
}

// wait returns when the Lease has changed or some time has passed, which is short after a failure.
func (c *claimant) wait(ctx context.Context, failure error, patience time.Duration) error {
	if failure != nil {
		patience = loop.RetryAfter
	}
	// A conflict only says that the watch has yet to show a write.
	if failure != nil && ctx.Err() == nil && !apierrors.IsConflict(failure) {
		c.failure.log(c.log, "cannot claim the cluster for now", failure)
	}
	select {
	case <-c.leaseWatch.Changed:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
