package claim

import (
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestDecide(t *testing.T) {
	type claim = state.Claim
	held := func(id cked.StateID, generation int64) *state.Holder {
		return &state.Holder{State: id, Generation: generation}
	}
	for _, c := range []struct {
		name     string
		own      claim
		holder   *state.Holder
		takeOver cked.StateID
		verdict  Verdict
		stored   claim
	}{
		{"the first server", claim{}, nil, "", Take, claim{Generation: 1}},
		{"a deleted Lease", claim{Generation: 3}, nil, "", Take, claim{Generation: 3}},
		{"its own claim", claim{Generation: 3}, held("a", 3), "", Hold, claim{Generation: 3}},
		{"another's claim", claim{Generation: 9}, held("b", 1), "", StandBy, claim{Generation: 9}},
		{"an import", claim{Generation: 1, Imported: true}, held("a", 4), "", Take, claim{Generation: 5}},
		{"an import under another's claim", claim{Imported: true}, held("b", 4), "", StandBy, claim{Imported: true}},
		{"an import over an idle server", claim{Imported: true, Displaced: "b"}, held("b", 1), "", Take, claim{Generation: 2, Displaced: "b"}},
		{"the copy left behind", claim{Generation: 4}, held("a", 5), "a", StandBy, claim{Generation: 4}},
		{"a take-over", claim{}, held("b", 4), "b", Take, claim{Generation: 5, Displaced: "b"}},
		{"a take-over that was cut short", claim{Generation: 5, Displaced: "b"}, held("b", 4), "b", Take, claim{Generation: 5, Displaced: "b"}},
		{"a flag that names a third", claim{}, held("b", 4), "c", StandBy, claim{}},
		{"a flag that was left in", claim{Generation: 5, Displaced: "b"}, held("b", 6), "b", StandBy, claim{Generation: 5, Displaced: "b"}},
		{"a flag that was taken out", claim{Generation: 5, Displaced: "b"}, held("a", 5), "", Hold, claim{Generation: 5}},
		{"an uninstall", claim{Generation: 1}, &state.Holder{State: "a", Generation: 1, Uninstalling: true}, "", StandBy, claim{Generation: 1}},
	} {
		if verdict, stored := Decide("a", c.own, c.holder, c.takeOver); verdict != c.verdict || stored != c.stored {
			t.Errorf("%s: verdict %d and %+v, want %d and %+v", c.name, verdict, stored, c.verdict, c.stored)
		}
	}
}

func TestExplain(t *testing.T) {
	for want, holder := range map[string]state.Holder{
		"is being uninstalled; if that was interrupted, run `ckecli uninstall` again":                                                               {State: "a", Uninstalling: true},
		"has the claim on this cluster, with a later copy of this state, so this one does no work; stop it, or export that copy and import it here": {State: "a"},
		"has taken the claim on this cluster back, so this server does no work; " +
			"to take it again, stop that one and run `kubectl -n kube-system delete lease cked`": {State: "b"},
		"has the claim on this cluster, so this server does no work; use that one, or restart this one with --take-over=c if that one is gone for good": {State: "c"},
	} {
		if got := Explain(&holder, "a", state.Claim{Displaced: "b"}); got != holder.String()+" "+want {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
