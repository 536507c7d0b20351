package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/storage/ckequeue"
	"github.com/cked/cked/internal/text/phrase"
)

// maintenance makes the commands that the reboot and repair queues have in common.
type maintenance struct {
	*app
	queue cked.Queue
}

func (m maintenance) group(short string, commands ...*cobra.Command) *cobra.Command {
	reset := m.command("reset-backoff", "Let the entries whose drain timed out try again now", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, m.entries(s), requests.ResetBackoff)
		return err
	})
	commands = append(commands, m.command("list", "List the entries, and what each waits on", m.list), m.approveCommand(), reset)
	return group(m.queue.CommandName(), short, append(commands, m.queueSwitch(m.queue)...)...)
}

// command returns one that takes no arguments.
func (m maintenance) command(use, short string, run func(*session, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Example: "  " + m.queue.Command() + " " + use, Args: exactly(0), RunE: m.run(run)}
}

// entries returns those that are in the queue as CKE understands it.
func (m maintenance) entries(s *session) []*cked.Entry {
	return where(s.queue(m.queue), func(e *cked.Entry) bool { return ckequeue.Of(e) != nil })
}

func (m maintenance) list(s *session, _ []string) error {
	type item struct {
		*ckequeue.Item
		Blockers []cked.Blocker `json:"blockers"`
	}
	items, t := []item{}, table{{"INDEX", "NODE", "ADDRESS", "WORK", "STATUS", "AGE", "WAITS ON"}}
	for _, r := range s.rows(m.entries(s)) {
		items = append(items, item{ckequeue.Of(r.Entry), r.Blockers})
		work, note := string(m.queue), r.waitsOn()
		if r.Repair != nil {
			work = fmt.Sprintf("%s, step %d", r.Repair.Operation, r.Repair.Step+1)
		}
		if b := r.chief(); b != nil {
			note += ": " + b.Message
		} else if r.Result == cked.Failed && len(r.Timeline) > 1 {
			note = r.Timeline[len(r.Timeline)-2].Message
		}
		t.add(strconv.FormatInt(r.Index, 10), r.Node, r.Address, work, standing(r.Entry), age(r.RequestedAt), note)
	}
	return render(s.asCKE(), items, func() { t.print(s.out, "") })
}

func (m maintenance) approveCommand() *cobra.Command {
	approval := requests.Approval{Named: true}
	cmd := m.command("approve NODE|ADDRESS|INDEX...", "Release held entries, or waive what an open one waits on", func(s *session, args []string) error {
		entries, err := m.openEntriesOf(s, args)
		if err != nil {
			return err
		}
		view := s.nodesIfReachable()
		edit := func(e *cked.Entry) bool { return approval.Apply(s.actor(), e, view.Node(e.Node)) }
		_, err = s.amend(entries, edit, func(saved []*cked.Entry) { s.name("Approved", saved) })
		return err
	})
	cmd.Args, cmd.Example = between(1, math.MaxInt), "  "+m.queue.Command()+" approve worker-1 --allow empty-dir"
	cmd.ValidArgsFunction = m.complete(func(s *session) ([]string, error) {
		if err := s.open(); err != nil {
			return nil, err
		}
		return entryNodes(where(m.entries(s), requests.Approvable)), nil
	})
	allowFlag(cmd, &approval.Waivers)
	return cmd
}

// openEntriesOf returns the open entries of the nodes, addresses and indexes that `list` shows.
func (m maintenance) openEntriesOf(s *session, args []string) (entries []*cked.Entry, err error) {
	words, err := parseWords(args)
	if err != nil {
		return nil, err
	}
	all := where(m.entries(s), requests.Approvable)
	for _, word := range words {
		found := where(all, func(e *cked.Entry) bool { return e.Node == word })
		if len(found) == 0 {
			found = where(all, func(e *cked.Entry) bool { return e.Address == word || strconv.FormatInt(e.Index, 10) == word })
		}
		switch nodes := slices.Compact(slices.Sorted(slices.Values(entryNodes(found)))); {
		case len(nodes) == 0:
			err = errors.Join(err, fmt.Errorf("the %s queue has no open entry for %q; %s",
				m.queue, word, didYouMean(word, entryNodes(all), "`"+m.queue.Command()+" list` shows them")))
		case len(nodes) > 1:
			err = errors.Join(err, fmt.Errorf("%s all have the address %s; name the one you mean", phrase.List(nodes), word))
		}
		entries = append(entries, found...)
	}
	return where(all, func(e *cked.Entry) bool { return slices.Contains(entries, e) }), err
}

// dropCommand returns the command that takes one entry out of the queue.
func (m maintenance) dropCommand(verb, short string) *cobra.Command {
	cmd := m.command(verb+" INDEX", short, func(s *session, args []string) error {
		found := where(m.entries(s), func(e *cked.Entry) bool { return strconv.FormatInt(e.Index, 10) == args[0] })
		if len(found) == 0 {
			return fmt.Errorf("the %s queue has no entry %q; `%s list` shows their indexes", m.queue, args[0], m.queue.Command())
		}
		_, err := s.store.Amend(s.ctx, found, s.cancelEntry)
		return err
	})
	cmd.Args, cmd.Example = exactly(1), "  "+m.queue.Command()+" "+verb+" 3"
	return cmd
}
