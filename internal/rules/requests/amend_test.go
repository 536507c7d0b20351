package requests

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

func TestAnApprovalReleasesAndWaives(t *testing.T) {
	const retire = cked.Decommissions
	address := []cked.Reason{cked.ReasonAddress}
	for name, c := range map[string]struct {
		entry    *cked.Entry
		approval Approval
		// want is empty if the approval does not apply.
		want     string
		optedOut bool
	}{
		"held":                       {stored(retire, "n1", cked.Held, cked.ReasonHold), Approval{}, "n1#0 queued approved [approved]", false},
		"draining":                   {stored(retire, "n1", cked.Draining, ""), Approval{Waivers: Waivers{Surge: true}}, "n1#0 draining approved surge [approved approved]", false},
		"opted out":                  {stored(retire, "shy", cked.Held, cked.ReasonNodeOptOut), Approval{}, "shy#0 held node-opt-out []", true},
		"opted out behind a hold":    {stored(retire, "shy", cked.Held, cked.ReasonHold), Approval{}, "shy#0 queued approved [approved]", true},
		"opted out and named":        {stored(retire, "shy", cked.Held, cked.ReasonNodeOptOut), Approval{Named: true}, "shy#0 queued approved named [approved]", false},
		"an opted-out repair, named": {stored(cked.Repairs, "shy", cked.Held, cked.ReasonNodeOptOut), Approval{Named: true}, "shy#0 queued approved named [approved]", false},
		"cancelling":                 {stored(retire, "n1", cked.Cancelling, ""), Approval{Named: true}, "", false},
		"cancelling, address":        {stored(retire, "n1", cked.Cancelling, ""), Approval{Named: true, Waivers: Waivers{Allow: address}}, "n1#0 cancelling allow=[address] [waived]", false},
		"cancelling, more":           {stored(retire, "n1", cked.Cancelling, ""), Approval{Named: true, Waivers: Waivers{Allow: address, Surge: true}}, "", false},
		"finished":                   {stored(retire, "n1", cked.Cancelled, ""), Approval{Named: true, Waivers: Waivers{Allow: address}}, "", false},
	} {
		e, node, want := c.entry, newView().Node(c.entry.Node), c.want
		if want == "" {
			want = describe(e)
		}
		applied := c.approval.Apply(ana, e, node)
		if got := describe(e); got != want || applied != (c.want != "") || OptedOut(e, node) != c.optedOut {
			t.Errorf("%s: got %q, want %q; applied is %t, and opted out is %t", name, got, want, applied, OptedOut(e, node))
		}
	}
}

func TestAWordOnPowerNeedsTheSameNodeToBeDown(t *testing.T) {
	view, approval := newView(), Approval{Waivers: Waivers{PoweredOff: true}}
	entries := []*cked.Entry{stored(cked.Decommissions, "down", cked.Draining, "")}
	if got := approval.Check(entries, view.Node); len(got) > 0 {
		t.Errorf("a node that is down is refused: %v", got)
	}
	for _, node := range []*corev1.Node{nil, view.Node("n1")} {
		if got := approval.Check(entries, func(string) *corev1.Node { return node }); len(got) != 1 || !errors.Is(got[0].Cause, ErrNodeGone) {
			t.Errorf("got %v for a Node that is gone or replaced", got)
		}
	}
}
