package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

func (a *app) historyCommand() *cobra.Command {
	var count int
	var follow bool
	var filter recordFilter
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Print the recorded operations and changes of settings, newest first",
		Example: `  ckecli history -n 20
  ckecli history --node worker-1 --since 24h
  ckecli history -f | jq .operation`,
		Args: exactly(0),
	}
	cmd.Flags().IntVarP(&count, "count", "n", 0, "print only this many of the newest (default all)")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print oldest first, and then each change as it happens")
	filter.flags(cmd)
	cmd.RunE = a.run(func(s *session, _ []string) error {
		if count < 0 {
			return errors.New("-n is negative; give the number of records to print")
		}
		records, revision, err := filter.read(s, count)
		if err != nil {
			return err
		}
		s.leave()
		if follow {
			slices.Reverse(records)
		}
		if err := printRecords(s.asCKE(), table{{"ID", "STARTED", "OPERATION", "NODES", "STATUS", "DETAIL"}}, records...); err != nil || !follow {
			return err
		}
		err = s.store.FollowRecords(s.ctx, revision, func(r *cked.Record) error {
			return printRecords(s, nil, filter.keep([]*cked.Record{r})...)
		})
		if s.ctx.Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}

// printRecords prints a stream of records, or adds them to a table and prints that.
func printRecords(s *session, t table, records ...*cked.Record) error {
	for _, r := range records {
		if s.format == asYAML {
			fmt.Fprintln(s.out, "---")
		}
		err := render(s, r, func() {
			detail := r.Command.Name
			if r.By != "" {
				detail = "by " + r.By
			} else if !slices.Contains(r.Targets, r.Command.Target) {
				detail += " " + r.Command.Target
			}
			for _, more := range []string{r.Info, r.Error} {
				if more != "" {
					detail += ": " + more
				}
			}
			t.add(strconv.FormatInt(r.ID, 10), clock(r.StartAt), r.Operation, strings.Join(r.Targets, ","), string(r.Status), detail)
			for _, pod := range r.Pods {
				if !slices.Contains(strings.FieldsFunc(r.Command.Target, func(c rune) bool { return c == ' ' || c == ',' }), pod) {
					t.add("", "", "", "", "", "  "+pod)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	if !s.structured() {
		t.print(s.out, "")
	}
	return nil
}
