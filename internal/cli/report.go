package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/rollout"
)

func (a *app) reportCommand() *cobra.Command {
	var batch, name string
	var since time.Time
	cmd := &cobra.Command{
		Use:   "report --batch NAME | --rollout NAME | --since TIME",
		Short: "Write up work for a change ticket: who, when, how long, what moved, what it waited on and what was waived",
		Example: `  ckecli report --rollout kernel-6.12
  ckecli report --since 7d -o json`,
		Args: exactly(0),
	}
	flags := cmd.Flags()
	flags.StringVar(&batch, "batch", "", "report on the batch with this `name`, in every queue")
	flags.StringVar(&name, "rollout", "", "report on the rollout with this `name`")
	timeFlag(cmd, &since, "since", ago, "report on the entries that were open at or after this `time`, such as 24h or 2030-01-31")
	flags.FuncP("output", "o", "`format`: markdown, json or yaml (default markdown)", func(text string) error {
		if a.format = format(strings.ToLower(text)); !slices.Contains([]format{"markdown", "md", asJSON, asYAML}, a.format) {
			return errors.New("use markdown, json or yaml")
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("rollout", a.completeRollouts())
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !exactlyOne(flags.Changed("batch"), flags.Changed("rollout"), flags.Changed("since")) {
			return usageError(cmd, errors.New("choose what to report on in one way: --batch NAME, --rollout NAME or --since TIME"))
		}
		return nil
	}
	cmd.RunE = a.run(func(s *session, _ []string) (err error) {
		r := &report{GeneratedAt: time.Now().UTC(), Batch: batch, Since: since, Nodes: []reportedNode{}}
		switch {
		case flags.Changed("rollout"):
			err = r.addRollout(s, name)
		case flags.Changed("batch"):
			err = r.addBatch(s)
		case since.After(r.GeneratedAt):
			err = fmt.Errorf("--since %s is in the future; give an earlier time, or a length of time such as 24h", clock(since))
		default:
			r.addEntries(s, where(s.state.Entries, func(e *cked.Entry) bool { return !e.Status.Finished() || !e.FinishedAt.Before(since) }))
		}
		if err != nil {
			return err
		}
		return render(s, r, func() { r.printMarkdown(s.out) })
	})
	return cmd
}

// report is the record of some work.
type report struct {
	GeneratedAt time.Time       `json:"generated_at"`
	Batch       string          `json:"batch,omitempty"`
	Since       time.Time       `json:"since,omitzero"`
	Rollout     *rolloutSummary `json:"rollout,omitempty"`
	// Timeline is the rollout's own.
	Timeline []cked.Event   `json:"timeline,omitempty"`
	Nodes    []reportedNode `json:"nodes"`
}

// reportedNode is one entry, or one node of a rollout with all the entries that it has had.
type reportedNode struct {
	Node    string `json:"node"`
	Wave    int    `json:"wave,omitempty"`
	Work    string `json:"work"`
	Outcome string `json:"outcome"`
	// Why explains a failure or a skip.
	Why         string    `json:"why,omitempty"`
	RequestedBy string    `json:"requested_by"`
	RequestedAt time.Time `json:"requested_at"`
	Reason      string    `json:"reason,omitempty"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	FinishedAt  time.Time `json:"finished_at,omitzero"`
	// Seconds run from StartedAt to FinishedAt.
	Seconds   int64          `json:"seconds"`
	PodsMoved int            `json:"pods_moved"`
	Pods      []string       `json:"pods"`
	Waits     []reportedWait `json:"waits"`
	Waived    []string       `json:"waived"`
	// Actions are what people did after the request.
	Actions    []cked.Event `json:"actions"`
	ClaimsLeft []string     `json:"claims_left,omitempty"`
	// Shortened says that the middle of its timeline has expired, so that pods and waits are missing.
	Shortened bool `json:"shortened,omitempty"`
}

type reportedWait struct {
	Reason  cked.Reason `json:"reason"`
	Object  string      `json:"object"`
	Seconds int64       `json:"seconds"`
}

func (r *report) addBatch(s *session) error {
	names := map[string]bool{}
	for _, e := range s.state.Entries {
		names[e.Batch] = true
	}
	if delete(names, ""); !names[r.Batch] {
		return fmt.Errorf("no entry is in the batch %.70q; %s", r.Batch, didYouMean(r.Batch, slices.Collect(maps.Keys(names)), "each queue's `list` shows its entries"))
	}
	r.addEntries(s, where(s.state.Entries, func(e *cked.Entry) bool { return e.Batch == r.Batch }))
	return nil
}

func (r *report) addEntries(s *session, entries []*cked.Entry) {
	slices.SortStableFunc(entries, func(a, b *cked.Entry) int { return a.RequestedAt.Compare(b.RequestedAt) })
	for _, e := range entries {
		n := newReportedNode(e.Node, e)
		n.add(s.row(e), r.GeneratedAt)
		r.Nodes = append(r.Nodes, n)
	}
}

func (r *report) addRollout(s *session, name string) error {
	stored, err := s.rollout(name)
	if err != nil {
		return err
	}
	status := s.rolloutStatus(stored, nil)
	r.Rollout, r.Timeline = &status.rolloutSummary, status.Timeline
	for _, listed := range status.Nodes {
		r.Nodes = append(r.Nodes, newReportedNode(listed.Name, stored.Template))
	}
	for _, e := range s.state.Entries {
		if stored.Made(e) {
			r.Nodes[e.Rollout.Position].add(s.row(e), r.GeneratedAt)
		}
	}
	for i, listed := range status.Nodes {
		n := &r.Nodes[i]
		// A node that was skipped after a failure has both reasons.
		n.Wave, n.Why = listed.Wave, strings.Join(addOnce(addOnce(nil, n.Why), listed.Why), "; ")
		switch listed.Standing {
		case rollout.Failed, rollout.Skipped, rollout.Unchanged:
			n.Outcome = string(listed.Standing)
		case rollout.Waiting:
			n.Outcome = "not done"
		case rollout.UnderWay, rollout.Passed:
			// Its entry says more.
		}
		if e := listed.Entry; e != nil && listed.Why != "" && (e.HandedOver() || e.Status == cked.Done) {
			n.Why += "; its entry is " + standing(e)
		}
	}
	return nil
}

func newReportedNode(node string, request *cked.Entry) reportedNode {
	n := reportedNode{
		Node: node, Work: string(request.Queue), RequestedBy: cmp.Or(request.RequestedBy, string(request.Source)), RequestedAt: request.RequestedAt, Reason: request.Reason,
		Pods: []string{}, Waits: []reportedWait{}, Waived: []string{}, Actions: []cked.Event{},
	}
	if request.Repair != nil {
		n.Work += " " + request.Repair.Operation
	} else if request.Maintenance != nil && request.Maintenance.Procedure != "" {
		n.Work = "procedure " + request.Maintenance.Procedure
	}
	return n
}

// add takes in an entry, which is newer than those before it.
func (n *reportedNode) add(e row, now time.Time) {
	n.Outcome, n.FinishedAt, n.ClaimsLeft = cmp.Or(string(e.Result), string(e.Outcome()), string(e.Status)), e.EndedAt(), e.ClaimsLeft
	admitted := slices.IndexFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == cked.EventAdmitted })
	n.StartedAt, n.Seconds, n.Shortened = e.StartedAt(), 0, n.Shortened || admitted < 0 && !e.AdmittedAt.IsZero()
	if !n.StartedAt.IsZero() && !n.FinishedAt.IsZero() {
		n.Seconds = int64(n.FinishedAt.Sub(n.StartedAt).Round(time.Second).Seconds())
	}
	if e.Attempt != nil && e.Attempt.Run != nil {
		n.Why = e.Attempt.Run.Failure
	}
	for _, reason := range e.Allow {
		n.waive(string(reason))
	}
	if len(e.MayLose) > 0 {
		n.waive("the loss of data that a prompt listed")
	}
	pods, unnamed := e.MovedPods()
	n.Pods, n.PodsMoved = append(n.Pods, pods...), n.PodsMoved+len(pods)+unnamed
	for i, event := range slices.Concat(e.Timeline, e.Waits) {
		switch {
		case event.Kind == cked.EventWaited:
			n.wait(reportedWait{event.Reason, event.Object, event.Seconds})
		case event.By != "" && i > 0:
			n.Actions = append(n.Actions, event)
		}
	}
	for _, b := range e.Blockers {
		n.wait(reportedWait{b.Reason, b.Object, now.Unix() - b.Since.Unix()})
	}
}

func (n *reportedNode) waive(what string) {
	if !slices.Contains(n.Waived, what) {
		n.Waived = append(n.Waived, what)
	}
}

func (n *reportedNode) wait(w reportedWait) {
	if i := slices.IndexFunc(n.Waits, func(old reportedWait) bool { return old.Reason == w.Reason && old.Object == w.Object }); i >= 0 {
		n.Waits[i].Seconds += w.Seconds
	} else if w.Seconds > 0 {
		n.Waits = append(n.Waits, w)
	}
}
