package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) rolloutStatusCommand() *cobra.Command {
	return a.onRollout("status", "Show a rollout's waves, what has failed, what is left and what it waits on", func(s *session, r *cked.Rollout) error {
		status := liveRolloutStatus(s, r)
		return render(s, status, func() { status.print(s.out) })
	})
}

func (r rolloutStatus) print(w io.Writer) {
	facts := table{{"Rollout:", r.Name}, {"Status:", string(r.Status)}, {"Work:", r.work()}, {"Started:", clock(r.StartedAt) + " by " + r.RequestedBy}}
	if r.Reason != "" {
		facts.add("Reason:", r.Reason)
	}
	facts.add("Nodes:", r.tally())
	if r.Status == cked.RolloutRunning && r.WaitsOn != "" {
		facts.add("Waits on:", r.WaitsOn)
	}
	facts.print(w, "")
	var active, failed, skipped, canaries, timeline table
	for _, n := range r.Nodes {
		switch {
		case n.Standing == rollout.Failed:
			failed.add(n.Name, n.note())
		case n.Standing == rollout.Skipped:
			skipped.add(n.Name, n.note())
		case n.Wave <= r.Wave && n.Entry != nil && !n.Entry.Status.Finished():
			active.add(n.Name, standing(n.Entry), n.note())
		}
	}
	for _, c := range r.Canaries {
		if c.WorkloadPods == 0 {
			canaries.add(c.Node, "runs no workload pod, so the soak shows only that the node works")
		} else {
			canaries.add(c.Node, "runs "+phrase.Count(c.WorkloadPods, "workload pod"))
		}
	}
	for _, event := range r.Timeline[max(len(r.Timeline)-maxShown, 0):] {
		timeline.add(clock(event.At), string(event.Kind), event.By, event.Message)
	}
	short := func(t table) table { return t.cut(false, "ckecli rollout status "+r.Name+" -o json") }
	section(w, "Waves", r.waveTable())
	section(w, "Failed", short(failed))
	section(w, "Under way", short(active))
	section(w, "Skipped", short(skipped))
	section(w, "Canaries", canaries)
	section(w, "Timeline", timeline)
	if len(r.NewlyMatching) > 0 {
		section(w, "Have come to match since the start, and are not part of the rollout", table{{strings.Join(r.NewlyMatching, ", ")}})
	}
	if len(r.advice()) > 0 {
		fmt.Fprintln(w)
	}
	r.printAdvice(w)
}

func (r rolloutStatus) printAdvice(w io.Writer) {
	for _, line := range r.advice() {
		fmt.Fprintln(w, line)
	}
}

func (r rolloutStatus) waveTable() (t table) {
	for i, c := range r.Waves {
		note := "not started"
		if i < r.Wave {
			note = c.tally()
		}
		t.add(strconv.Itoa(i+1), bar(c.Total-c.Left, c.Total), fmt.Sprintf("%d/%d", c.Total-c.Left, c.Total), note)
	}
	return t
}

func (a *app) rolloutWaitCommand() *cobra.Command {
	var limits waitLimits
	cmd := a.onRollout("wait", "Show progress by wave, until the rollout has ended or failed", func(s *session, r *cked.Rollout) error {
		if !atRest(s, s.rolloutStatus(r, nil)) {
			if err := s.needLeader(); err != nil {
				return err
			}
		}
		return waitForRollout(s, r, limits)
	})
	limits.flags(cmd)
	return cmd
}

// atRest reports whether a rollout has stopped, and the server has undone or finished all that it can.
func atRest(s *session, r rolloutStatus) bool {
	if r.Status == cked.RolloutRunning || r.Status == cked.RolloutPaused {
		return false
	}
	return !slices.ContainsFunc(r.openEntries(), func(e *cked.Entry) bool {
		pending := e.Status == cked.Cancelling || r.Status.Finished()
		return pending && !staysOut(e) && (e.Attempt == nil || e.Status == cked.Draining || !s.state.NeedsAction(e))
	})
}

// waitForRollout shows a rollout's progress until it is at rest, and says how it did.
func waitForRollout(s *session, r *cked.Rollout, limits waitLimits) error {
	display, status := newDisplay(s.speech()), s.rolloutStatus(r, nil)
	var shown, stuck []*cked.Entry
	var gone error
	since := stuckSince{}
	err := s.watch(limits.timeout, display, func() bool {
		if r, gone = s.rollout(status.Name); gone != nil {
			return true
		}
		status = s.rolloutStatus(r, nil)
		current := where(status.openEntries(), func(e *cked.Entry) bool { return r.WaveOf(e.Rollout.Position) <= r.Wave })
		// An entry that has just finished is shown once more.
		finished := where(s.current(shown), func(e *cked.Entry) bool { return e.Status.Finished() })
		display.lead(status.progressLines())
		display.show(s.rows(append(finished, current...)), false)
		shown = current
		if limits.failFast {
			stuck = since.update(s.state, where(current, func(e *cked.Entry) bool { return !e.Parked() }))
		}
		return atRest(s, status) || len(stuck) > 0
	})
	if err = cmp.Or(err, gone); err != nil && !errors.Is(err, errTimedOut) && !errors.Is(err, errInterrupted) {
		return err
	}
	if err := render(s, status, func() {}); err != nil {
		return err
	}
	sayHowItEnded(s, status)
	switch {
	case len(stuck) > 0:
		return s.needAction(stuck)
	case status.Status != cked.RolloutDone:
		return fmt.Errorf("%w: %w", errShort, cmp.Or(err, fmt.Errorf("the rollout is %s", status.Status)))
	}
	return nil
}

func (r rolloutStatus) progressLines() (headlines, waves []string) {
	headlines = []string{r.headline()}
	if r.WaitsOn != "" && r.Status != cked.RolloutFailed {
		headlines = append(headlines, "It waits on "+r.WaitsOn)
	}
	// The waves around the current one have to fit on a screen.
	const room = 8
	first := max(min(r.Wave-room/2, len(r.Waves)-room), 0)
	for _, line := range r.waveTable().lines()[first:min(first+room, len(r.Waves))] {
		waves = append(waves, "wave "+line)
	}
	return headlines, waves
}

func sayHowItEnded(s *session, r rolloutStatus) {
	var notes table
	for _, n := range r.Nodes {
		if n.Why != "" {
			notes.add(n.Name, string(n.Standing), n.Why)
		}
	}
	notes.cut(false, "ckecli rollout status "+r.Name+" -o json").print(s.speech(), "")
	r.printAdvice(s.speech())
	if r.Status.Finished() {
		s.say("It took %s. `ckecli report --rollout %s` has the record.", r.FinishedAt.Sub(r.StartedAt).Round(time.Second), r.Name)
	}
	if slices.ContainsFunc(r.Nodes, func(n rolloutNode) bool {
		return n.Entry != nil && n.Entry.Result == cked.Removed && !ranPostRemove(n.Entry)
	}) {
		s.say(stillRunning)
	}
}
