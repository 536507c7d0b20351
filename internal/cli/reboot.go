package cli

import (
	"errors"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
)

func (a *app) rebootCommand() *cobra.Command {
	m := maintenance{a, cked.Reboots}
	var w waivers
	add := &cobra.Command{
		Use:   "add FILE",
		Short: "Queue the nodes that a file names, or standard input if FILE is -",
		Example: `  ckecli reboot-queue add nodes.txt
  kubectl get nodes -l rack=7 | ckecli reboot-queue add -`,
		Args: exactly(1),
		RunE: a.run(func(s *session, args []string) error { return s.addReboots(args[0], w) }),
	}
	w.registerAllow(add)
	cancelAll := m.command("cancel-all", "Cancel every entry", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, m.entries(s), s.cancelEntry)
		return err
	})
	cmd := m.group("Drain nodes, reboot them and give them back", add, m.dropCommand("cancel", "Cancel an entry, and undo its cordon"), cancelAll)
	cmd.Aliases = []string{"rq"}
	return cmd
}

func (s *session) addReboots(path string, w waivers) error {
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
		var amended []*cked.Entry
		first, latest := s.state.NextIndex[cked.Reboots], s.state.Latest(cked.Reboots)
		for _, node := range nodes {
			// One that has yet to run its command gives all that a second reboot would.
			if e := latest[node.Name]; e != nil && (e.Status == cked.Held || e.Status == cked.Queued || e.Status == cked.Draining) {
				waiting = append(waiting, e)
				next := e.Clone()
				if next.Status == cked.Held {
					approve(s, next)
				}
				w.apply(s, next, node)
				if !reflect.DeepEqual(next, e) {
					amended = append(amended, next)
				}
				continue
			}
			e := cked.NewReboot(first+int64(len(made)), node, addressOf(node, words), s.event(cked.EventRequested, ""))
			w.apply(s, e, node)
			e.Request, made = first, append(made, e)
		}
		return s.store.Commit(s.ctx, "", s.state, state.Change{Entries: append(amended, made...)})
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
