package strategy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	drain "github.com/cked/cked/internal/rules/pods"
)

// nodeData is the data that an entry would lose, and the blockers for what nobody has consented to.
type nodeData struct {
	// node is the version of the Node for which it was worked out.
	node                        *corev1.Node
	all                         []drain.Data
	volumeBlockers, podBlockers []cked.Blocker
}

// dataOn returns the data that is lost with an entry's pods, or with its node.
func (d *decision) dataOn(e *entry) *nodeData {
	if !d.drains(e.Entry) || d.verdict(e.node).Gone(e.node) {
		return &nodeData{}
	}
	j := d.judgement(e)
	if j.data == nil || j.data.node != e.node {
		j.data = &nodeData{node: e.node}
		d.addPodData(e, j.data)
		d.addVolumeData(e, j.data)
	}
	return j.data
}

func (d *decision) addPodData(e *entry, found *nodeData) {
	rules := d.rules(e)
	for _, f := range d.fates(e) {
		// A pod that ends by itself is done with its data. A fence does not wait for that, and a dead
		// node's disk still has the data of pods that Kubernetes has marked for deletion.
		ends := f.Action == drain.Wait && (f.pod.Terminating() || f.pod.Owner.Group != "apps") && !e.mayBeFenced()
		if len(f.pod.Mounts) == 0 || f.Action == drain.Leave || f.Daemon || ends {
			continue
		}
		data := rules.DataOf(f.pod)
		found.all = append(found.all, data...)
		for _, block := range drain.Objections(data) {
			found.podBlockers = append(found.podBlockers, *podBlocker(e, &fate{pod: f.pod, Verdict: block}))
		}
	}
}

func (d *decision) addVolumeData(e *entry, found *nodeData) {
	if e.Queue != cked.Decommissions {
		return
	}
	for _, pv := range d.localVolumes(e) {
		data := d.rules(e).VolumeData(pv)
		for _, pod := range d.View.PodsOn(e.Node) {
			for _, m := range pod.Mounts {
				if d.View.VolumeAt(pod, m) == pv {
					data.Workload, data.Pod, data.MountPaths = d.View.WorkloadOf(pod), pod.String(), m.Paths
				}
			}
		}
		found.all = append(found.all, data)
		if !data.Consented {
			found.volumeBlockers = append(found.volumeBlockers, *stuck(cked.ReasonLocalVolume, data.Claim, fmt.Sprintf(
				"its volume %s is on this node, and the data cannot follow; move it and delete the claim%s",
				pv.Name, waiver(e, cked.ReasonLocalVolume))))
		}
	}
}

// mayBeFenced reports whether an entry's pods may go all at once, with no eviction.
func (e *entry) mayBeFenced() bool { return e.Queue == cked.Decommissions && !e.ready() }

// dataAtRisk returns the volumes and pods that are lost if the entry starts, unless that is waived.
func (d *decision) dataAtRisk(e *entry) []cked.Blocker {
	data := d.dataOn(e)
	blockers := slices.Concat(data.volumeBlockers, data.podBlockers)
	if e.PoweredOff != nil || d.reportedOff(e) || !d.drains(e.Entry) {
		return blockers
	}
	fates := d.fates(e)
	for i := range fates {
		if f := &fates[i]; f.Reason == cked.ReasonBarePod {
			blockers = append(blockers, *podBlocker(e, f))
		}
	}
	return blockers
}

// guardData stops a decommission for data that has come to its node since it was admitted. On a
// node that is drained pod by pod, a pod's own data holds up that pod, and so the delete.
func (d *decision) guardData(e *entry) bool {
	if e.node.DeletionTimestamp != nil && e.Status == cked.Removing {
		return false
	}
	data := d.dataOn(e)
	if len(data.volumeBlockers) == 0 && (len(data.podBlockers) == 0 || !e.mayBeFenced()) {
		return false
	}
	e.progress.PodsLeft = d.movable(e)
	for _, b := range slices.Concat(data.volumeBlockers, data.podBlockers) {
		e.blockIf(&b)
	}
	return true
}

// abandonedVolumes returns the volumes on an entry's node that someone has agreed to leave behind.
func (d *decision) abandonedVolumes(e *entry) []*live.Volume {
	if !e.Allows(cked.ReasonLocalVolume) && len(e.MayLose) == 0 {
		return nil
	}
	return slices.DeleteFunc(d.localVolumes(e), func(pv *live.Volume) bool { return !d.rules(e).VolumeData(pv).Consented })
}
