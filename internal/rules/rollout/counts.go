package rollout

// Counts divides the nodes of a rollout, or of one wave.
type Counts struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Left includes those that are UnderWay.
	Left     int `json:"left"`
	UnderWay int `json:"-"`
}

// Add counts one node.
func (c *Counts) Add(standing Standing) {
	c.Total++
	switch standing {
	case Passed, Unchanged:
		c.Done++
	case Failed:
		c.Failed++
	case Skipped:
		c.Skipped++
	case UnderWay:
		c.Left++
		c.UnderWay++
	case Waiting:
		c.Left++
	}
}
