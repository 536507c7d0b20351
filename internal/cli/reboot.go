package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

func (a *app) rebootCommand() *cobra.Command {
	v := verbs{a, cked.Reboots}
	add := &cobra.Command{
		Use:     "add NODE... | -l SELECTOR | FILE",
		Example: v.examples("add worker-1 --wait", "add -l rack=7 --batch rack-7 --not-before 8h", "add nodes.txt"),
	}
	ad := v.newAdder(add)
	add.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && namesFile(args[0]) && !add.Flags().Changed("file") {
			ad.asCKE = true
			if err := add.Flags().Set("file", args[0]); err != nil {
				return err
			}
			args = nil
		}
		return v.runAnywhere(ad.add)(cmd, args)
	}
	cancelAll := v.command("cancel-all", "Cancel every entry", func(s *session, _ []string) error {
		_, err := s.store.Amend(s.ctx, v.inQueue(s), s.cancelEntry)
		return err
	})
	cmd := v.ckeGroup("Drain nodes, reboot them and give them back", add, v.waitCommand(), cancelAll)
	cmd.Aliases = []string{"rq"}
	return cmd
}

// namesFile reports whether the one argument of `add` is CKE's file. No node's name has a slash.
func namesFile(arg string) bool {
	info, err := os.Stat(arg)
	return arg == "-" || strings.Contains(arg, "/") || err == nil && !info.IsDir()
}
