// Demo retires a rack of nodes from a cluster on loopback, with the built cked and ckecli.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/loopback"
)

const (
	rackSize = 4
	replicas = 3 * rackSize
	app      = "web"
	// solo has one replica, and no PodDisruptionBudget.
	solo     = "solo"
	settings = "decommission: {max_concurrent: 100%}\n"
)

func main() {
	bin := flag.String("bin", "bin", "the `folder` of the built cked and ckecli")
	keep := flag.Bool("keep", false, "keep the cluster running until Ctrl-C, to explore it")
	flag.Parse()

	interrupt, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(interrupt, *bin, *keep)
	interrupted := interrupt.Err() != nil
	stop()
	switch {
	case err == nil:
		fmt.Println("\nThe cluster is stopped and its files are deleted.")
	case interrupted:
		fmt.Println("\nInterrupted. The cluster is stopped and its files are deleted.")
		os.Exit(130)
	default:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(interrupt context.Context, bin string, keep bool) error {
	ctx, fail := context.WithCancelCause(interrupt)
	defer fail(nil)
	fmt.Println("Starting etcd, kube-apiserver, the controller manager and the scheduler, with simulated kubelets.")
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	install, err := cluster.Install(bin)
	if err != nil {
		return err
	}
	port, err := loopback.Reserve("127.0.0.1")
	if err != nil {
		return err
	}
	defer port.Release()
	install.Dashboard = port.String()
	d := demo{cluster, install}
	if err := d.setUp(ctx, fail); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := d.retireRack(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if !keep {
		return nil
	}
	d.invite()
	if <-ctx.Done(); interrupt.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

type demo struct {
	cluster *testcluster.Cluster
	install *testcluster.Install
}

func (d demo) setUp(ctx context.Context, fail func(error)) error {
	fmt.Printf("Starting cked, 3 racks of %d nodes, %d replicas of %q under a PodDisruptionBudget of maxUnavailable: 1, and one of %q with none.\n",
		rackSize, replicas, app, solo)
	if _, err := d.cluster.AddRacks(ctx, rackSize, app); err != nil {
		return err
	}
	if err := d.cluster.Deployment(ctx, solo, 1, testcluster.Preferring(testcluster.RackLabel, "a")); err != nil {
		return err
	}
	if err := d.cluster.WaitReady(ctx, solo, 1); err != nil {
		return err
	}
	d.cluster.SetDelays(testcluster.RackDelays)
	if _, err := d.install.Serve(ctx, testcluster.CkedUser, fail); err != nil {
		return err
	}
	fmt.Printf("The dashboard is at http://%s/ while the demo runs; `make demo ARGS=-keep` leaves it up.\n", d.install.Dashboard)
	return d.install.SetCluster(ctx, []byte(settings))
}

func (d demo) retireRack(ctx context.Context) error {
	watcher, err := d.cluster.WatchReady(ctx)
	if err != nil {
		return err
	}
	const rack = testcluster.RackLabel + "=a"
	for _, line := range []string{"plan -l " + rack, "decommission add -l " + rack + " --yes --wait", "history -o table"} {
		fmt.Printf("\n$ ckecli %s\n", line)
		cmd := d.install.Command(ctx, strings.Fields(line)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("ckecli %s: %w", line, err)
		}
	}
	if err := d.cluster.WaitReady(ctx, app, replicas); err != nil {
		return err
	}
	report, err := watcher.Report(ctx)
	if err != nil {
		return err
	}
	const line = "%s. Pods moved: %d. Fewest Ready replicas at any instant: %d of %d.\n"
	fmt.Printf("\n"+line, app+", under a PodDisruptionBudget", report.Created[app], report.Fewest[app], replicas)
	fmt.Printf(line, solo+", with none", report.Created[solo], report.Fewest[solo], 1)
	return nil
}

// invite prints the lines with which to explore the cluster.
func (d demo) invite() {
	fmt.Printf(`
The cluster keeps running, with the dashboard at http://%s/. In another terminal:

  alias kubectl="%s"
  alias ckecli="%s"

  kubectl get nodes,pods -o wide
  ckecli decommission show node-a1
  ckecli plan node-b1
  ckecli decommission add node-b1 --surge --wait

Press Ctrl-C here to stop it.
`, d.install.Dashboard, quoted(d.cluster.Kubectl, "--kubeconfig="+d.cluster.Kubeconfig), quoted(d.install.Command(context.Background()).Args...))
}

func quoted(words ...string) string { return "'" + strings.Join(words, "' '") + "'" }
