package admission

import (
	"errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// Alerts is closed while a matching alert fires, or that cannot be ruled out.
func Alerts(c *Controller, _ *round.Entry) round.Outcome { return AlertGate(c.Round) }

// AlertGate is Alerts for whatever is no entry.
func AlertGate(r *round.Round) round.Outcome {
	if r.Settings.Alerts == nil {
		return round.Proceed()
	}
	answer, out := r.Alerts, round.Proceed()
	staleAt := answer.At.Add(round.FreshFor)
	unsettled, inDoubt := errors.AsType[*reading.UnsettledError](answer.Err)
	switch {
	case !r.Now.Before(staleAt):
		out = round.Wait(cked.ReasonAlert, "prometheus", "Prometheus has not been read yet; it waits until Prometheus shows no matching alert")
	case inDoubt:
		out = round.Wait(cked.ReasonAlert, unsettled.Names[0], "%s", phrase.Clip(unsettled.Error()))
	case answer.Err != nil:
		out = round.Wait(cked.ReasonAlert, "prometheus", "it waits for as long as Prometheus cannot be read: %s", phrase.Clip(answer.Err.Error()))
	case len(answer.Value) > 0:
		out = round.Wait(cked.ReasonAlert, answer.Value[0], "firing: %s; it waits until no matching alert fires", phrase.List(answer.Value))
	}
	return out.And(r.WakeAt(staleAt)).Watching(round.WatchAlerts)
}

// ClusterHealth lets a person retire a dead node from a sick cluster, and nothing else: when many
// nodes are down at once, the fault is more likely in the network than in all of them.
func ClusterHealth(c *Controller, e *round.Entry) round.Outcome {
	n := c.census()
	if n.unhealthy <= c.Settings.MaxUnhealthy.Of(n.total) || e.VouchedDown() {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonUnhealthyCluster, "max_unhealthy",
		"%d of %d nodes are not Ready, are parked or have failed a repair, and max_unhealthy is %s; it waits until they recover, or those repairs are deleted%s",
		n.unhealthy, n.total, c.Settings.MaxUnhealthy, e.Waiver(cked.ReasonUnhealthyCluster))
}

// UnattendedNodes keeps reboots from adding to trouble that nobody is dealing with.
func UnattendedNodes(c *Controller, _ *round.Entry) round.Outcome {
	limit, unattended := c.State.Constraints.MaximumUnreachableNodesForReboot, c.census().unattended
	if len(unattended) <= limit {
		return round.Proceed()
	}
	return round.Wait(cked.ReasonUnhealthyCluster, "maximum-unreachable-nodes-for-reboot",
		"these nodes are not Ready and in no queue: %s; the limit is %d, so it waits until they recover or are queued", phrase.List(unattended), limit)
}

// LastNode keeps one Ready, schedulable node in the cluster.
func LastNode(c *Controller, e *round.Entry) round.Outcome {
	others := c.census().schedulable
	if takesPods(e.Live) {
		others--
	}
	if others > 0 || c.Down(e) && c.View.Nodes.Len() > 1 {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonLastNode, e.Node, "no other Ready, schedulable node would be left; add or uncordon one, or cancel this entry")
}

// MinimumWorkers keeps sabakan from shrinking a cluster that lacks too many of its machines already.
func MinimumWorkers(c *Controller, e *round.Entry) round.Outcome {
	const constraint = "minimum-workers-rate"
	switch a, rate := c.Assets, c.State.Constraints.MinimumWorkersRate; {
	case e.Source != cked.FromSabakan:
	case a == nil && c.State.Sabakan.WritesCluster:
		return round.Wait(cked.ReasonUnhealthyCluster, constraint, "sabakan has not answered since its settings changed; see %s", round.Command("ckecli status"))
	case a == nil && !e.Approved:
		return round.Stuck(cked.ReasonPaused, "sabakan", "the integration that asked for this is off; %s resumes it, or approve or cancel the entry",
			round.Command("ckecli sabakan enable"))
	case a != nil && a.Ready*100 < rate*a.InService:
		return round.Wait(cked.ReasonUnhealthyCluster, constraint, "%d of sabakan's %d machines in service are Ready nodes, and %s is %d%%; it waits until more are%s",
			a.Ready, a.InService, constraint, rate, e.Waiver(cked.ReasonUnhealthyCluster))
	}
	return round.Proceed()
}

// Data is closed while the entry would lose data or bare pods with no consent.
func Data(c *Controller, e *round.Entry) round.Outcome { return c.drainer.Pods.DataAtRisk(e) }

// Address is closed if a hook or command could not be sure to reach the entry's machine.
func Address(c *Controller, e *round.Entry) round.Outcome {
	address, err := roster.CommandAddress(e.Entry)
	switch {
	case err != nil:
	case e.Live != nil && e.Machine.Runs(e.Live) && !roster.Reports(e.Live, address):
		err = roster.ErrNoAddress
	default:
		err = roster.CheckSoleHolder(e.Entry, address, c.Roster.WithAddress(address))
	}
	if err == nil {
		return round.Proceed()
	}
	return round.Stuck(cked.ReasonAddress, e.Node, "%v", err)
}

// NoneOverdue takes no machine down while another has failed to come back, as its command may be at fault.
func NoneOverdue(c *Controller, e *round.Entry) round.Outcome {
	for _, other := range c.Open {
		if other != e && other.TakenDown() && other.Attempt.Run != nil && other.Attempt.Run.Overdue && !other.ProcedureFailed() && !other.Parked() {
			return round.Wait(cked.ReasonOverdue, other.Node, "that node has not come back from its %s; it waits until that node is back, repaired or retired, or its entry is cancelled", other.Queue)
		}
	}
	return round.Proceed()
}
