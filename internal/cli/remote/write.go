package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
)

// answerTimeout is how long a command waits for the server to accept or refuse what it has written.
const answerTimeout = 15 * time.Second

var actions = map[cked.Queue]apiv1.Action{cked.Decommissions: apiv1.Decommission, cked.Reboots: apiv1.Reboot, cked.Maintenances: apiv1.Maintenance}

// Submit makes a NodeRequest for each entry of an outcome, unless the caller has one that says as much.
// It returns the outcome with the entries as the server has answered them.
func (s *Store) Submit(ctx context.Context, ask *requests.Request, supposed requests.Outcome) (out requests.Outcome, err error) {
	objects := make([]*apiv1.NodeRequest, len(supposed.Entries))
	// A dry run comes first, so that a missing right or a bad value changes nothing.
	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		for i, e := range supposed.Entries {
			if objects[i], err = s.put(ctx, s.object(ask, e), dryRun); err != nil && dryRun == nil && i > 0 {
				return out, fmt.Errorf("%w; the requests for %s were made", err, phrase.List(nodesOf(objects[:i])))
			} else if err != nil {
				return out, err
			}
		}
	}
	before := s.next
	if err := s.awaitAnswers(ctx, objects); err != nil {
		return out, err
	}
	st := s.state()
	out.Repeated = supposed.Repeated
	for _, r := range objects {
		e := st.Entry(s.ids[r.UID])
		out.Entries = append(out.Entries, e)
		if e.Index >= before {
			out.Made = append(out.Made, e)
		} else {
			out.Merged = append(out.Merged, e)
		}
	}
	return out, nil
}

// object returns the request for an entry, which is as the rules of a state would leave it.
func (s *Store) object(ask *requests.Request, e *cked.Entry) *apiv1.NodeRequest {
	r := &apiv1.NodeRequest{Spec: apiv1.NodeRequestSpec{
		NodeName: e.Node, Action: actions[e.Queue], Procedure: ask.Maintenance.Procedure, Params: ask.Maintenance.Params,
		Reason: ask.Reason, Batch: ask.Batch, Hold: ask.Hold, Surge: ask.Surge, KeepNode: ask.KeepNode,
		Allow: waivers(nil, ask.Allow), PoweredOff: ask.PoweredOff, RequestedBy: s.User,
		// It takes the right to delete the Node, and would release a hold or override the Node's opt-out.
		Approved: e.Queue == cked.Decommissions && ask.Approved && e.Status != cked.Held && !requests.OptedOut(e, s.nodes.Node(e.Node)),
	}}
	host, _, _ := strings.Cut(e.Node, ".")
	r.GenerateName = fmt.Sprintf("%s-%.63s-", e.Queue, host)
	if !ask.NotBefore.IsZero() {
		r.Spec.NotBefore = new(metav1.NewTime(ask.NotBefore).Rfc3339Copy())
	}
	return r
}

// put creates a request, or amends the caller's open one that gives all that it would.
func (s *Store) put(ctx context.Context, r *apiv1.NodeRequest, dryRun []string) (*apiv1.NodeRequest, error) {
	for _, have := range s.seen {
		if !covers(have, r.Spec) {
			continue
		}
		if dryRun != nil {
			return have, nil
		}
		return s.patch(ctx, have, amendment{approve: r.Spec.Approved, allow: r.Spec.Allow, poweredOff: r.Spec.PoweredOff})
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	made, err := s.client.NodeRequests().Create(ctx, r, metav1.CreateOptions{DryRun: dryRun})
	if err != nil {
		return nil, explain(r.Spec.NodeName, err)
	}
	return made, nil
}

func covers(r *apiv1.NodeRequest, want apiv1.NodeRequestSpec) bool {
	have := r.Spec
	// A reboot that has begun is no longer the one that is asked for.
	begun := have.Action == apiv1.Reboot && cked.Status(r.Status.Phase) == cked.Rebooting
	return wanted(r) && !begun && cked.Status(r.Status.Phase) != cked.Cancelling &&
		have.NodeName == want.NodeName && have.Action == want.Action && have.RequestedBy == want.RequestedBy &&
		have.Procedure == want.Procedure && maps.Equal(have.Params, want.Params) &&
		(want.Reason == "" || want.Reason == have.Reason) && (want.Batch == "" || want.Batch == have.Batch) &&
		(want.NotBefore == nil || want.NotBefore.Equal(have.NotBefore)) &&
		(have.Hold || !want.Hold) && (have.Surge || !want.Surge) && (have.KeepNode || !want.KeepNode)
}

func waivers[T ~string](have []apiv1.Waiver, more []T) []apiv1.Waiver {
	have = slices.Clone(have)
	for _, reason := range more {
		if !slices.Contains(have, apiv1.Waiver(reason)) {
			have = append(have, apiv1.Waiver(reason))
		}
	}
	return have
}

func nodesOf(objects []*apiv1.NodeRequest) (names []string) {
	for _, r := range objects {
		names = append(names, r.Spec.NodeName)
	}
	return names
}

// awaitAnswers waits until the server has seen what was written, and returns its refusals. What a
// server that is down has not seen stays stored for it.
func (s *Store) awaitAnswers(ctx context.Context, written []*apiv1.NodeRequest) error {
	known := map[types.UID]int64{}
	for _, r := range written {
		if have := s.seen[r.UID]; have != nil {
			known[r.UID] = have.Generation
		}
		s.seen[r.UID] = r
	}
	pending := func(r *apiv1.NodeRequest) bool { return !answered(s.seen[r.UID]) }
	for deadline, pause := time.Now().Add(answerTimeout), rereadPause/4; len(written) > 0; pause = min(2*pause, time.Second) {
		if err := delay.For(ctx, pause); err != nil {
			return fmt.Errorf("interrupted; what was asked for %s stays stored", phrase.List(nodesOf(written)))
		}
		items, err := s.list(ctx)
		if err != nil {
			return fmt.Errorf("%w; what was asked for %s stays stored", err, phrase.List(nodesOf(written)))
		}
		s.take(items)
		if s.unanswered = slices.ContainsFunc(written, pending); !s.unanswered || s.Down() != nil || time.Now().After(deadline) {
			break
		}
	}
	var errs []error
	var accepted group
	for _, was := range written {
		r := s.seen[was.UID]
		_, hasEntry := s.ids[r.UID]
		changed := known[r.UID] != r.Generation
		switch {
		case !hasEntry || r.Status.Phase == apiv1.PhaseRefused, r.Status.Message != "" && wanted(r) && changed && answered(r):
			errs = append(errs, fmt.Errorf("%s: the server has refused the NodeRequest %s: %s", r.Spec.NodeName, r.Name, cmp.Or(r.Status.Message, "it was deleted")))
		default:
			accepted = append(accepted, r)
		}
	}
	if len(errs) > 0 && len(accepted) > 0 {
		errs = append(errs, fmt.Errorf("what was asked for %s goes ahead", phrase.List(nodesOf(accepted))))
	}
	return errors.Join(errs...)
}

// Unanswered reports whether the server had yet to see the latest write when the wait for that ended.
func (s *Store) Unanswered() bool { return s.unanswered }
