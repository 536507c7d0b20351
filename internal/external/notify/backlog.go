package notify

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

const (
	maxLetters = 1000
	// maxBytes is shared by all receivers, and fits one request to etcd.
	maxBytes = 1 << 20
)

func receiverID(r cked.Receiver) string {
	return digest(append([]string{string(r.URL), r.URLFile}, r.Command...)...)
}

// rearrange returns the backlogs of a list of receivers. A new receiver that stands in the place of
// one that is gone takes over its letters, so that mending a URL loses nothing.
func rearrange(old []state.Backlog, receivers []cked.Receiver) []state.Backlog {
	ids := make([]string, len(receivers))
	for i, r := range receivers {
		ids[i] = receiverID(r)
	}
	backlogs := make([]state.Backlog, len(receivers))
	for i, id := range ids {
		backlogs[i].Receiver = id
		if j := slices.IndexFunc(old, func(b state.Backlog) bool { return b.Receiver == id }); j >= 0 {
			backlogs[i].Letters = old[j].Letters
		} else if i < len(old) && !slices.Contains(ids, old[i].Receiver) {
			backlogs[i].Letters = old[i].Letters
		}
		backlogs[i].Letters = slices.DeleteFunc(slices.Clone(backlogs[i].Letters), func(l state.Letter) bool { return !receivers[i].Wants(l.Event) })
	}
	return backlogs
}

// trim drops letters until a backlog is within its bounds: first the oldest that only say that
// something is done, and then the oldest of the rest.
func trim(b *state.Backlog, room int) (dropped int) {
	count := len(b.Letters)
	for _, l := range b.Letters {
		room -= len(l.Body)
	}
	for _, onlyDone := range []bool{true, false} {
		b.Letters = slices.DeleteFunc(b.Letters, func(l state.Letter) bool {
			if count-dropped <= maxLetters && room >= 0 || onlyDone && l.Event != cked.NotifyDone {
				return false
			}
			dropped, room = dropped+1, room+len(l.Body)
			return true
		})
	}
	return dropped
}
