package cli

import (
	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
)

func (a *app) rebootCommand() *cobra.Command {
	m := maintenance{a, cked.Reboots}
	r := &repeatable{Request: requests.Request{Queue: cked.Reboots}}
	add := &cobra.Command{
		Use:   "add FILE",
		Short: "Queue the nodes that a file names, or standard input if FILE is -",
		Example: `  ckecli reboot-queue add nodes.txt
  kubectl get nodes -l rack=7 | ckecli reboot-queue add -`,
		Args: exactly(1),
		RunE: a.run(func(s *session, args []string) error { return s.addReboots(args[0], r) }),
	}
	allowFlag(add, &r.Waivers)
	r.remarkFlags(add)
	r.notFoundFlag(add)
	cancelAll := m.command("cancel-all", "Cancel every entry", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, m.entries(s), s.cancelEntry)
		return err
	})
	cmd := m.group("Drain nodes, reboot them and give them back", add, m.dropCommand("cancel", "Cancel an entry, and undo its cordon"), cancelAll)
	cmd.Aliases = []string{"rq"}
	return cmd
}

func (s *session) addReboots(path string, r *repeatable) error {
	words, err := s.readWords(path)
	if err != nil {
		return err
	}
	if err := r.validate(s); err != nil {
		return err
	}
	view, err := s.view(false)
	if err != nil {
		return err
	}
	nodes, err := r.skipMissing(s, view, choice{words: words}).nodes(s, view)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		r.Targets = append(r.Targets, requests.Target{Node: node, Address: requests.AddressOf(node, words)})
	}
	out, err := r.store(s, view)
	if err == nil {
		s.name("Queued already", out.Merged)
		s.name("Queued", out.Made)
		s.warnIfLeaderless()
	}
	return err
}
