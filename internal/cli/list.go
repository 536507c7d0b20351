package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// row is an entry as -o json shows it.
type row struct {
	*cked.Entry
	state.Progress
	// NodeRequests is set if the entry is known only by those.
	NodeRequests []string `json:"node_requests,omitempty"`
	// KnownPodsLeft stands in for PodsLeft, and is nil if that is unknown. The server counts no pods for a held entry.
	KnownPodsLeft *int `json:"pods_left,omitempty"`
}

func (s *session) row(e *cked.Entry) row {
	var r row
	r.Entry, r.Progress = s.state.Shown(e)
	if s.remote != nil {
		r.Entry, r.NodeRequests = s.remote.Shown(r.Entry)
	} else if e.Status != cked.Held {
		r.KnownPodsLeft = new(r.PodsLeft)
	}
	if r.Blockers == nil {
		r.Blockers = []cked.Blocker{}
	}
	return r
}

func (s *session) rows(entries []*cked.Entry) []row {
	rows := make([]row, len(entries))
	for i, e := range entries {
		rows[i] = s.row(e)
	}
	return rows
}

// standing is an entry's status, with what qualifies it.
func standing(e *cked.Entry) string {
	switch {
	case e.Status == cked.Done && e.Result != "":
		return fmt.Sprintf("%s (%s)", e.Status, e.Result)
	case e.Status == cked.Cancelled && e.Cleared():
		return fmt.Sprintf("%s (it had %s)", e.Status, e.Outcome())
	case e.StaysParked():
		return fmt.Sprintf("%s (parked)", e.Status)
	case e.Status == cked.Draining && e.Attempt.Stalled:
		return fmt.Sprintf("%s (stalled)", e.Status)
	}
	return string(e.Status)
}

// chief returns the blocker that a person should hear of first, or nil.
func (r row) chief() *cked.Blocker {
	if len(r.Blockers) == 0 {
		return nil
	}
	i := slices.IndexFunc(r.Blockers, func(b cked.Blocker) bool { return b.NeedsAction })
	if i < 0 && r.Entry != nil && r.Requeues > 0 {
		// What ended its last attempt says more than the wait for its next one.
		i = slices.IndexFunc(r.Blockers, func(b cked.Blocker) bool { return b.Reason != cked.ReasonBudget })
	}
	return &r.Blockers[max(i, 0)]
}

// waitsOn names the chief blocker.
func (r row) waitsOn() string {
	b := r.chief()
	if b == nil {
		return ""
	}
	text := string(b.Reason)
	if b.Object != r.Node {
		text += " " + b.Subject()
	}
	if more := len(r.Blockers) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// workOf says what an entry orders beyond what its queue does, if anything.
func workOf(e *cked.Entry) string {
	switch {
	case e.Repair != nil:
		return fmt.Sprintf("%s, step %d", e.Repair.Operation, e.Repair.Step+1)
	case e.Maintenance == nil:
		return ""
	}
	words := []string{cmp.Or(e.Maintenance.Procedure, "manual")}
	for _, key := range slices.Sorted(maps.Keys(e.Maintenance.Params)) {
		words = append(words, key+"="+e.Maintenance.Params[key])
	}
	return strings.Join(words, " ")
}

func (v verbs) listCommand() *cobra.Command {
	var batch string
	all := !v.queue.SharedWithCKE()
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the entries, finished ones included, oldest first",
		Example: v.examples("list", "list --batch rack-7 -o json"),
		Args:    exactly(0),
	}
	cmd.Flags().StringVar(&batch, "batch", "", "list only the batch with this `name`, finished entries included")
	if !all {
		cmd.Short = "List the entries, and what each waits on"
		cmd.Flags().BoolVar(&all, "all", false, "list those that have left the queue too; the JSON is then cked's, and not CKE's")
	}
	cmd.RunE = v.runAnywhere(func(s *session, _ []string) (err error) {
		entries := s.queue(v.queue)
		if cmd.Flags().Changed("batch") {
			if entries, err = v.batch(s, batch); err != nil {
				return err
			}
		} else if !all {
			return v.listAsCKE(s)
		}
		rows := s.rows(entries)
		return render(s, rows, func() { entryTable(rows).print(s.out, "") })
	})
	return cmd
}

func entryTable(rows []row) table {
	t := table{{"INDEX", "NODE", "WORK", "STATUS", "SOURCE", "BATCH", "AGE", "PODS LEFT", "WAITS ON"}}
	for _, r := range rows {
		podsLeft := "-"
		if r.KnownPodsLeft != nil {
			podsLeft = strconv.Itoa(r.PodsLeft)
		}
		t.add(strconv.FormatInt(r.Index, 10), r.Node, workOf(r.Entry), standing(r.Entry), string(r.Source), cmp.Or(r.Batch, "-"),
			age(r.RequestedAt), podsLeft, r.waitsOn())
	}
	if !slices.ContainsFunc(rows, func(r row) bool { return workOf(r.Entry) != "" }) {
		for i := range t {
			t[i] = slices.Delete(t[i], 2, 3)
		}
	}
	return t
}
