package strategy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
)

// awaitVolumes waits until the volumes of the pods that have left are detached.
func (d *decision) awaitVolumes(e *entry) bool {
	if e.Allows(cked.ReasonVolume) {
		return false
	}
	// unnamed holds the kept volumes whose name in volumesInUse is not known, as they are not CSI's.
	kept, unnamed := map[string]bool{}, map[string]bool{}
	for _, pod := range e.staying {
		for _, volume := range d.View.VolumesOf(pod) {
			if !pod.Finished() {
				if kept[volume.Name], kept[string(volume.InUseAs)] = true, true; volume.InUseAs == "" && volume.Attachable {
					unnamed[volume.Name] = true
				}
			}
		}
	}
	waiting := false
	wait := func(volume, why string) {
		waiting = e.block(cked.ReasonVolume, volume, why+waiver(e, cked.ReasonVolume))
	}
	for _, a := range d.View.AttachmentsOn(e.Node) {
		if a.Volume == "" || kept[a.Volume] {
			continue
		}
		why := "VolumeAttachment " + a.Name + " has not been detached"
		if a.Failure != "" {
			why += ": " + phrase.Clip(a.Failure)
		}
		wait(a.Volume, why)
		if volume := d.View.Volumes.Get(live.Key{Name: a.Volume}); volume != nil {
			kept[string(volume.InUseAs)] = true
		}
	}
	// The kubelet of a machine that is off will never update its list.
	inUse := slices.DeleteFunc(slices.Clone(e.node.Status.VolumesInUse), func(name corev1.UniqueVolumeName) bool { return kept[string(name)] })
	if e.PoweredOff == nil && len(inUse) > len(unnamed) {
		for _, name := range inUse {
			wait(string(name), "the kubelet still lists it in volumesInUse")
		}
	}
	if waiting {
		e.blockIf(d.unreachable(e))
	}
	return waiting
}

func (d *decision) reportDrained(e *entry) bool {
	return !marks.SaysDrained(e.node, true) && d.run(e, op.ReportDrained(e.node, true, d.now))
}

// settle gives bindings that were under way at the cordon time to land.
func (d *decision) settle(e *entry) bool {
	return d.before(e.Attempt.CordonedAt.Add(d.settings.Settle.Duration))
}

func (d *decision) removal(e *entry) op.Removal {
	r := op.Removal{Entry: e.Entry, Node: e.node, Staying: map[types.UID]bool{}, Now: d.now}
	for _, pod := range e.staying {
		r.Staying[pod.UID] = true
	}
	if e.node != nil {
		for _, volume := range d.localVolumes(e) {
			r.Claims = append(r.Claims, volume.Claim.String())
		}
	}
	return r
}

// localVolumes returns the volumes on an entry's node whose data outlives the pods that use them.
func (d *decision) localVolumes(e *entry) []*live.Volume {
	return slices.DeleteFunc(d.View.LocalVolumesOn(e.node), func(v *live.Volume) bool {
		claim := d.View.Claims.Get(v.Claim)
		return claim != nil && claim.Ephemeral
	})
}

func (d *decision) keepNode(e *entry) {
	removal, done := d.removal(e), e.Clone()
	done.ClaimsLeft = removal.Claims
	d.finish(done, cked.Done, cked.Drained)
	d.run(e, op.KeepNode(removal, done))
}

func (d *decision) removeNode(e *entry) {
	if e.Status != cked.Removing || e.node.DeletionTimestamp == nil {
		d.run(e, op.RemoveNode(d.removal(e)))
		return
	}
	finalizers := phrase.List(e.node.Finalizers)
	e.block(cked.ReasonFinalizer, finalizers, fmt.Sprintf(
		"the Node is being deleted, and is held by the finalizer %s; check the controller that owns it, as cked never strips one", finalizers))
}
