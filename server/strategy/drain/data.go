package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
	"github.com/cked/cked/server/strategy/round"
)

// nodeData is the data that an entry would lose, and the blockers for what nobody has consented to.
type nodeData struct {
	// node is the version of the Node for which it was worked out.
	node                        *corev1.Node
	all                         []pods.Data
	volumeBlockers, podBlockers []cked.Blocker
}

// dataOn returns the data that is lost with an entry's pods, or with its node.
func (judge *Judge) dataOn(e *round.Entry) *nodeData {
	if e.Live == nil || !judge.r.Drains(e) && !judge.r.LosesDisk(e) || judge.r.ProviderVerdict(e.Live).Gone(e.Live) {
		return &nodeData{}
	}
	j := judge.judgement(e)
	if j.data == nil || j.data.node != e.Live {
		j.data = &nodeData{node: e.Live}
		rules := judge.Rules(e)
		j.data.addPods(e, rules, j.verdicts, judge.goAllAtOnce(e))
		if judge.r.LosesDisk(e) {
			j.data.addVolumes(e, rules)
		}
	}
	return j.data
}

func (found *nodeData) addPods(e *round.Entry, rules *pods.Rules, verdicts []podVerdict, allAtOnce bool) {
	for _, v := range verdicts {
		// A pod that ends by itself is done with its data. A fence does not wait for that, and a dead
		// node's disk still has the data of pods that Kubernetes has marked for deletion.
		ends := (v.Action == pods.Wait || v.Reason == cked.ReasonJob) && (v.pod.Terminating() || v.pod.Owner.Group != "apps") && !allAtOnce
		if len(v.pod.Mounts) == 0 || v.Action == pods.Leave || v.Daemon || ends {
			continue
		}
		data := rules.DataOf(v.pod)
		found.all = append(found.all, data...)
		for _, block := range pods.Objections(data) {
			found.podBlockers = append(found.podBlockers, podBlocker(e, &podVerdict{pod: v.pod, Verdict: block}))
		}
	}
}

func (found *nodeData) addVolumes(e *round.Entry, rules *pods.Rules) {
	view := rules.View
	for _, pv := range LocalVolumes(view, e.Live) {
		data := rules.VolumeData(pv)
		for _, pod := range view.PodsOn(e.Node) {
			for _, m := range pod.Mounts {
				if view.VolumeAt(pod, m) == pv {
					data.Workload, data.Pod, data.MountPaths = view.DescribeOwner(pod), pod.String(), m.Paths
				}
			}
		}
		found.all = append(found.all, data)
		if !data.Consented {
			found.volumeBlockers = append(found.volumeBlockers, round.Stuck(cked.ReasonLocalVolume, data.Claim,
				"its volume %s is on this node, and the data cannot follow; move it and delete the claim%s",
				pv.Name, e.Waiver(cked.ReasonLocalVolume)).Blockers...)
		}
	}
}

// goAllAtOnce reports whether an entry's pods may go with no eviction.
func (judge *Judge) goAllAtOnce(e *round.Entry) bool {
	return e.Policy.Fences && !e.Ready() || !judge.r.Drains(e)
}

// DataAtRisk keeps an entry from starting while it would lose volumes or pods, unless that is waived.
func (judge *Judge) DataAtRisk(e *round.Entry) round.Outcome {
	data := judge.dataOn(e)
	blockers := slices.Concat(data.volumeBlockers, data.podBlockers)
	if e.PoweredOff == nil && judge.r.Drains(e) && !judge.r.ReportedOff(e) {
		verdicts := judge.verdicts(e)
		for i := range verdicts {
			if v := &verdicts[i]; v.Reason == cked.ReasonBarePod {
				blockers = append(blockers, podBlocker(e, v))
			}
		}
	}
	return round.Outcome{Stop: len(blockers) > 0, Blockers: blockers}
}

// GuardData stops an entry for data that has come to its node since it was admitted. On a node
// that is drained pod by pod, a pod's own data holds up only that pod.
func (judge *Judge) GuardData(e *round.Entry) round.Outcome {
	if e.Status == cked.Removing && e.Live.DeletionTimestamp != nil {
		return round.Proceed()
	}
	data := judge.dataOn(e)
	if len(data.volumeBlockers) == 0 && (len(data.podBlockers) == 0 || !judge.goAllAtOnce(e)) {
		return round.Proceed()
	}
	return round.Outcome{Stop: true, PodsLeft: judge.Movable(e), Blockers: slices.Concat(data.volumeBlockers, data.podBlockers)}
}

// abandonedVolumes returns the volumes on an entry's node that someone has agreed to leave behind.
func (judge *Judge) abandonedVolumes(e *round.Entry) []*live.Volume {
	if !e.Allows(cked.ReasonLocalVolume) && len(e.MayLose) == 0 {
		return nil
	}
	return slices.DeleteFunc(LocalVolumes(judge.r.View, e.Live), func(pv *live.Volume) bool { return !judge.Rules(e).VolumeData(pv).Consented })
}

// LocalVolumes returns the volumes on a node whose data outlives the pods that use them.
func LocalVolumes(view *live.View, node *corev1.Node) []*live.Volume {
	return slices.DeleteFunc(view.LocalVolumesOn(node), func(v *live.Volume) bool {
		claim := view.Claims.Get(v.Claim)
		return claim != nil && claim.Ephemeral
	})
}

func (judge *Judge) usesAny(pod *live.Pod, volumes []*live.Volume) bool {
	return len(volumes) > 0 && slices.ContainsFunc(judge.r.View.VolumesOf(pod), func(pv *live.Volume) bool { return slices.Contains(volumes, pv) })
}
