package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// verbs makes the commands of one queue. Every queue has the same ones.
type verbs struct {
	*app
	queue cked.Queue
}

// wording is all that the commands say differently from queue to queue.
type wording struct {
	// add is the verb that makes entries, and purpose its help.
	add, purpose string
	// question takes a count of nodes, and added goes before their names.
	question, added string
}

var wordings = map[cked.Queue]wording{
	cked.Decommissions: {"add", "Retire nodes: mark, cordon, drain within their PodDisruptionBudgets, and delete", "Retire %s", "Retiring"},
	cked.Reboots:       {"add", "Drain and reboot nodes; a single argument that is - or a file lists them", "Reboot %s", "Queued"},
	cked.Repairs:       {"add", "Queue the repair of a machine, which need not be a Node", "Repair %s", "Queued"},
	cked.Maintenances:  {"start", "Drain nodes, and keep them out until `end` or run a procedure on them", "Take %s out for maintenance", "Taking out"},
}

// group returns the queue's command, with these and the verbs that no queue has its own form of.
func (v verbs) group(short string, commands ...*cobra.Command) *cobra.Command {
	commands = append(commands, v.showCommand(), v.approveCommand(), v.cancelCommand())
	return group(v.queue.CommandName(), short, append(commands, v.queueSwitch(v.queue)...)...)
}

// examples puts the queue's command before each line.
func (v verbs) examples(lines ...string) string {
	prefix := "  " + v.queue.Command() + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

func showsEntry(e *cked.Entry) string {
	return "`" + e.Queue.Command() + " show " + phrase.NodeArg(e.Node) + "`"
}

func listsQueue(queue cked.Queue) string { return "`" + queue.Command() + " list` shows the entries" }
