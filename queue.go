package cked

// CommandName returns the subcommand of ckecli that manages the queue.
func (q Queue) CommandName() string {
	if q == Decommissions {
		return string(q)
	}
	return string(q) + "-queue"
}

// Command returns the command that manages the queue, for use in messages.
func (q Queue) Command() string { return "ckecli " + q.CommandName() }

var statusAfterDrain = map[Queue]Status{Decommissions: Removing, Reboots: Rebooting, Repairs: Repairing}

// StatusAfterDrain returns the status in which an entry of the queue acts on its machine.
func (q Queue) StatusAfterDrain() Status { return statusAfterDrain[q] }
