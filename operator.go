package cked

import "context"

// Operator is one recorded piece of work: a series of commands.
type Operator interface {
	// Name is the operation's name in the history.
	Name() string
	// NextCommand returns the next command to run, or nil when there is none.
	NextCommand() Commander
	// Targets returns the names of the nodes it acts on.
	Targets() []string
}

// Commander is one command of an Operator.
//
// It must be idempotent, since a crash or a failure has its operator start again, and it must
// return when ctx ends. The deadline is 30 seconds away, unless the Commander has a method
// "Timeout() time.Duration" that gives another, or zero for none.
type Commander interface {
	Run(ctx context.Context, inf Infrastructure, leaderKey string) error
	Command() Command
}

// Command describes a Commander in the history.
type Command struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

// Step is work that every entry must pass at a HookPoint.
type Step struct {
	// Name tells the step from others at its point. Entries store it, so keep it stable.
	Name string
	// Next is asked what the entry needs. It runs inside the server's decision, so it must
	// answer at once and leave the entry as it is.
	//
	// An Operator is run in the background, at least once: the step is done when it succeeds,
	// and Next is asked again after a back-off when it fails. A Blocker makes the entry wait,
	// and Next is asked again within a few seconds. Neither means that the step is done.
	Next func(entry *Entry) (Operator, *Blocker)
}
