// Package cli holds the commands of ckecli. They reach the server through etcd, or else through NodeRequests.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/version"
)

// errShort gives exit status 2. The command has already said why.
var errShort = errors.New("the outcome is not the one hoped for")

// errNeedsAction gives exit status 3. The command has already said why.
var errNeedsAction = errors.New("an entry needs action")

// Main runs ckecli, and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return Execute(ctx, newRoot(), args, stdin, stdout, stderr)
}

func newRoot() *cobra.Command {
	a := &app{flags: &config.Flags{}}
	root := group("ckecli", "Retire, maintain, reboot and repair Kubernetes nodes through a cked server",
		a.decommissionCommand(), a.maintenanceCommand(), a.planCommand(), a.auditCommand(), a.clusterCommand(), a.rebootCommand(), a.repairCommand(),
		a.sabakanCommand(), a.autoRepairCommand(),
		a.pauseCommand(), a.resumeCommand(),
		a.constraintsCommand(), a.rolloutCommand(), a.reportCommand(), a.historyCommand(), a.leaderCommand(), a.statusCommand(), a.stateCommand(),
		a.uninstallCommand(),
	)
	root.Example = `  ckecli plan worker-1
  ckecli decommission add worker-1 --wait`
	for _, name := range []string{"vault", "ca", "etcd", "kubernetes", "images", "resource", "ssh", "scp"} {
		root.AddCommand(&cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("%q belongs to CKE's installer, and cked installs nothing; use CKE's own ckecli for it", name)
		}})
	}
	LocationFlags(root.PersistentFlags(), a.flags)
	root.PersistentFlags().StringVar(&a.by, "by", "", "your `name` for timelines and the history, where the account is shared, as in cked's pod")
	root.PersistentFlags().VarP(&a.format, "output", "o", "table, json or yaml")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return root
}

// LocationFlags adds the flags that tell both programs where etcd and Kubernetes are.
func LocationFlags(set *pflag.FlagSet, flags *config.Flags) {
	set.StringVar(&flags.File, "config", "", "config `file` (default "+config.DefaultFile+", if it exists)")
	set.StringVar(&flags.DataDir, "data-dir", "", "`folder` of the embedded etcd (default $CKED_DATA_DIR, else one under $XDG_STATE_HOME/cked)")
	set.StringVar(&flags.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default as for kubectl)")
	set.StringVar(&flags.Context, "context", "", "`name` of the kubeconfig's context to use")
}

// Execute runs a program's command line, reports its error, and returns its exit status.
func Execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.Version, root.SilenceErrors, root.SilenceUsage = version.String(), true, true
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	out := &inert{raw: stdout}
	root.SetOut(out)
	root.SetErr(&inert{raw: stderr})
	root.SetFlagErrorFunc(usageError)
	err := root.ExecuteContext(ctx)
	switch err := out.overrule(err); {
	case err == nil:
		return 0
	case errors.Is(err, errShort):
		return 2
	case errors.Is(err, errNeedsAction):
		return 3
	default:
		fmt.Fprintf(root.ErrOrStderr(), "%s: %v\n", root.Name(), err)
		return 1
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// group returns a command that only holds others. Unlike cobra's own, it fails on a mistyped one.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("%q is not a command of %s; did you mean %s?", args[0], cmd.CommandPath(), strings.Join(near, " or "))
		}
		return usageError(cmd, fmt.Errorf("%q is not a command", args[0]))
	}
	cmd.AddCommand(commands...)
	for _, sub := range commands[:min(len(commands), 2)] {
		first, _, _ := strings.Cut(sub.Example, "\n")
		cmd.Example = strings.TrimPrefix(cmd.Example+"\n"+first, "\n")
	}
	return cmd
}

// between accepts least to most arguments.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, fmt.Errorf("the usage is `%s %s`", cmd.Parent().CommandPath(), cmd.Use))
		}
		return nil
	}
}

func exactly(n int) cobra.PositionalArgs { return between(n, n) }
