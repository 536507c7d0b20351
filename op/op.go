// Package op holds cked's operators, one to a file. Each acts on one node, checks that the world is
// still as its decision saw it, and never waits.
//
// The constructors serve the strategy package and take its internal types. They are not a stable
// interface; a program adds an operator of its own through a cked.Step.
package op

import (
	"context"
	"errors"
	"time"

	"github.com/cked/cked"
)

type runFunc func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error

// single is an operator of one command.
type single struct {
	name, node string
	command    cked.Commander
}

func newOperator(name, node string, c cked.Command, run runFunc) cked.Operator {
	return &single{name, node, command{c, run}}
}

func (o *single) Name() string      { return o.name }
func (o *single) Targets() []string { return []string{o.node} }

func (o *single) NextCommand() cked.Commander {
	next := o.command
	o.command = nil
	return next
}

type command struct {
	description cked.Command
	run         runFunc
}

func (c command) Command() cked.Command { return c.description }

func (c command) Run(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
	return c.run(ctx, inf, leaderKey)
}

// unhurried is a command that keeps its own time.
type unhurried struct{ command }

func (unhurried) Timeout() time.Duration { return 0 }

// amend notes on an entry something that has happened, whatever else has changed in it since.
// It is not for changes of status, which must give way to a cancel.
func amend(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, note func(*cked.Entry)) error {
	for e = e.Clone(); ; {
		note(e)
		err := inf.Entries().Save(ctx, leaderKey, e)
		if !errors.Is(err, cked.ErrChanged) {
			return err
		}
		if e, err = inf.Entries().Get(ctx, e.ID()); err != nil {
			return err
		}
	}
}
