package strategy

import (
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/drain"
)

// dataAtRisk returns the volumes and pods that are lost if the node goes, unless that is waived.
func (d *decision) dataAtRisk(e *entry) []cked.Blocker {
	var blockers []cked.Blocker
	if e.Queue == cked.Decommissions && !e.Allows(cked.ReasonLocalVolume) {
		for _, v := range d.localVolumes(e) {
			blockers = append(blockers, *stuck(cked.ReasonLocalVolume, v.Claim.String(), fmt.Sprintf(
				"its volume %s is on this node, and the data cannot follow; move it and delete the claim%s",
				v.Name, waiver(e, cked.ReasonLocalVolume))))
		}
	}
	if e.PoweredOff != nil || d.reportedOff(e) || !d.drains(e.Entry) {
		return blockers
	}
	fates := d.fates(e)
	for i := range fates {
		if f := &fates[i]; f.Action == drain.Block {
			blockers = append(blockers, *podBlocker(e, f))
		}
	}
	return blockers
}
