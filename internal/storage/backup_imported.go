package storage

import (
	"maps"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// flagImported returns a copy of a backup in which all that could take a node out is flagged, so
// that the server checks it against the cluster first. st is the backup's State. It inherits any claim of
// replaced, the state of an idle server, which would otherwise keep the imported one from working.
func (b Backup) flagImported(st *state.State, replaced cked.StateID) (_ Backup, err error) {
	b = maps.Clone(b)
	if b[keyClaim], err = encode(state.Claim{Generation: st.Claim.Generation, Imported: true, Displaced: replaced}); err != nil {
		return nil, err
	}
	for _, e := range st.Entries {
		// A held entry waits for a person as it is.
		if e.Status.Finished() || e.Status == cked.Held {
			continue
		}
		key := entryKey(e.ID())
		if isShared(e.Queue) {
			// An item that CKE's client wrote gets this key now, as its own has no room for the flag.
			key = wholeKey(e.ID())
		}
		e = e.Clone()
		e.Imported = true
		if b[key], err = encode(e); err != nil {
			return nil, err
		}
	}
	for _, r := range st.Rollouts {
		if r.Status != cked.RolloutRunning {
			continue
		}
		r = r.Clone()
		r.SetStatus(cked.RolloutPaused, cked.Event{At: time.Now(), Message: "it came from a backup, and may have gone on or been aborted since"})
		if b[prefixRollouts+r.Name], err = encode(r); err != nil {
			return nil, err
		}
	}
	listed := slices.Clone(st.Listed)
	if len(listed) == 0 {
		listed = st.EverListed()
	}
	for i := range listed {
		listed[i].Imported = true
	}
	if len(listed) > 0 {
		b[keyListed], err = encode(listed)
	}
	return b, err
}
