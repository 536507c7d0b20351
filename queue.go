package cked

// Command returns the command that manages the queue, for use in messages.
func (q Queue) Command() string {
	if q == Decommissions {
		return "ckecli decommission"
	}
	return "ckecli " + string(q) + "-queue"
}
