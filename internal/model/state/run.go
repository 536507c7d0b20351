package state

import (
	"slices"

	"github.com/cked/cked"
)

// Run is a one-command run that is alive. Whichever run leads does the work of them all.
type Run struct {
	// Nodes are those that it has named.
	Nodes []string `json:"nodes"`
	// Entries holds the indexes of their entries in Queue.
	Queue   cked.Queue `json:"queue"`
	Entries []int64    `json:"entries"`
	// Settings is the SettingsDigest of its --cluster-file. Only a run with the same one does its work.
	Settings string `json:"settings,omitempty"`
	// Stopping asks the leader to end the hooks on those nodes, settle their surged pods, and then
	// delete the run.
	Stopping bool `json:"stopping,omitempty"`
}

// RunOf returns the run that works on some entries of one queue.
func RunOf(entries []*cked.Entry) (run Run) {
	for _, e := range entries {
		run.Queue, run.Entries, run.Nodes = e.Queue, append(run.Entries, e.Index), append(run.Nodes, e.Node)
	}
	run.Nodes = slices.Compact(run.Nodes)
	return run
}
