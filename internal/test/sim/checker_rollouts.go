package sim

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// rolloutChecker judges when a rollout lets its nodes start.
type rolloutChecker struct {
	*checker
	// finished holds when each entry of a rollout was done.
	finished map[cked.EntryID]moment
	// lost holds the entries that a server has cancelled, as their machines did not come back from the command.
	lost map[cked.EntryID]bool
}

// entryOf returns the last entry that a rollout has made for a node, or nil.
func entryOf(st *state.State, r *cked.Rollout, node string) (last *cked.Entry) {
	for _, e := range st.Entries {
		if e.Rollout != nil && e.Rollout.Name == r.Name && e.Node == node {
			last = e
		}
	}
	return last
}

func passed(e *cked.Entry) bool {
	return e != nil && slices.Contains([]cked.Result{cked.Maintained, cked.Rebooted, cked.Removed}, e.Result) && e.Status == cked.Done
}

// entryWritten judges a server's write of a rollout's entry. was is nil for a new one.
func (c *rolloutChecker) entryWritten(before *state.State, was, e *cked.Entry, by *writer) {
	r := before.Rollout(e.Rollout.Name)
	switch {
	case was == nil:
		if last := entryOf(before, r, e.Node); last != nil && (last.Status != cked.Cancelled || !last.Forgotten) {
			c.broken(onlyOnce, "%s gets another entry from %s, though %s", e.Node, r.Name, describe(last))
		} else if last != nil {
			c.met[madeAgain] = true
		}
		if r.Status != cked.RolloutRunning || e.Machine.SystemUUID != r.Nodes[e.Rollout.Position].ID {
			c.broken(inWaves, "%s gets an entry from %s, which is %s, or is for another machine", e.Node, r.Name, r.Status)
		}
	case was.Status != cked.Done && e.Status == cked.Done:
		c.finished[e.ID()] = c.now
	case was.Status != cked.Cancelling && e.Status == cked.Cancelling && !e.Forgotten && was.Attempt != nil && was.Attempt.Run != nil:
		c.lost[e.ID()] = true
	// Whoever asks for a retry overrules the rollout.
	case e.Maintenance != nil && c.maintenance.job(e).retries > 0:
	case was.Attempt == nil && e.Attempt != nil:
		c.nodeStarted(by.basis, r, e)
	case was.Status == cked.Draining && e.Attempt != nil && e.Attempt.Run != nil && by.basis.Rollout(r.Name).Status == cked.RolloutAborted:
		c.broken(inWaves, "%s, though %s was aborted", describe(e), r.Name)
	}
}

// nodeStarted judges an admission, by the rollout as it is stored and by the failures that the server could see.
func (c *rolloutChecker) nodeStarted(basis *state.State, r *cked.Rollout, e *cked.Entry) {
	failures := 0
	for _, n := range r.Nodes {
		if other := entryOf(basis, r, n.Name); other != nil && other.ProcedureFailed() && r.Skipped[n.Name] == "" {
			failures++
		}
	}
	switch {
	case r.Status != cked.RolloutRunning:
		c.broken(inWaves, "%s, though %s is %s", describe(e), r.Name, r.Status)
	case failures > r.MaxFailures:
		c.broken(inWaves, "%s, though %d procedures of %s have failed", describe(e), failures, r.Name)
	case e.Rollout.Position >= r.WaveEnds[r.Wave]:
		c.broken(inWaves, "%s, and its wave of %s has not started", describe(e), r.Name)
	case r.Skipped[e.Node] != "":
		c.broken(inWaves, "%s, though %s skips it", describe(e), r.Name)
	case r.Wave > 0:
		c.met[laterWave[e.Queue]] = true
	}
}

// rolloutWritten judges a server's write of a rollout.
func (c *rolloutChecker) rolloutWritten(was, r *cked.Rollout, by *writer) {
	for _, n := range r.Nodes {
		if e := entryOf(by.basis, r, n.Name); e != nil && c.lost[e.ID()] && r.Skipped[n.Name] != was.Skipped[n.Name] {
			c.broken(inWaves, "%s skips %s, whose machine did not come back, and counts no failure", r.Name, n.Name)
		}
	}
	soFar := was.Nodes[:was.WaveEnds[was.Wave]]
	switch {
	case r.Status == cked.RolloutFailed:
		c.met[rolloutFailed] = true
	case r.Status != was.Status && was.Status != cked.RolloutRunning:
		c.broken(inWaves, "%s is %s, after it was %s", r.Name, r.Status, was.Status)
	case r.Status == cked.RolloutDone:
		c.wavePassed(r, r.Nodes, c.now, by)
	case r.Wave > was.Wave:
		c.wavePassed(r, r.Nodes[:r.WaveEnds[r.Wave-1]], c.now-r.Soak.Duration, by)
	case r.WaveEnds[r.Wave] > len(soFar):
		c.met[canaryReplaced] = true
		for _, n := range soFar {
			if passed(entryOf(by.basis, r, n.Name)) && r.Skipped[n.Name] == "" {
				c.broken(inWaves, "the wave of %s grows, though %s has passed", r.Name, n.Name)
			}
		}
	}
}

// wavePassed makes sure that some nodes were done by a moment, but for the failures that the rollout tolerates.
func (c *rolloutChecker) wavePassed(r *cked.Rollout, nodes []cked.RolloutNode, due moment, by *writer) {
	var late []string
	for _, n := range nodes {
		switch e, m := entryOf(by.basis, r, n.Name), c.machine(n.Name); {
		case r.Skipped[n.Name] != "" || m.node == nil || m.serial != n.ID || c.now-m.registered <= c.blur:
		case e != nil && !e.Forgotten && (e.Status == cked.Cancelling || e.Status == cked.Cancelled):
		case e == nil || e.Status != cked.Done || e.Result == cked.GivenBack || passed(e) && c.finished[e.ID()] > due:
			late = append(late, n.Name)
		}
	}
	if len(late) > r.MaxFailures {
		c.broken(inWaves, "%s goes on, though %v have not passed and soaked", r.Name, late)
	} else if len(late) > 0 {
		c.met[failureTolerated] = true
	}
}
