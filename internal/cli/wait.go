package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// waitLimits is the flags that end a wait early.
type waitLimits struct {
	timeout  time.Duration
	failFast bool
}

func (l *waitLimits) flags(cmd *cobra.Command) {
	failFastFlag(cmd, &l.failFast)
	cmd.Flags().Func("timeout", "wait no longer than this `duration`, such as 30m; the entries stay open (default no limit)", func(text string) (err error) {
		if l.timeout, err = time.ParseDuration(text); err != nil || l.timeout < 0 {
			return errors.New("use a length of time such as 30m")
		}
		return nil
	})
}

func (v verbs) waitCommand() *cobra.Command {
	var limits waitLimits
	cmd := &cobra.Command{
		Use:     "wait [NODE... | -l SELECTOR | --batch NAME]",
		Short:   "Show progress until nodes are done; by default, all that have an open entry",
		Example: v.examples("wait", "wait --batch rack-7 --timeout 2h"),
	}
	sc := v.newScope(cmd)
	limits.flags(cmd)
	cmd.RunE = v.runAnywhere(func(s *session, args []string) error {
		sc.all = !sc.given(args)
		entries, err := sc.entries(s, args)
		goal := waitGoal{status: cked.Done, orLent: true, waitLimits: limits}
		if err == nil && slices.ContainsFunc(entries, goal.awaits) {
			err = s.needLeader()
		}
		if err != nil {
			return err
		}
		return s.waitFor(entries, goal)
	})
	return cmd
}

// waitGoal says when a wait is over.
type waitGoal struct {
	// status is the one that the entries should end in.
	status cked.Status
	// orLent and orCancelled say that such an entry has come far enough too.
	orLent, orCancelled bool
	waitLimits
	// hopeless, if set, picks the open entries that are not waited for.
	hopeless func(*cked.Entry) bool
	// endsAll, if set, picks the entries that need action and hold up the rest. The wait ends once none of those is at work.
	endsAll func(*cked.Entry) bool
}

func (g waitGoal) reached(e *cked.Entry) bool {
	return e.Status == g.status && e.Result != cked.Failed || g.orLent && e.Lent() || g.orCancelled && e.Status == cked.Cancelled
}

func (g waitGoal) awaits(e *cked.Entry) bool {
	return !e.Status.Finished() && !g.reached(e) && (g.hopeless == nil || !g.hopeless(e))
}

// waitFor shows the progress of entries until they have finished, and says how they did.
func (s *session) waitFor(entries []*cked.Entry, goal waitGoal) error {
	started, display := time.Now(), newDisplay(s.speech())
	var stuck []*cked.Entry
	since := stuckSince{}
	err := s.watch(goal.timeout, display, func() bool {
		entries = s.current(entries)
		awaited := where(entries, goal.awaits)
		if goal.failFast {
			stuck = since.update(s.state, awaited)
		}
		if goal.endsAll != nil && !slices.ContainsFunc(awaited, func(e *cked.Entry) bool { return e.Attempt != nil && !goal.endsAll(e) }) {
			// Its blocker, which says why, is stored a moment after the entry.
			explained := func(e *cked.Entry) bool {
				return goal.endsAll(e) && s.state.NeedsAction(e) && !slices.Contains(stuck, e)
			}
			stuck = append(stuck, where(awaited, explained)...)
		}
		display.show(s.rows(entries), len(awaited) == 0)
		return len(awaited) == 0 || len(stuck) > 0
	})
	display.show(s.rows(entries), true)
	if err != nil && !errors.Is(err, errTimedOut) && !errors.Is(err, errInterrupted) {
		return err
	}
	if err := render(s, s.rows(entries), func() {}); err != nil {
		return err
	}
	reached, words := where(entries, goal.reached), string(goal.status)
	if lent := len(where(reached, (*cked.Entry).Lent)); goal.status == cked.InMaintenance || lent > 0 && lent == len(reached) {
		words = "drained"
	} else if lent > 0 {
		words += " or drained"
	}
	s.say("%d of %s %s in %s.", len(reached), phrase.Count(len(entries), "node"), words, time.Since(started).Round(100*time.Millisecond))
	if left := where(open(entries), func(e *cked.Entry) bool { return !goal.reached(e) }); len(left) > 0 {
		s.say("Still open: %s. %s says what it waits on.", phrase.List(entryNodes(left)), showsEntry(left[0]))
	}
	if slices.ContainsFunc(entries, func(e *cked.Entry) bool { return e.Result == cked.Removed && !ranPostRemove(e) }) {
		s.say(stillRunning)
	}
	if len(stuck) > 0 {
		return s.needAction(stuck)
	}
	if len(reached) < len(entries) {
		return fmt.Errorf("%w: %w", errShort, cmp.Or(err, errors.New("some entries ended otherwise")))
	}
	return nil
}

// current returns entries as the state now has them. One that has expired stays as it was.
func (s *session) current(entries []*cked.Entry) []*cked.Entry {
	fresh := make([]*cked.Entry, len(entries))
	for i, e := range entries {
		fresh[i] = cmp.Or(s.state.Entry(e.ID()), e)
	}
	return fresh
}

const stillRunning = "Deleting a Node does not stop its machine or its bill: power it off, or set a post_remove hook."

// ranPostRemove reports whether a hook or a step has seen to the machine.
func ranPostRemove(e *cked.Entry) bool {
	return slices.ContainsFunc(e.Timeline, func(event cked.Event) bool {
		return event.Kind == cked.EventStep && event.Point == cked.PostRemove
	})
}
