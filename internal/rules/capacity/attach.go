package capacity

import (
	"slices"

	"github.com/cked/cked/internal/model/live"
)

// attachments counts the volumes on a node against the limits of its CSINode. Nil has no limits.
type attachments struct {
	view *live.View
	*live.CSINode
	// users counts the pods and VolumeAttachments that hold each volume, and distinct each driver's
	// volumes. Both are nil until a pod with a volume comes near the node.
	users    map[live.CSIVolume]int
	distinct map[string]int
}

func attachmentsOn(view *live.View, node string) *attachments {
	if limits := view.CSINodes.Get(live.Key{Name: node}); limits != nil {
		return &attachments{view: view, CSINode: limits}
	}
	return nil
}

// emptied returns the same limits, with nothing attached.
func (a *attachments) emptied() *attachments {
	if a == nil {
		return nil
	}
	return &attachments{a.view, a.CSINode, map[live.CSIVolume]int{}, map[string]int{}}
}

func (a *attachments) load() {
	if a.users != nil {
		return
	}
	*a = *a.emptied()
	for _, pod := range a.view.PodsOn(a.Name) {
		if !pod.Finished() {
			a.add(pod, 1)
		}
	}
	// As in the scheduler, a volume counts until it is detached, though its pod may be gone.
	for _, attachment := range a.view.AttachmentsOn(a.Name) {
		if v := a.view.Volumes.Get(live.Key{Name: attachment.Volume}); v != nil {
			a.count(v.CSI, 1)
		}
	}
}

// add counts a pod's volumes in (1) or out (-1).
func (a *attachments) add(pod *live.Pod, delta int) {
	if a == nil || len(pod.Claims) == 0 {
		return
	}
	a.load()
	for _, v := range a.view.VolumesOf(pod) {
		a.count(v.CSI, delta)
	}
}

func (a *attachments) count(volume live.CSIVolume, delta int) {
	before := a.users[volume]
	a.users[volume] += delta
	if before == 0 || before+delta == 0 {
		a.distinct[volume.Driver] += delta
	}
}

// attachNeed is a pod's volumes of one driver.
type attachNeed struct {
	driver  string
	handles []string
	full    *reason
}

// admits allows a pod onto a node that is over its limit, if the pod's volumes are there already.
func (a *attachments) admits(need *attachNeed) bool {
	if a == nil {
		return true
	}
	limit, limited := a.AttachLimits[need.driver]
	if !limited {
		return true
	}
	a.load()
	more := 0
	for _, handle := range need.handles {
		if a.users[live.CSIVolume{Driver: need.driver, Handle: handle}] == 0 {
			more++
		}
	}
	return more == 0 || a.distinct[need.driver]+more <= limit
}

// attachNeeds groups a pod's CSI volumes by driver. That of an ephemeral claim stands for its successor.
func (ds *demands) attachNeeds(view *live.View, pod *live.Pod) (needs []attachNeed) {
	if view.CSINodes.Len() == 0 {
		return nil
	}
	for _, v := range view.VolumesOf(pod) {
		driver := v.CSI.Driver
		if driver == "" {
			continue
		}
		i := slices.IndexFunc(needs, func(need attachNeed) bool { return need.driver == driver })
		if i < 0 {
			if ds.attachFull[driver] == nil {
				ds.attachFull[driver] = have(stageResource, "too many volumes of "+driver+" attached", "add a node, or move a pod with a volume off one")
			}
			i, needs = len(needs), append(needs, attachNeed{driver: driver, full: ds.attachFull[driver]})
		}
		if !slices.Contains(needs[i].handles, v.CSI.Handle) {
			needs[i].handles = append(needs[i].handles, v.CSI.Handle)
		}
	}
	return needs
}
