package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) repairCommand() *cobra.Command {
	v := verbs{a, cked.Repairs}
	add := &cobra.Command{
		Use:     "add OPERATION MACHINE_TYPE ADDRESS [SERIAL]",
		Long:    "Queue the repair of a machine, which need not be a Node. ADDRESS may be a Node's name, and -l or -f may stand in for it.",
		Example: v.examples("add unreachable IPMI-2.0 10.69.0.5", "add unhealthy IPMI-2.0 -l rack=7"),
	}
	ad := v.newAdder(add)
	add.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 2 && (add.Flags().Changed("selector") || add.Flags().Changed("file")) {
			return nil
		}
		return between(3, 4)(add, args)
	}
	add.RunE = a.run(func(s *session, args []string) error {
		ad.Repair = cked.RepairOrder{Operation: args[0], MachineType: args[1]}
		if len(args) == 4 {
			ad.Repair.Serial = args[3]
		}
		if len(args) == 2 || add.Flags().Changed("selector") || add.Flags().Changed("file") {
			return ad.add(s, args[2:])
		}
		return ad.addRepair(s, args[2])
	})
	deleteOne := v.command("delete INDEX", "Delete an entry, and undo its cordon", func(s *session, args []string) error {
		found := where(v.inQueue(s), func(e *cked.Entry) bool { return strconv.FormatInt(e.Index, 10) == args[0] })
		if len(found) == 0 {
			return fmt.Errorf("the %s queue has no entry %q; `%s list` shows their indexes", v.queue, args[0], v.queue.Command())
		}
		_, err := s.store.Amend(s.ctx, found, s.cancelEntry)
		return err
	})
	deleteOne.Args, deleteOne.Example = exactly(1), v.examples("delete 3")
	deleteAll := func(use, short string, finished bool) *cobra.Command {
		return v.command(use, short, func(s *session, _ []string) error {
			deleted, err := s.store.Amend(s.ctx, v.inQueue(s), func(e *cked.Entry) bool { return e.Status.Finished() == finished && s.cancelEntry(e) })
			for _, e := range deleted {
				fmt.Fprintln(s.out, e.Index)
			}
			return err
		})
	}
	return v.ckeGroup("Run a machine's repair steps until it is healthy", add,
		deleteOne,
		deleteAll("delete-finished", "Delete the entries that have succeeded or failed, and print their indexes", true),
		deleteAll("delete-unfinished", "Delete the entries that have not finished, and print their indexes", false),
		v.repairWaitCommand())
}

// addRepair is CKE's form of the command, which has to work while Kubernetes is down.
func (ad *adder) addRepair(s *session, word string) error {
	if err := ad.validate(s); err != nil {
		return err
	}
	address, err := cked.ParseAddress(word)
	if err != nil {
		return err
	}
	if ad.Targets, err = repairTargets(s, address, &ad.repeatable); err != nil {
		return err
	}
	ad.Approved, ad.Named, ad.asCKE = true, true, true
	out, err := ad.store(s, nil)
	if err != nil {
		return err
	}
	return ad.finish(s, slices.Concat(ad.repeated, out.Entries))
}

// repairTargets finds the Node of a machine, unless it is one to skip. Any IP address may be a machine,
// whether or not it has a Node, but a name that no Node has is more likely a typing mistake.
func repairTargets(s *session, address string, r *repeatable) ([]requests.Target, error) {
	if _, notIP := netip.ParseAddr(address); notIP == nil {
		// The server says what is wrong with an address that leads to no single, managed Node.
		node, _ := findNode(roster.New(nodesIfReachable(s), s.state.Cluster), address)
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

// repairWaitCommand is CKE's wait for an empty queue, unless it is told which entries to wait for.
func (v verbs) repairWaitCommand() *cobra.Command {
	var timeout, interval int
	cmd := v.waitCommand()
	cmd.Short = "Show progress until nodes are done; by default, wait until the queue is empty, which finished entries leave only when deleted"
	flags, forEntries := cmd.Flags(), cmd.RunE
	untilEmpty := v.run(func(s *session, _ []string) error {
		if timeout < 0 || interval <= 0 {
			return errors.New("--timeout-seconds must be 0 or more, and --interval-seconds 1 or more")
		}
		failFast, _ := flags.GetBool("fail-fast")
		var told time.Time
		var stuck []*cked.Entry
		since := stuckSince{}
		err := s.watch(time.Duration(timeout)*time.Second, nil, func() bool {
			left := v.inQueue(s)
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
			fmt.Fprintln(s.err, "The queue is not empty yet; `"+v.queue.Command()+" list` says what it waits on.")
			return errShort
		}
		return err
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		chosen := len(args) > 0 || flags.Changed("batch") || flags.Changed("selector")
		switch {
		case chosen && flags.Changed("timeout-seconds"), !chosen && flags.Changed("timeout"):
			return usageError(cmd, errors.New("--timeout-seconds limits the wait for an empty queue, and --timeout that for chosen entries"))
		case chosen:
			return forEntries(cmd, args)
		}
		return untilEmpty(cmd, args)
	}
	flags.IntVar(&timeout, "timeout-seconds", 30, "give up on an empty queue after this long; 0 is no limit")
	flags.IntVar(&interval, "interval-seconds", 1, "say what is left in the queue this often")
	return cmd
}
