package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/rules/requests"
)

// amendment is all that can be changed in a request.
type amendment struct {
	approve, poweredOff, end bool
	allow                    []apiv1.Waiver
}

// Amend sets in the requests what edit changes in their entries, and returns the entries that it applied to.
func (s *Store) Amend(ctx context.Context, entries []*cked.Entry, edit func(*cked.Entry) bool) (saved []*cked.Entry, err error) {
	var written []*apiv1.NodeRequest
	var errs []error
	for _, before := range entries {
		after := before.Clone()
		if !edit(after) {
			continue
		}
		// An end would let the procedure run on, and then give the node back unchecked.
		if after.Status == cked.Cancelling && before.ProcedureRunning() {
			errs = append(errs, fmt.Errorf("a NodeRequest cannot stop the procedure that runs on %s; wait for it, or cancel with the server's --config or --data-dir", before.Node))
			continue
		}
		change := amendmentOf(before, after)
		// To the server an approval names the node, which is what overrides its opt-out.
		change.approve = change.approve && !requests.OptedOut(after, s.nodes.Node(after.Node))
		patched, err := s.patchAll(ctx, s.targets(before, change), change)
		if written = append(written, patched...); err != nil {
			errs = append(errs, err)
		} else {
			saved = append(saved, after)
		}
	}
	if err := s.awaitAnswers(ctx, written); err != nil {
		return nil, errors.Join(append(errs, err)...)
	}
	// The server may have begun to remove a node before it saw the cancel.
	st := s.state()
	return slices.DeleteFunc(saved, func(e *cked.Entry) bool {
		now := st.Entry(e.ID())
		return e.Queue == cked.Decommissions && e.Status == cked.Cancelling && (now.Status == cked.Removing || now.Status == cked.Done)
	}), errors.Join(errs...)
}

func amendmentOf(before, after *cked.Entry) amendment {
	return amendment{
		approve:    after.Approved && !before.Approved || before.Status == cked.Held && after.Status == cked.Queued,
		poweredOff: after.PoweredOff != nil,
		end:        after.Status == cked.Cancelling && before.Status != cked.Cancelling || after.Maintenance != nil && after.Maintenance.Ended,
		allow:      waivers(nil, after.Allow[len(before.Allow):]),
	}
}

// targets returns the requests that a change is for. Someone who shares a maintenance ends only their
// own part of it, however often they ask, because the others may still be at work on the machine.
func (s *Store) targets(e *cked.Entry, change amendment) group {
	g := s.groups[e.ID()]
	if own := g.where(s.owns); change.end && e.Maintenance != nil && len(own) > 0 {
		g = own
	}
	return g.where(func(r *apiv1.NodeRequest) bool { return !finished(r) })
}

func (s *Store) patchAll(ctx context.Context, g group, change amendment) (patched []*apiv1.NodeRequest, err error) {
	for _, r := range g {
		if r, err = s.patch(ctx, r, change); err != nil {
			return patched, err
		}
		patched = append(patched, r)
	}
	return patched, nil
}

func (s *Store) patch(ctx context.Context, r *apiv1.NodeRequest, change amendment) (*apiv1.NodeRequest, error) {
	// The server acts when a field becomes true, so one that is set and has not had its effect is cleared first.
	cleared, fields := map[string]any{}, map[string]any{}
	for _, flag := range []struct {
		name              string
		asked, set, again bool
	}{
		{"approved", change.approve, r.Spec.Approved, cked.Status(r.Status.Phase) == cked.Held},
		{"poweredOff", change.poweredOff, r.Spec.PoweredOff, true},
		{"ended", change.end, r.Spec.Ended, false},
	} {
		if flag.asked && flag.set && flag.again {
			cleared[flag.name] = false
		}
		if flag.asked && (!flag.set || flag.again) {
			fields[flag.name] = true
		}
	}
	if allow := waivers(r.Spec.Allow, change.allow); len(allow) > len(r.Spec.Allow) {
		fields["allow"] = allow
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for i, spec := range []map[string]any{cleared, fields} {
		if len(spec) == 0 {
			continue
		}
		patched, err := s.client.NodeRequests().PatchSpec(ctx, r, spec)
		if err != nil {
			return nil, explain(r.Spec.NodeName, err)
		}
		if r = patched; i == 0 {
			// A refusal that is still shown is of the value that has just been cleared.
			_ = s.awaitAnswers(ctx, []*apiv1.NodeRequest{r})
		}
	}
	return r, nil
}
