package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func (a *app) decommissionCommand() *cobra.Command {
	cmd := group("decommission", "Retire nodes, and follow or steer their way out",
		a.addCommand(), a.listCommand(), a.showCommand(), a.waitCommand(), a.approveCommand(), a.cancelCommand(), a.forgetCommand())
	cmd.AddCommand(a.queueSwitch(cked.Decommissions)...)
	return cmd
}

// row is an entry as -o json shows it.
type row struct {
	*cked.Entry
	state.Progress
}

func (s *session) row(e *cked.Entry) row {
	var r row
	r.Entry, r.Progress = s.state.Shown(e)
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
	case e.Status == cked.Draining && e.Attempt.Stalled:
		return fmt.Sprintf("%s (stalled)", e.Status)
	}
	return string(e.Status)
}

// chief returns the blocker that a person should hear of first, or nil.
func (r row) chief() *cked.Blocker {
	for i, b := range r.Blockers {
		if b.NeedsAction {
			return &r.Blockers[i]
		}
	}
	if len(r.Blockers) == 0 {
		return nil
	}
	return &r.Blockers[0]
}

// waitsOn names the chief blocker.
func (r row) waitsOn() string {
	b := r.chief()
	if b == nil {
		return ""
	}
	text := string(b.Reason)
	if b.Object != r.Node {
		text += " " + b.Object
	}
	if more := len(r.Blockers) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func (a *app) listCommand() *cobra.Command {
	var batch string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the entries, finished ones included, oldest first",
		Example: `  ckecli decommission list
  ckecli decommission list --batch rack-7 -o json`,
		Args: exactly(0),
	}
	cmd.Flags().StringVar(&batch, "batch", "", "list only the batch with this `name`")
	cmd.RunE = a.run(func(s *session, _ []string) (err error) {
		entries := s.queue(cked.Decommissions)
		if cmd.Flags().Changed("batch") {
			if entries, err = s.batch(batch); err != nil {
				return err
			}
		}
		rows := s.rows(entries)
		return render(s, rows, func() {
			t := table{{"INDEX", "NODE", "STATUS", "SOURCE", "BATCH", "AGE", "PODS LEFT", "WAITS ON"}}
			for _, r := range rows {
				t.add(strconv.FormatInt(r.Index, 10), r.Node, standing(r.Entry), string(r.Source), cmp.Or(r.Batch, "-"),
					age(r.RequestedAt), strconv.Itoa(r.PodsLeft), r.waitsOn())
			}
			t.print(s.out, "")
		})
	})
	return cmd
}
