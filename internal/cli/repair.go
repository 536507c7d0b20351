package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) repairCommand() *cobra.Command {
	m := maintenance{a, cked.Repairs}
	r := &repeatable{Request: requests.Request{Queue: cked.Repairs}}
	add := &cobra.Command{
		Use:     "add OPERATION MACHINE_TYPE ADDRESS [SERIAL]",
		Short:   "Queue the repair of a machine, which need not be a Node",
		Example: "  ckecli repair-queue add unreachable IPMI-2.0 10.69.0.5",
		Args:    between(3, 4),
		RunE: a.run(func(s *session, args []string) error {
			args = append(args, "")
			r.Repair = cked.RepairOrder{Operation: args[0], MachineType: args[1], Serial: args[3]}
			return s.addRepair(args[2], r)
		}),
	}
	allowFlag(add, &r.Waivers)
	r.remarkFlags(add)
	r.notFoundFlag(add)
	deleteAll := func(use, short string, finished bool) *cobra.Command {
		return m.command(use, short, func(s *session, _ []string) error {
			deleted, err := s.store.Amend(s.ctx, m.entries(s), func(e *cked.Entry) bool { return e.Status.Finished() == finished && s.cancelEntry(e) })
			for _, e := range deleted {
				fmt.Fprintln(s.out, e.Index)
			}
			return err
		})
	}
	return m.group("Run a machine's repair steps until it is healthy", add,
		m.dropCommand("delete", "Delete an entry, and undo its cordon"),
		deleteAll("delete-finished", "Delete the entries that have succeeded or failed, and print their indexes", true),
		deleteAll("delete-unfinished", "Delete the entries that have not finished, and print their indexes", false),
		m.waitCommand())
}

func (s *session) addRepair(word string, r *repeatable) error {
	if err := r.validate(s); err != nil {
		return err
	}
	address, err := cked.ParseAddress(word)
	if err != nil {
		return err
	}
	if r.Targets, err = s.repairTargets(address, r); err != nil {
		return err
	}
	if _, err = r.store(s, nil); err == nil {
		s.warnIfLeaderless()
	}
	return err
}

// repairTargets finds the Node of a machine, unless it is one to skip. Any IP address may be a machine,
// whether or not it has a Node, but a name that no Node has is more likely a typing mistake.
func (s *session) repairTargets(address string, r *repeatable) ([]requests.Target, error) {
	if _, notIP := netip.ParseAddr(address); notIP == nil {
		// The server says what is wrong with an address that leads to no single, managed Node.
		node, _ := findNode(roster.New(s.nodesIfReachable(), s.state.Cluster), address)
		return []requests.Target{{Node: node, Address: address}}, nil
	}
	view, err := s.view(false)
	if err != nil {
		return nil, err
	}
	nodes, err := r.skipMissing(s, view, choice{words: []string{address}}).nodes(s, view)
	if err != nil {
		return nil, fmt.Errorf("%w\nA machine that is not a Node is named by its IP address", err)
	}
	if len(nodes) == 0 {
		return nil, nil
	}
	return []requests.Target{{Node: nodes[0], Address: requests.AddressOf(nodes[0], nil)}}, nil
}

func (m maintenance) waitCommand() *cobra.Command {
	var timeout, interval int
	var failFast bool
	cmd := m.command("wait", "Wait until the queue is empty; finished entries stay in it until they are deleted", func(s *session, _ []string) error {
		if timeout < 0 || interval <= 0 {
			return errors.New("--timeout-seconds must be 0 or more, and --interval-seconds 1 or more")
		}
		var told time.Time
		var stuck []*cked.Entry
		since := stuckSince{}
		err := s.watch(time.Duration(timeout)*time.Second, nil, func() bool {
			left := m.entries(s)
			if len(left) > 0 && time.Since(told) >= time.Duration(interval)*time.Second {
				told = time.Now()
				fmt.Fprintf(s.err, "%s in the queue: %s\n", phrase.Count(len(left), "entry"), phrase.List(entryNodes(left)))
			}
			if failFast {
				stuck = since.update(s.state, left)
			}
			return len(left) == 0 || len(stuck) > 0
		})
		if len(stuck) > 0 {
			return s.needAction(stuck)
		}
		if errors.Is(err, errTimedOut) || errors.Is(err, errInterrupted) {
			fmt.Fprintln(s.err, "The queue is not empty yet; `"+m.queue.Command()+" list` says what it waits on.")
			return errShort
		}
		return err
	})
	cmd.Flags().IntVar(&timeout, "timeout-seconds", 30, "give up after this long; 0 is no limit")
	cmd.Flags().IntVar(&interval, "interval-seconds", 1, "say what is left this often")
	failFastFlag(cmd, &failFast)
	return cmd
}
