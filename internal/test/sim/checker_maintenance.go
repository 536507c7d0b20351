package sim

import (
	"slices"

	"github.com/cked/cked"
)

// The settings that name a procedure's programs.
const (
	settingProcedure = "procedure"
	settingSkipIf    = "skip_if"
	settingCheck     = "check"
)

// maintenanceChecker judges what is done to a node that is lent to a person or a procedure.
type maintenanceChecker struct {
	*checker
	jobs map[jobID]*maintenanceJob
}

// jobID is an entry's ID, or a rollout's name and node, since a rollout may make several entries for one.
type jobID struct {
	entry         cked.EntryID
	rollout, node string
}

// maintenanceJob is what has been asked and done about one node.
type maintenanceJob struct {
	runs, retries int
	// inDoubt is the serial of a machine on which the procedure has run, until that and its check have succeeded.
	inDoubt string
	// released says that a person has asked for the node back.
	released bool
}

func (c *maintenanceChecker) job(e *cked.Entry) *maintenanceJob {
	id := jobID{entry: e.ID()}
	if e.Rollout != nil {
		id = jobID{rollout: e.Rollout.Name, node: e.Node}
	}
	if c.jobs[id] == nil {
		c.jobs[id] = &maintenanceJob{}
	}
	return c.jobs[id]
}

// entryWritten notes what a person asks, and judges the steps that a server takes. by is nil for a person.
func (c *maintenanceChecker) entryWritten(was, e *cked.Entry, by *writer) {
	m, job := c.machine(e.Node), c.job(e)
	if e.Parked() {
		c.met[parked], c.story(e).parked = true, true
	}
	switch {
	case by == nil:
		if e.Maintenance.Retry && !was.Maintenance.Retry {
			job.retries++
		}
		job.released = job.released || e.Maintenance.Ended || e.Status == cked.Cancelling && was.Status != cked.Cancelling
	case was.Status == e.Status:
	case e.Status == cked.InMaintenance && e.Maintenance.Procedure == "":
		c.met[lent] = true
		if p := c.victim(m, by, func(p *pod) bool { return !p.tolerant() }); p != nil && m.power != off && m.changed < by.began {
			c.broken(noBypass, "%s is lent out under pod %s", m.name, p.name)
		}
	case e.Status == cked.Returning && e.Maintenance.Procedure == "" && !job.released:
		c.broken(staysOut, "%s, and nobody has ended it", describe(e))
	case e.Result == cked.Skipped:
		c.met[skippedByQuestion] = true
		if !slices.Contains(c.story(e).succeeded, settingSkipIf) {
			c.broken(nothingLost, "%s, and no skip_if has said so", describe(e))
		}
	case e.Result == cked.GivenBack:
		c.met[givenBack] = true
	case e.Result != cked.Maintained || e.Maintenance.Procedure == "" || job.released:
	case job.runs == 0 || job.inDoubt != "":
		c.broken(nothingLost, "%s, and its procedure or its check has not succeeded", describe(e))
	case by.basis.Cluster.Procedures[e.Maintenance.Procedure].Reboots && m.boots == c.story(e).boots:
		c.broken(nothingLost, "%s, and its machine has not booted", describe(e))
	}
}

// programRan judges a program that was run for a maintenance entry.
func (c *maintenanceChecker) programRan(m *machine, succeeded bool, by *task) {
	e, job := by.Entry, c.job(by.Entry)
	switch by.Info {
	case settingProcedure:
		if job.runs++; job.runs > 1+job.retries {
			c.broken(onlyOnce, "that of %s runs %d times, and %d retries were asked for", m.name, job.runs, job.retries)
		} else if job.runs > 1 {
			c.met[retried] = true
		}
		if job.inDoubt = m.serial; succeeded && len(by.basis.Cluster.Procedures[e.Maintenance.Procedure].Check) == 0 {
			job.inDoubt = ""
		}
	case settingCheck:
		if succeeded {
			job.inDoubt = ""
		} else {
			c.met[checkRefused] = true
		}
	}
}

// reopened judges cked's lifting of a cordon.
func (c *maintenanceChecker) reopened(m *machine, by *task) {
	for _, e := range c.stored.Entries {
		if e.Maintenance == nil || e.Machine.UID != m.node.UID || e.Machine.SystemUUID != m.serial || e.Status.Finished() {
			continue
		}
		switch job := c.job(e); {
		case job.released:
		case job.inDoubt == m.serial:
			c.broken(staysOut, "%s uncordons %s, whose procedure or check has not succeeded", by.name, m.name)
		case e.Status == cked.InMaintenance && by.basis.Entry(e.ID()) == e:
			c.broken(staysOut, "%s uncordons %s, which is in maintenance", by.name, m.name)
		}
	}
}
