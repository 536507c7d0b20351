package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

// recordFilter is the flags that narrow `history`.
type recordFilter struct {
	nodes        []string
	since, until time.Time
}

func (f *recordFilter) flags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "print only the operations on the nodes of these `names`")
	timeFlag(cmd, &f.since, "since", ago, "print only the operations that ran at or after this `time`, such as 24h or 2030-01-31")
	timeFlag(cmd, &f.until, "until", ago, "print only the operations that started before this `time`")
}

// read returns the newest records that pass, all of them if count is 0, and the revision that they were read at.
func (f *recordFilter) read(s *session, count int) ([]*cked.Record, int64, error) {
	switch {
	case f.nodes == nil && f.since.IsZero() && f.until.IsZero():
		return s.store.Records(s.ctx, count)
	case f.nodes != nil && (len(f.nodes) == 0 || slices.Contains(f.nodes, "")):
		return nil, 0, errors.New("--node has an empty name; give a node's name, such as worker-1")
	case !f.until.IsZero() && !f.since.Before(f.until):
		return nil, 0, errors.New("--since is not before --until; a length of time, such as 2h, counts back from now")
	}
	records, revision, err := s.store.Records(s.ctx, 0)
	if records = f.keep(records); count > 0 {
		records = records[:min(count, len(records))]
	}
	return records, revision, err
}

func (f *recordFilter) keep(records []*cked.Record) []*cked.Record {
	return slices.DeleteFunc(records, func(r *cked.Record) bool {
		otherNode := f.nodes != nil && !slices.ContainsFunc(r.Targets, func(node string) bool { return slices.Contains(f.nodes, node) })
		return otherNode || !r.EndAt.IsZero() && r.EndAt.Before(f.since) || !f.until.IsZero() && !r.StartAt.Before(f.until)
	})
}
