package requests

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestARequestMakesOrMergesEntries(t *testing.T) {
	const retire, reboot, repair = cked.Decommissions, cked.Reboots, cked.Repairs
	byName := Request{Queue: retire, Approved: true, Named: true}
	with := func(edit func(*Request)) Request {
		r := byName
		edit(&r)
		return r
	}
	replaced := stored(retire, "n1", cked.Queued, "")
	replaced.Machine.UID = "another"
	for name, c := range map[string]struct {
		open    *cked.Entry
		request Request
		nodes   string
		// want describes the entries to store.
		want    string
		refused error
	}{
		"named nodes":             {nil, byName, "n1 shy", "n1#0 queued approved named [requested]; shy#1 queued approved named [requested]", nil},
		"a hold":                  {nil, with(func(r *Request) { r.Hold, r.Batch = true, "b" }), "n1", "n1#0 held hold b approved named [requested held]", nil},
		"an opt-out":              {nil, Request{Queue: retire, Approved: true}, "n1 shy", "n1#0 queued approved [requested]; shy#1 held node-opt-out approved [requested held]", nil},
		"too many unconfirmed":    {nil, Request{Queue: retire}, "n1 n2 down", "n1#0 held mass-removal [requested held]; n2#1 held mass-removal [requested held]; down#2 held mass-removal [requested held]", nil},
		"off and down":            {nil, with(func(r *Request) { r.PoweredOff = true }), "down", "down#0 queued approved named powered-off [requested powered-off]", nil},
		"off but Ready":           {nil, with(func(r *Request) { r.PoweredOff = true }), "n1", "", ErrNodeReady},
		"takes over a held entry": {stored(retire, "n1", cked.Held, cked.ReasonMassRemoval), byName, "n1 n2", "n1#0 queued approved named [requested approved]; n2#1 queued approved named [requested]", nil},
		"does not lift a hold":    {stored(retire, "n1", cked.Held, cked.ReasonHold), byName, "n1", "n1#0 held hold named [requested]", nil},
		"unconfirmed, no merge":   {stored(retire, "n1", cked.Held, cked.ReasonMassRemoval), Request{Queue: retire}, "n1", "", nil},
		"too late to hold":        {stored(retire, "n1", cked.Draining, ""), with(func(r *Request) { r.Hold = true }), "n1", "", ErrTooLate},
		"too late to keep":        {stored(retire, "n1", cked.Removing, ""), with(func(r *Request) { r.KeepNode = true }), "n1", "", ErrTooLate},
		"after a cancel":          {stored(retire, "n1", cked.Cancelling, ""), byName, "n1", "n1#1 queued approved named [requested]", nil},
		"another machine's entry": {replaced, byName, "n1", "n1#1 queued approved named [requested]", nil},
		"a reboot that waits":     {stored(reboot, "n1", cked.Draining, ""), Request{Queue: reboot}, "n1", "", nil},
		"a reboot that is held":   {stored(reboot, "shy", cked.Held, cked.ReasonNodeOptOut), Request{Queue: reboot, Named: true, Approved: true}, "shy", "shy#0 queued approved named [requested approved]", nil},
		"a reboot that has run":   {stored(reboot, "n1", cked.Rebooting, ""), Request{Queue: reboot, Named: true}, "n1", "n1#1 queued named [requested]", nil},
		"a second repair":         {stored(repair, "n1", cked.Queued, ""), Request{Queue: repair, Named: true}, "n1", "n1#1 queued named [requested]", nil},
		"only waivable reasons": {
			stored(reboot, "n1", cked.Queued, ""), Request{Queue: reboot, Waivers: Waivers{Allow: []cked.Reason{cked.ReasonPDB, cked.ReasonJob, cked.ReasonJob}}},
			"n1", "n1#0 queued allow=[job] [waived]", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			st, view, r := state.New(), newView(), c.request
			if c.open != nil {
				st.Entries, st.NextIndex[r.Queue] = []*cked.Entry{c.open.Clone()}, 1
			}
			for node := range strings.FieldsSeq(c.nodes) {
				r.Targets = append(r.Targets, Target{view.Node(node), AddressOf(view.Node(node), nil)})
			}

			out := r.Apply(ana, st, view)

			if c.open != nil && !cmp.Equal(st.Entries[0], c.open) {
				t.Errorf("the state was changed: %+v", st.Entries[0])
			}
			if c.refused != nil {
				if len(out.Refusals) != 1 || !errors.Is(out.Refusals[0].Cause, c.refused) {
					t.Errorf("got the refusals %v, want %v", out.Refusals, c.refused)
				}
				return
			}
			var got []string
			for _, e := range out.Changed {
				got = append(got, describe(e))
			}
			if diff := cmp.Diff(c.want, strings.Join(got, "; ")); diff != "" || len(out.Refusals) > 0 || len(out.Entries) != len(r.Targets) {
				t.Errorf("%s\nin %+v", diff, out)
			}
		})
	}
}

func TestEveryQueueTakesRequestsOnceItIsConfigured(t *testing.T) {
	for _, queue := range cked.Queues() {
		r := Request{Queue: queue}
		if err := r.Validate(state.New().Cluster); (err == nil) == queue.SharedWithCKE() || queues[queue].create == nil {
			t.Errorf("a %s under the default settings: %v", queue, err)
		}
		r.Batch = strings.Repeat("b", MaxRemark+1)
		if err := r.Validate(state.New().Cluster); !errors.Is(err, ErrRemarkTooLong) {
			t.Errorf("a %s with a long batch name: %v", queue, err)
		}
	}
}

func TestOnlyARetiredNodeWithNoNodeIsGone(t *testing.T) {
	done, cancelled := &cked.Entry{Node: "old", Status: cked.Done}, &cked.Entry{Node: "kept", Status: cked.Cancelled}
	latest := map[string]*cked.Entry{"old": done, "kept": cancelled, "n1": stored(cked.Decommissions, "n1", cked.Done, "")}
	rest, gone := SplitGone(latest, newView(), []string{"old", "kept", "n1", "typo"})
	if !slices.Equal(rest, []string{"kept", "n1", "typo"}) || !slices.Equal(gone, []*cked.Entry{done}) {
		t.Errorf("%v are left, and %v are gone", rest, gone)
	}
}

func TestARepairCountsAsDownOnlyANodeThatWasSeenNotReady(t *testing.T) {
	view := newView()
	for name, want := range map[string]bool{"down": true, "n1": false} {
		node := view.Node(name)
		r := &Request{Queue: cked.Repairs, Named: true, Targets: []Target{{Node: node, Address: "192.0.2.9"}}}

		e := r.Apply(ana, state.New(), nil).Made[0]

		if e.Node != name || !e.Machine.Is(node) || e.NamedDown.Holds(node) != want {
			t.Errorf("the repair of %s is for %s, and named down is %v", name, e.Node, e.NamedDown)
		}
	}
}
