package strategy

import (
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/round"
)

// restartGrace is how long after a node's return a pod is not believed that has been Ready since
// before the command. Its kubelet may not have reported yet that it was restarted.
const restartGrace = 10 * time.Second

// returnToService takes the node of a machine that is back through its checks, gives it back, and
// ends its entry. The entry keeps its slot until the node works.
func returnToService(result func(*engine, *entry) cked.Result, checks ...stage) stage {
	return sequence(
		when(wasCordoned, noteBack, admitDaemons),
		behindCordon(checks...),
		when(wasCordoned, runSteps(cked.PreReturn), awaitNodeWorks),
		release,
		when(wasCordoned, runSteps(cked.PostReturn)),
		awaitStranded,
		func(g *engine, e *entry) outcome { return g.Finish(e, cked.Done, result(g, e)).AfterRead() },
	)
}

// behindCordon runs the checks of a machine that is back. Until they have passed, its node stays
// cordoned whoever undoes that.
func behindCordon(checks ...stage) stage {
	return func(g *engine, e *entry) outcome {
		switch out := g.run(e, checks...); {
		case !out.Stop || !wasCordoned(g, e):
			return out
		case !marks.Marked(e.Live, e.ID()):
			return out.And(markNode(g, e))
		case !e.Live.Spec.Unschedulable:
			return out.And(g.Run(e, op.CordonNode(e.Live)))
		default:
			return out
		}
	}
}

func always(result cked.Result) func(*engine, *entry) cked.Result {
	return func(*engine, *entry) cked.Result { return result }
}

var awaitNodeWorks = sequence(noteBack, admitDaemons, when(podsAwaitNode, release), awaitWorking)

// awaitStranded waits for the workloads that needed the node back.
func awaitStranded(g *engine, e *entry) outcome { return g.drainer.AwaitRecovery(e, true) }

func wasCordoned(_ *engine, e *entry) bool { return e.Live != nil && !e.Attempt.CordonedAt.IsZero() }

func noteBack(g *engine, e *entry) outcome {
	if !e.Attempt.BackAt.IsZero() {
		return round.Proceed()
	}
	return round.Update(e, func(next *cked.Entry) { next.Attempt.BackAt = g.Now.UTC() })
}

func admitDaemons(g *engine, e *entry) outcome {
	if !marks.BelongTo(e.Live, e.ID()) || marks.AdmitsDaemons(e.Live) || g.KeptCordonedBy(e.Live) != nil {
		return round.Proceed()
	}
	return g.Run(e, op.AdmitDaemons(e.Live))
}

// podsAwaitNode reports whether pods that the entry has evicted have found no other node. A DaemonSet
// may need one of them, so the node is uncordoned before it is known to work.
func podsAwaitNode(g *engine, e *entry) bool {
	for owner := range e.Attempt.Owners {
		if slices.ContainsFunc(g.View.UnreadyPodsOf(owner), func(pod *live.Pod) bool {
			return pod.Running() && pod.Node == "" && pod.Unschedulable != "" && !pod.Owner.Is("apps", "DaemonSet")
		}) {
			return true
		}
	}
	return false
}

// noteDaemons stores which DaemonSets have a Ready pod on the node before it goes down.
func noteDaemons(g *engine, e *entry) outcome {
	var added []cked.ObjectName
	for _, pod := range g.View.PodsOn(e.Node) {
		name := cked.ObjectName{Namespace: pod.Namespace, Name: pod.Owner.Name}
		if pod.Ready && pod.Owner.Is("apps", "DaemonSet") && !slices.Contains(e.Attempt.DaemonSets, name) && !slices.Contains(added, name) {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return round.Proceed()
	}
	return round.Update(e, func(next *cked.Entry) { next.Attempt.DaemonSets = slices.Concat(next.Attempt.DaemonSets, added) })
}

// awaitWorking waits until a node is Ready, has its network, and runs the DaemonSets that it ran before.
func awaitWorking(g *engine, e *entry) (out outcome) {
	if e.Allows(cked.ReasonNodeNotWorking) {
		return out
	}
	wait := func(object, why string) {
		out = out.And(round.Wait(cked.ReasonNodeNotWorking, object, "%s%s", why, e.Waiver(cked.ReasonNodeNotWorking)))
	}
	if !e.Ready() {
		wait(e.Node, "the Node is not Ready")
	} else if live.NetworkUnavailable(e.Live) {
		wait(e.Node, "the Node has the condition NetworkUnavailable; check its network plugin")
	}
	believedFrom := e.Attempt.BackAt.Add(restartGrace)
	for _, name := range e.Attempt.DaemonSets {
		ds := g.View.DaemonSets.Get(live.Key(name))
		if ds == nil || !ds.Wants(e.Live) {
			continue
		}
		switch pod := daemonPod(g, e, ds); {
		case pod == nil:
			wait("DaemonSet "+ds.String(), "it had a Ready pod on this node, and has none yet")
		case !pod.Ready:
			wait("DaemonSet "+ds.String(), "waiting for "+pods.Laggards([]*live.Pod{pod}))
		case restarted(e) && pod.Since.Before(e.Attempt.Run.StartedAt.Truncate(time.Second)) && g.Now.Before(believedFrom):
			wait("DaemonSet "+ds.String(), "waiting for the kubelet to report on "+pod.Name+" after the boot")
			out = out.WakeAt(believedFrom)
		}
	}
	if !out.Stop {
		return out
	}
	// podsAwaitNode goes by the pods of other nodes.
	return g.NeedsActionAfter(e, out.Watching(round.WatchCluster), g.State.Cluster.Reboot.ReturnWithin())
}

func restarted(e *entry) bool {
	return e.Attempt.Run != nil && e.Live.Status.NodeInfo.BootID != e.Attempt.Run.BootID
}

// daemonPod returns a DaemonSet's pod on an entry's node, a Ready one if there is any, or nil.
func daemonPod(g *engine, e *entry, ds *live.DaemonSet) (found *live.Pod) {
	for _, pod := range g.View.PodsOn(e.Node) {
		if pod.Owner.UID == ds.UID && pod.Running() && (found == nil || pod.Ready) {
			found = pod
		}
	}
	return found
}

// reportOverdue says when a machine has not come back in time. No other is taken down meanwhile.
func reportOverdue(g *engine, e *entry) outcome {
	run, within := e.Attempt.Run, g.State.Cluster.Reboot.ReturnWithin()
	switch due := run.ReturnDue(within); {
	case !e.Attempt.Slot:
		return round.Proceed()
	// It works, and waits only for its workloads.
	case !run.Overdue && e.Back() && e.Live != nil && !e.Live.Spec.Unschedulable && !awaitWorking(g, e).Stop:
		return round.Proceed()
	case run.Overdue:
		return outcome{Blockers: round.Stuck(cked.ReasonRebooting, e.Node, "it is overdue: its command ran at %s, and the node does not work again yet. "+
			"Mend, repair or retire it, or give up on it with %s", round.Clock(run.StartedAt), e.CancelCommand()).Blockers}
	case g.Now.Before(due):
		return g.WakeAt(due)
	}
	return round.Update(e, func(next *cked.Entry) {
		next.Attempt.Run.Overdue = true
		next.Note(g.Event(cked.EventStalled, fmt.Sprintf("not back within %s", within)))
	})
}
