package dashboard

import (
	"slices"
	"strings"

	"github.com/cked/cked"
)

// record is a Record, less what its row would say twice.
type record struct{ *cked.Record }

func historyOf(records []*cked.Record, shown func(node string) bool, q query) list[record] {
	rows := make([]record, len(records))
	for i, r := range records {
		rows[i] = record{r}
	}
	return filtered("history", rows, func(r record) bool { return !q.Filters() || slices.ContainsFunc(r.Targets, shown) }, fewRows, q)
}

// Step is the command that is running or ran last, or who changed a setting.
func (r record) Step() string {
	switch {
	case r.By != "":
		return "by " + r.By
	case len(r.Pods) > 0 || slices.Contains(r.Targets, r.Command.Target):
		return r.Command.Name
	}
	return r.Command.Name + " " + r.Command.Target
}

// Note is the Info, without the error of an earlier try that was the same as this one's.
func (r record) Note() string {
	if r.Error != "" && strings.HasSuffix(r.Info, ": "+r.Error) {
		return "It was tried more than once."
	}
	return r.Info
}
