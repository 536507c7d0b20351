package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/quorum"
	"github.com/cked/cked/internal/rules/roster"
)

// runProgram is the one way in which hooks, reboots and repairs run a command. Anything but exit
// status 0 is an error that quotes the last line of output.
func runProgram(ctx context.Context, inf cked.Infrastructure, p cked.Program) (cked.Exit, error) {
	exit, err := inf.Run(ctx, p)
	switch {
	case err != nil && exit.LastLine != "":
		err = fmt.Errorf("%s (%w)", exit.LastLine, err)
	case err == nil && exit.Status != 0:
		err = errors.New(cmp.Or(exit.LastLine, fmt.Sprintf("%s exited with status %d", cked.CommandLine(p.Args), exit.Status)))
	}
	return exit, err
}

// programOperator returns an operator whose command keeps its own time. The history names only
// the program, as its arguments may hold secrets.
func programOperator(name, commandName string, e *cked.Entry, args cked.CommandLine, run runFunc) cked.Operator {
	return &single{name, e.Node, unhurried{command{cked.Command{Name: commandName, Target: args.String()}, run}}}
}

// MachineCommand is a command of a reboot, repair or procedure.
type MachineCommand struct {
	// Setting is its name in cluster.yml.
	Setting string
	Args    cked.CommandLine
	Timeout time.Duration
	// LikeHook has it read the entry on its standard input. Otherwise it gets the machine's address appended.
	LikeHook bool
	// Node is the machine's Node as the cache showed it, if it has one.
	Node *corev1.Node
}

func (c MachineCommand) program(e *cked.Entry, more ...string) cked.Program {
	if c.LikeHook {
		return cked.Program{Args: c.Args, Stdin: input(e, cked.MetadataOf(c.Node)), Env: environment(e), Timeout: c.Timeout}
	}
	// confirm has made sure that there is one.
	address, _ := roster.CommandAddress(e)
	return cked.Program{Args: slices.Concat(c.Args, []string{address}, more), Env: environment(e), Timeout: c.Timeout}
}

// confirm makes sure, by fresh reads, that the command would reach the entry's machine, and that its
// node is empty if r is given. It returns the Node, or nil if the machine has none.
func (c MachineCommand) confirm(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, r *Removal) (node *corev1.Node, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	switch {
	case r != nil:
		node, err = r.inspect(ctx, inf)
	case e.Machine.UID != "":
		node, err = readAdmitted(ctx, inf, e, c.Node)
	default:
		// The machine may have registered again a moment ago, at another address.
		node, err = confirmNode(ctx, inf, e.Node, c.Node, sameMachineAndHealth)
	}
	if err == nil {
		err = confirmAddress(ctx, inf, e, node)
	}
	if err != nil {
		return nil, &work.Refusal{Reason: cked.ReasonAPIError, Object: e.Node, Err: err}
	}
	return node, nil
}

// operator returns one that confirms the machine, and then runs a command that does not disrupt it.
func (c MachineCommand) operator(name, commandName string, e *cked.Entry, run runFunc) cked.Operator {
	return programOperator(name, commandName, e, c.Args, func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
		if _, err := c.confirm(ctx, inf, e, nil); err != nil {
			return err
		}
		return run(ctx, inf, leaderKey)
	})
}

func (c MachineCommand) refusal(err error, notYet bool) error {
	return &work.Refusal{Reason: cked.ReasonHook, Object: c.Setting, NotYet: notYet, Err: err}
}

// check runs a command that prints true or false.
func (c MachineCommand) check(ctx context.Context, inf cked.Infrastructure, e *cked.Entry, more ...string) error {
	exit, err := runProgram(ctx, inf, c.program(e, more...))
	if answer := strings.TrimSpace(exit.Stdout); err == nil && answer != "true" {
		return fmt.Errorf("it prints %.40q, and has yet to print true", c.Args.Redact(answer))
	}
	return err
}

// disrupt stores that a command is about to run on a machine, runs it, and stores how it ended.
// If r is given, a fresh read must first show the node empty, and on the boot it had before.
func (c MachineCommand) disrupt(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, status cked.Status, r *Removal, now time.Time) error {
	e = e.Clone()
	run := cked.Run{StartedAt: now.UTC(), Tries: 1}
	if last := e.Attempt.Run; last != nil {
		run.Tries, run.BootID = last.Tries+1, last.BootID
	}
	node, err := c.confirm(ctx, inf, e, r)
	if err != nil {
		return err
	}
	if r != nil {
		if run.Tries == 1 || status != cked.Rebooting {
			run.BootID = node.Status.NodeInfo.BootID
		} else if run.BootID != node.Status.NodeInfo.BootID {
			return fmt.Errorf("the Node %s has rebooted: %w", e.Node, work.ErrStale)
		}
	}
	if err := confirmQuorum(ctx, inf, e); err != nil {
		return err
	}
	if err := e.SetStatus(status); err != nil {
		return err
	}
	e.Attempt.Run = &run
	e.Note(cked.Event{At: now, Kind: cked.EventCommand, Message: c.Setting + " started"})
	if err := inf.Entries().Save(ctx, leaderKey, e); err != nil {
		return err
	}
	_, failure := runProgram(ctx, inf, c.program(e))
	return c.conclude(ctx, inf, leaderKey, e, failure, func(run *cked.Run) *cked.Outcome { return &run.Command })
}

// confirmQuorum makes sure, by a fresh look, that etcd can do without a control-plane node for a while.
func confirmQuorum(ctx context.Context, inf cked.Infrastructure, e *cked.Entry) error {
	if !e.Machine.ControlPlane && e.Machine.UID != "" || inf.Members() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	members, err := inf.Members().List(ctx)
	switch {
	case err == nil:
		err = quorum.SurvivesOutage(members, e)
	// A node that is down must be repairable while etcd is too.
	case !e.Attempt.Slot:
		err = nil
	}
	if err != nil {
		return noQuorum(err)
	}
	return nil
}

const readTimeout = 30 * time.Second

// conclude stores the outcome of one part of an entry's Run, and returns the failure.
func (c MachineCommand) conclude(ctx context.Context, inf cked.Infrastructure, leaderKey string, e *cked.Entry, failure error, part func(*cked.Run) *cked.Outcome) error {
	// A command that was cut short has not failed.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := amend(ctx, inf, leaderKey, e, func(e *cked.Entry) {
		if e.Attempt == nil || e.Attempt.Run == nil {
			return
		}
		if *part(e.Attempt.Run) = cked.OutcomeOK; failure != nil {
			*part(e.Attempt.Run), e.Attempt.Run.Failure = cked.OutcomeFailed, c.Setting+": "+failure.Error()
		}
	})
	if err == nil && failure != nil {
		return &work.Refusal{Reason: cked.ReasonHook, Object: c.Setting, NotYet: true, Final: e.Maintenance != nil, Err: failure}
	}
	return err
}

func checkPart(run *cked.Run) *cked.Outcome { return &run.Check }
