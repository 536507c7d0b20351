package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/roster"
	"github.com/cked/cked/internal/state"
)

func (a *app) rebootCommand() *cobra.Command {
	m := maintenance{a, cked.Reboots}
	add := &cobra.Command{
		Use:   "add FILE",
		Short: "Queue the nodes that a file names, or standard input if FILE is -",
		Example: `  ckecli reboot-queue add nodes.txt
  kubectl get nodes -l rack=7 | ckecli reboot-queue add -`,
		Args: exactly(1),
		RunE: a.run(func(s *session, args []string) error { return s.addReboots(args[0]) }),
	}
	cancelAll := m.command("cancel-all", "Cancel every entry", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, m.entries(s), s.cancelEntry)
		return err
	})
	cmd := m.group("Drain nodes, reboot them and give them back", add, m.dropCommand("cancel", "Cancel an entry, and undo its cordon"), cancelAll)
	cmd.Aliases = []string{"rq"}
	return cmd
}

func (s *session) addReboots(path string) error {
	words, err := s.readWords(path)
	if err != nil {
		return err
	}
	if len(s.state.Cluster.Reboot.RebootCommand) == 0 {
		return errors.New("cluster.yml has no reboot.reboot_command; add one, and store it with `ckecli cluster set`")
	}
	view, err := s.view(false)
	if err != nil {
		return err
	}
	nodes, err := choice{words: words}.nodes(s, view)
	if err != nil {
		return err
	}
	var made, waiting []*cked.Entry
	err = s.retry(func() error {
		made, waiting = nil, nil
		first, latest := s.state.NextIndex[cked.Reboots], s.state.Latest(cked.Reboots)
		for _, node := range nodes {
			// One that has yet to run its command gives all that a second reboot would.
			if e := latest[node.Name]; e != nil && (e.Status == cked.Queued || e.Status == cked.Draining) {
				waiting = append(waiting, e)
				continue
			}
			e := cked.NewReboot(first+int64(len(made)), node, addressOf(node, words), s.event(cked.EventRequested, ""))
			e.Request, made = first, append(made, e)
		}
		return s.store.Commit(s.ctx, "", s.state, state.Change{Entries: made})
	})
	if err == nil {
		s.name("Queued already", waiting)
		s.name("Queued", made)
	}
	return err
}

// addressOf returns the address by which a node was named, or else its first.
func addressOf(node *corev1.Node, words []string) string {
	names := roster.Names(&cked.Entry{Node: node.Name, Machine: cked.MachineOf(node)})
	addresses := names[1:]
	if i := slices.IndexFunc(addresses, func(address string) bool { return slices.Contains(words, address) }); i >= 0 {
		return addresses[i]
	}
	if first := cked.MachineOf(node).Addresses; len(first) > 0 {
		return first[0]
	}
	return node.Name
}
