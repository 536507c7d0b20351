package cked

// SharedWithCKE reports whether CKE has the queue too, so that its commands and format apply.
func (q Queue) SharedWithCKE() bool { return q == Reboots || q == Repairs }

// CommandName returns the subcommand of ckecli that manages the queue.
func (q Queue) CommandName() string {
	if q.SharedWithCKE() {
		return string(q) + "-queue"
	}
	return string(q)
}

// Command returns the command that manages the queue, for use in messages.
func (q Queue) Command() string { return "ckecli " + q.CommandName() }

var statusAfterDrain = map[Queue]Status{Decommissions: Removing, Reboots: Rebooting, Repairs: Repairing, Maintenances: InMaintenance}

// StatusAfterDrain returns the status in which an entry of the queue acts on its machine.
func (q Queue) StatusAfterDrain() Status { return statusAfterDrain[q] }

// Choices lists the valid values.
func (Queue) Choices() []string { return choices(Queues()...) }
