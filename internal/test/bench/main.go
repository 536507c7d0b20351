// Bench measures the built cked beside kubectl and the floor, and prints Markdown tables.
// docs/benchmarks.md gives the method of each row.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cked/cked/internal/test/testcluster/large"
)

// options are the command line.
type options struct {
	bin, rows  string
	profile    string
	runs       int
	rollout    int
	bulk, size int
	churn      time.Duration
}

// A row is a workload, the ways in which it is run, and what is expected of them.
type row struct {
	title   string
	trials  []*trial
	targets func() []target
}

type namedRow struct {
	name string
	make func(options) row
}

var rows = []namedRow{
	{"rack", rackRow}, {"paced", pacedRow}, {"bulk", bulkRow}, {"rollout", rolloutRow},
	{"failover", failoverRow}, {"decide", decideRow}, {"large", largeRow},
}

func rowNames() []string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the `folder` of the built cked and ckecli")
	flag.StringVar(&o.rows, "rows", "all", "what to measure: all, or some of "+strings.Join(rowNames(), ","))
	flag.StringVar(&o.profile, "profile", "", "a `folder` for the server's CPU profile and the audited requests of each trial's last run")
	flag.IntVar(&o.runs, "runs", 3, "how many runs each median is taken from; what mostly sleeps runs once")
	flag.IntVar(&o.bulk, "bulk", 200, "how many empty `nodes` the bulk row retires")
	flag.IntVar(&o.rollout, "rollout", 100, "how many `nodes` the rollout row has")
	flag.IntVar(&o.size, "large", 5000, "how many `nodes` the large row has, each with 30 pods")
	flag.DurationVar(&o.churn, "churn", time.Minute, "how long the pod churn lasts in the large row")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if kubeconfig := os.Getenv(bareWatchVariable); kubeconfig != "" {
		err = bareWatch(ctx, kubeconfig)
	} else {
		err = run(ctx, o, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	o.bin = cmp.Or(o.profile, o.bin)
	chosen, err := o.choose()
	if err == nil && o.profile != "" {
		err = buildForProfile(ctx, o.profile)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s. Runs: %d. A figure is their median unless it says otherwise, with the range in brackets.\n", hardware(), o.runs)
	for _, r := range chosen {
		// The trials take turns, so that a busy spell of the machine does not fall on one of them.
		for i := range o.runs {
			for _, t := range r.trials {
				if t.once && i > 0 {
					continue
				}
				began := time.Now()
				fmt.Fprintf(os.Stderr, "%s: %s, run %d of %d ... ", r.title, t.name, i+1, o.runs)
				if err := t.runOnce(ctx, o.profilePath(r, t)); err != nil {
					return err
				}
				fmt.Fprintln(os.Stderr, time.Since(began).Round(time.Second))
			}
		}
		r.print(out)
	}
	return nil
}

func (o options) choose() ([]row, error) {
	switch {
	case o.runs < 1 || o.bulk < 1 || o.rollout < 1 || o.churn < time.Second:
		return nil, fmt.Errorf("-runs is %d, -bulk %d, -rollout %d and -churn %s; use at least 1, 1, 1 and 1s", o.runs, o.bulk, o.rollout, o.churn)
	case o.size < large.MinNodes || o.size%10 != 0:
		return nil, fmt.Errorf("-large is %d; use a multiple of ten, from %d", o.size, large.MinNodes)
	}
	names := strings.Split(o.rows, ",")
	if o.rows == "all" {
		names = rowNames()
	}
	var chosen []row
	for _, name := range names {
		i := slices.Index(rowNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("-rows: %q is not a row; use all, or some of %s", name, strings.Join(rowNames(), ","))
		}
		chosen = append(chosen, rows[i].make(o))
	}
	return chosen, nil
}
