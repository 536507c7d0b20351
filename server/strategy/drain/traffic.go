package drain

import (
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// NeedsTraffic reports whether a pod that has yet to move is reached only through its own node. Taking
// that node out of the load balancers first would cut the pod off while it is still needed.
func (judge *Judge) NeedsTraffic(e *round.Entry) bool {
	return judge.r.View.LocalServices.Len() > 0 && !judge.r.Down(e) && slices.ContainsFunc(judge.verdicts(e), func(v podVerdict) bool {
		return v.Action != pods.Leave && !v.Daemon && judge.r.View.LocalServiceBefore(v.pod) != nil
	})
}

// AwaitLoadBalancers gives load balancers time to stop sending traffic to the pods that stay to the
// end. It follows Drain.
func (d *Drainer) AwaitLoadBalancers(e *round.Entry) round.Outcome {
	pause := d.r.Settings.Drain.LoadBalancerPause.Duration
	if d.r.View.LocalServices.Len() == 0 || pause == 0 || d.r.Down(e) {
		return round.Proceed()
	}
	for _, pod := range d.staying[e] {
		service, until := d.r.View.LocalServiceBefore(pod), e.Attempt.ExcludedAt.Add(pause)
		switch {
		case service == nil:
		case e.Attempt.ExcludedAt.IsZero():
			return round.Update(e, func(next *cked.Entry) { next.Attempt.ExcludedAt = d.r.Now.UTC() })
		case d.r.Now.Before(until):
			return round.Wait(cked.ReasonLoadBalancer, service.String(),
				"its pod %s stays on the node, so its load balancer has until %s to stop sending traffic here; drain.load_balancer_pause sets that time",
				pod.Name, round.Clock(until)).WakeAt(until)
		}
	}
	return round.Proceed()
}
