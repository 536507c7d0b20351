package requests

import (
	"testing"

	"github.com/cked/cked"
)

func TestAnEndAppliesWhereverTheEntryHasGotTo(t *testing.T) {
	for status, want := range map[cked.Status]string{
		cked.Queued:        "n1#0 cancelling [cancelling]",
		cked.InMaintenance: "n1#0 in-maintenance [ended]",
		cked.Returning:     "n1#0 returning [ended]",
		cked.Done:          "n1#0 done []",
		cked.Cancelled:     "n1#0 cancelled []",
	} {
		e := stored(cked.Maintenances, "n1", status, "")
		e.Maintenance = &cked.MaintenanceOrder{}
		first, second := End(ana, e), End(ana, e)
		if got := describe(e); !first || !second || got != want {
			t.Errorf("two ends of an entry that is %s report %t and %t, and leave %q, want %q", status, first, second, got, want)
		}
	}
}
