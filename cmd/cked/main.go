// Command cked is the server that retires nodes from a Kubernetes cluster.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/cli"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/server"
)

type options struct {
	config.Flags
	logOptions
	sessionTTL, interval time.Duration
	http, dashboard      string
	takeOver             string
	dashboardHosts       []string
	clusterFile          string
	allowUnknownKeys     bool
}

// gcPercent is how far the heap grows between collections, unless GOGC is set. Nearly all of it is the
// view of the cluster, which Go's default would have take twice its size.
const gcPercent = 65

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// well would wait five seconds before it passed a signal on, and the lead must be given up at once.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(cli.Execute(ctx, newRoot(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func newRoot() *cobra.Command {
	o := &options{}
	root := &cobra.Command{
		Use:   "cked",
		Short: "Run the server that retires, reboots and repairs Kubernetes nodes; ckecli drives it",
		Example: `  cked
  cked --config /etc/cked/config.yml --logformat json
  cked decommission worker-1`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q is not a command; run `cked` for the server, `cked decommission NODE...` or `cked maintenance start NODE...`", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			startup := beginStartup()
			s, err := o.newServer(cmd.Context(), slog.LevelInfo, nil)
			if err != nil {
				return err
			}
			defer s.Close()
			return serve(cmd.Context(), s, o, startup)
		},
	}
	flags := root.PersistentFlags()
	cli.LocationFlags(flags, &o.Flags)
	o.register(flags)
	flags.DurationVar(&o.sessionTTL, "session-ttl", config.DefaultSessionTTL, "how long a leader that has died keeps the others waiting")
	flags.DurationVar(&o.interval, "interval", config.DefaultInterval, "how often to look again when nothing has changed, and to ask sabakan")
	root.Flags().StringVar(&o.clusterFile, "cluster-file", "", "keep the stored cluster.yml in step with this `file`, such as a mounted ConfigMap")
	cli.AllowUnknownKeysFlag(root, &o.allowUnknownKeys)
	root.Flags().StringVar(&o.http, "http", "127.0.0.1:10180", "`address` of /health, /version and /metrics; empty for none")
	root.Flags().StringVar(&o.dashboard, "dashboard", "127.0.0.1:10181", "`address` of the read-only dashboard, which asks for no login; empty for none")
	root.Flags().StringVar(&o.takeOver, "take-over", "", "take the claim on the cluster from the server of the state with this `ID`")
	root.Flags().StringSliceVar(&o.dashboardHosts, "dashboard-host", nil, "a host `name` by which the dashboard is reached, besides localhost and IP addresses")

	root.AddCommand(cli.OneCommand(&o.Flags, o.newEngine), cli.OneCommandMaintenance(&o.Flags, o.newEngine))
	return root
}

func (o *options) newEngine(ctx context.Context, settings *cked.Cluster, finish <-chan struct{}) (cli.Engine, error) {
	// Progress and blockers say all that the log would.
	return o.newServer(ctx, slog.LevelError, settings, server.OneCommand(finish))
}

func (o *options) newServer(ctx context.Context, defaultLevel slog.Level, settings *cked.Cluster, options ...server.Option) (*server.Server, error) {
	log, err := o.open(defaultLevel)
	if err != nil {
		return nil, err
	}
	return server.New(ctx, server.Config{
		ConfigFile: o.File, DataDir: o.DataDir, Kubeconfig: o.Kubeconfig, Context: o.Context,
		SessionTTL: o.sessionTTL, Interval: o.interval, Logger: log, ClusterFile: o.clusterFile, Settings: settings,
		TakeOver: o.takeOver, AllowUnknownKeys: o.allowUnknownKeys,
	}, options...)
}
