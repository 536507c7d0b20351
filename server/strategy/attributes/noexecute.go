package attributes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
)

// The label that deploy/kubernetes gives cked's pods.
const (
	ownPodLabel = "app.kubernetes.io/name"
	ownPodValue = "cked"
)

// taintImpact holds the pods that a NoExecute taint would delete from one node.
type taintImpact struct {
	taint       corev1.Taint
	unprotected []*live.Pod
	protected   []protectedPod
	// paced are those of the unprotected pods that are evicted first, at the pace of their workloads.
	paced []*live.Pod
}

// protectedPod is a pod that no taint may delete. why is a clause about it.
type protectedPod struct {
	pod *live.Pod
	why string
}

func (t taintImpact) withheld() bool { return len(t.protected) > 0 }

// summary explains a withheld taint in one line.
func (t taintImpact) summary() string {
	names := make([]string, len(t.protected))
	for i, p := range t.protected {
		names[i] = fmt.Sprintf("%s (%s)", p.pod, p.why)
	}
	return fmt.Sprintf("the taint %s would delete %s; NoSchedule stands in for it until each has left or tolerates it",
		t.taint.ToString(), phrase.Clip(phrase.List(names)))
}

// impactOf judges pods as a decommission with no waivers would, since a taint moves them for good.
func (a *Reconciler) impactOf(node *corev1.Node, taint corev1.Taint) taintImpact {
	e := a.standIn(node)
	impact, rules, volumes := taintImpact{taint: taint}, a.drainer.Pods.Rules(e), drain.LocalVolumes(a.r.View, node)
	for _, pod := range a.r.View.PodsOn(node.Name) {
		if !pod.Running() || pod.Outlasts(taint) {
			continue
		}
		verdict := rules.Judge(pod)
		a.r.Apply(nil, a.r.WakeAt(verdict.Until))
		if why := a.protection(pod, verdict, volumes); why != "" {
			impact.protected = append(impact.protected, protectedPod{pod, why})
		} else {
			impact.unprotected = append(impact.unprotected, pod)
			// One that tolerates the stand-in would only come back.
			if (pod.Surged() || a.drainer.Paced(e, pod)) && verdict.Action == pods.Evict && !verdict.Daemon && !toleratesStandIn(pod, taint) {
				impact.paced = append(impact.paced, pod)
			}
		}
	}
	return impact
}

// protection returns why a taint may not delete a pod, or nothing if it may.
func (a *Reconciler) protection(pod *live.Pod, verdict pods.Verdict, local []*live.Volume) string {
	mounted := func(v *live.Volume) bool {
		return v.Claim.Namespace == pod.Namespace && slices.Contains(pod.Claims, v.Claim.Name)
	}
	switch {
	// A pod's host name, by which the leader goes, is the pod's name.
	case pod.Name == a.r.State.Leader, pod.Labels[ownPodLabel] == ownPodValue:
		return "it runs cked"
	case verdict.Action == pods.Wait, verdict.Action == pods.Block:
		return verdict.Why
	case len(a.drainer.PDBs.BudgetsOf(pod)) > 0:
		return "a PodDisruptionBudget selects it"
	case verdict.Action == pods.Evict && slices.ContainsFunc(local, mounted):
		return "it has a volume that cannot leave this node"
	}
	return ""
}

// standIn returns the entry on whose behalf a taint's pods are judged and moved.
func (a *Reconciler) standIn(node *corev1.Node) *round.Entry {
	e := a.r.EntryOf(cked.NewEntry(-1, node, cked.FromCluster, cked.Event{At: a.r.Now}))
	e.Unrecorded = true
	return e
}

func toleratesStandIn(pod *live.Pod, taint corev1.Taint) bool {
	taint.Effect = corev1.TaintEffectNoSchedule
	return pod.Outlasts(taint)
}

// evacuate evicts the pods that are all that a taint still waits for.
func (a *Reconciler) evacuate(node *corev1.Node, impact taintImpact) {
	out := a.drainer.Evacuate(a.standIn(node), impact.paced)
	message := fmt.Sprintf("the taint %s waits for %s with no PodDisruptionBudget to be moved, as fast as each workload recovers", impact.taint.ToString(), phrase.Count(len(impact.paced), "pod"))
	if len(out.Blockers) > 0 {
		message += "; " + out.Blockers[0].Object + ": " + out.Blockers[0].Message +
			". If no replacement can start, add a node for it or let it tolerate the taint; drain.without_pdb: evict applies the taint at once"
	}
	out.Blockers = nil
	a.r.Apply(nil, out.And(round.Notice(state.TaintWithheld, node.Name, message)))
}

// expireEvacuation drops a Node's baselines when those of a finished entry would stop counting.
func (a *Reconciler) expireEvacuation(node *corev1.Node) {
	evacuation := marks.EvacuationOf(node)
	if evacuation == nil || !a.r.Roster.Manages(node) {
		return
	}
	if until := evacuation.At.Add(a.r.Settings.Drain.RecoveryTimeout.Duration); a.r.Now.Before(until) {
		a.r.Apply(nil, a.r.WakeAt(until))
	} else {
		a.run(node, op.ForgetEvacuation(node), "")
	}
}
