package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/round"
)

// AwaitDetach waits until the volumes of the pods that have left are detached. It follows Drain.
func (d *Drainer) AwaitDetach(e *round.Entry) (out round.Outcome) {
	if e.Allows(cked.ReasonVolume) {
		return out
	}
	view := d.r.View
	// unnamed holds the kept volumes whose name in volumesInUse is not known, as they are not CSI's.
	kept, unnamed := map[string]bool{}, map[string]bool{}
	for _, pod := range d.staying[e] {
		if pod.Finished() {
			continue
		}
		for _, volume := range view.VolumesOf(pod) {
			kept[volume.Name], kept[string(volume.InUseAs)] = true, true
			if volume.InUseAs == "" && volume.Attachable {
				unnamed[volume.Name] = true
			}
		}
	}
	wait := func(volume, why string) {
		out = out.And(round.Wait(cked.ReasonVolume, volume, "%s%s", why, e.Waiver(cked.ReasonVolume)))
	}
	for _, a := range view.AttachmentsOn(e.Node) {
		if a.Volume == "" || kept[a.Volume] {
			continue
		}
		why := "VolumeAttachment " + a.Name + " has not been detached"
		if a.Failure != "" {
			why += ": " + phrase.Clip(a.Failure)
		}
		wait(a.Volume, why)
		if volume := view.Volumes.Get(live.Key{Name: a.Volume}); volume != nil {
			kept[string(volume.InUseAs)] = true
		}
	}
	// The kubelet of a machine that is off will never update its list.
	inUse := slices.DeleteFunc(slices.Clone(e.Live.Status.VolumesInUse), func(name corev1.UniqueVolumeName) bool { return kept[string(name)] })
	if e.PoweredOff == nil && len(inUse) > len(unnamed) {
		for _, name := range inUse {
			wait(string(name), "the kubelet still lists it in volumesInUse")
		}
	}
	if out.Stop {
		return out.And(Unreachable(e))
	}
	return out
}
