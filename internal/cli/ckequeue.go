package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/storage/ckequeue"
)

// ckeGroup returns the command of a queue that CKE has too.
func (v verbs) ckeGroup(short string, commands ...*cobra.Command) *cobra.Command {
	reset := v.command("reset-backoff", "Let the entries whose drain timed out try again now", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, v.inQueue(s), requests.ResetBackoff)
		return err
	})
	return v.group(short, append(commands, v.listCommand(), reset)...)
}

// command returns one that takes no arguments.
func (v verbs) command(use, short string, run func(*session, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Example: "  " + v.queue.Command() + " " + use, Args: exactly(0), RunE: v.run(run)}
}

// inQueue returns the entries that are in the queue as CKE understands it.
func (v verbs) inQueue(s *session) []*cked.Entry {
	return where(s.queue(v.queue), func(e *cked.Entry) bool { return ckequeue.Of(e) != nil })
}

func (v verbs) listAsCKE(s *session) error {
	type item struct {
		*ckequeue.Item
		Blockers []cked.Blocker `json:"blockers"`
	}
	items, t := []item{}, table{{"INDEX", "NODE", "ADDRESS", "WORK", "STATUS", "AGE", "WAITS ON"}}
	for _, r := range s.rows(v.inQueue(s)) {
		items = append(items, item{ckequeue.Of(r.Entry), r.Blockers})
		work, note := cmp.Or(workOf(r.Entry), string(v.queue)), r.waitsOn()
		if b := r.chief(); b != nil {
			note += ": " + b.Message
		}
		t.add(strconv.FormatInt(r.Index, 10), r.Node, r.Address, work, standing(r.Entry), age(r.RequestedAt), note)
	}
	return render(s.asCKE(), items, func() { t.print(s.out, "") })
}

// queuedAs returns the entry of one of CKE's queues that has this index, or else the open ones of the
// node or address, of which there may be several.
func (v verbs) queuedAs(s *session, word string) []*cked.Entry {
	if !v.queue.SharedWithCKE() {
		return nil
	}
	all := s.queue(v.queue)
	found := where(all, func(e *cked.Entry) bool { return strconv.FormatInt(s.row(e).Index, 10) == word })
	if len(found) == 0 {
		found = where(open(all), func(e *cked.Entry) bool { return e.Node == word })
	}
	if len(found) == 0 {
		found = where(open(all), func(e *cked.Entry) bool { return e.Address == word })
	}
	return found
}
