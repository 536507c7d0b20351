package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/rules/requests"
)

// Engine is a server that is ready to run.
type Engine interface {
	Run(context.Context) error
	Close()
}

// OneCommand returns `cked decommission`. prepare returns the engine to run for as long as the
// command takes, or nil if a server is running already.
func OneCommand(flags *config.Flags, prepare func(*cobra.Command) (Engine, error)) *cobra.Command {
	a := &app{flags: flags}
	cmd := &cobra.Command{
		Use:   "decommission NODE... | -l SELECTOR | -f FILE",
		Short: "Retire nodes with no server to set up: run the engine until they are done, and exit",
		Example: `  cked decommission worker-1 worker-2
  cked decommission -l rack=7 --surge`,
	}
	var cancel bool
	ad := a.newAdder(cmd)
	cmd.Flags().BoolVar(&cancel, "cancel", false, "cancel the named nodes' decommission instead, and wait until it is undone")
	cmd.Flags().VarP(&a.format, "output", "o", "table, json or yaml")
	_ = cmd.Flags().MarkHidden("wait")
	cmd.RunE = a.unopened(func(s *session, args []string) error {
		engine, err := prepare(cmd)
		if err != nil {
			return err
		}
		if engine != nil {
			defer engine.Close()
			defer s.close()
		}
		if err := s.open(); err != nil {
			return err
		}
		// The engine starts only once the request is stored, so bad input sets nothing going.
		entries, hoped, err := ad.store(s, args, cancel)
		if err != nil {
			return err
		}
		// A Node may also opt out once its entry is stored.
		goal := waitGoal{status: hoped, timeout: ad.timeout, hopeless: heldForOptOut}
		err = s.beside(engine, func() error { return s.waitFor(entries, goal) })
		s.sayWhatOptedOut(where(s.current(entries), heldForOptOut), "cked decommission")
		if engine != nil {
			s.sayWhatStandsStill()
		}
		return err
	})
	return cmd
}

// store writes the request or the cancel, and returns the status that its entries should end in.
func (ad *adder) store(s *session, args []string, cancel bool) ([]*cked.Entry, cked.Status, error) {
	if cancel {
		if len(args) == 0 {
			return nil, "", usageError(ad.cmd, errors.New("--cancel takes the names of the nodes"))
		}
		entries, err := s.cancelNamed(args, ad.Adopt)
		return entries, cked.Cancelled, err
	}
	if err := ad.prepare(s, args); err != nil {
		return nil, "", err
	}
	// It would wait for an approval that no script is going to give.
	supposed, _ := ad.entries(s)
	if optedOut := where(supposed, func(e *cked.Entry) bool { return requests.OptedOut(e, ad.view.Node(e.Node)) }); len(optedOut) > 0 {
		return nil, "", fmt.Errorf("the selector chooses nodes that have opted out with a do-not-disrupt annotation; leave them out, or retire them by name: `cked decommission %s`",
			strings.Join(entryNodes(optedOut), " "))
	}
	if slices.ContainsFunc(supposed, heldAsTooMany) {
		return nil, "", errors.New("the selector chooses more nodes than approve_above lets go unconfirmed; check them with `ckecli plan`, then pass --yes")
	}
	entries, err := ad.submit(s)
	return entries, cked.Done, err
}

func heldForOptOut(e *cked.Entry) bool { return requests.OptedOut(e, nil) }

// beside runs an engine, if there is one, for as long as work takes.
func (s *session) beside(engine Engine, work func() error) error {
	if engine == nil {
		return work()
	}
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(s.ctx)
	failure := make(chan error, 1)
	go func() {
		failure <- engine.Run(s.ctx)
		stop()
	}()
	err := work()
	stop()
	if failed := <-failure; failed != nil {
		return failed
	}
	return err
}

func (s *session) sayWhatStandsStill() {
	left := slices.Compact(entryNodes(where(open(s.queue(cked.Decommissions)), func(e *cked.Entry) bool { return e.Status != cked.Held })))
	if len(left) > 0 {
		names := strings.Join(left, " ")
		s.say("Unless another server runs, these stay as they are now. With the same flags:\n  to resume: cked decommission %s\n  to cancel: cked decommission --cancel %s", names, names)
	}
}
