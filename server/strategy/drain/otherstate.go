package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
)

// OwnsSurge reports whether a surged pod is this state's to finish or undo. A surge goes with the marks
// of its node, so that adopting those adopts it too. With no marks left, it stays with whoever began it.
func (d *Drainer) OwnsSurge(pod *live.Pod) bool {
	if node := d.r.View.Node(pod.Node); marks.Owned(node) {
		return d.r.OtherOwner(node) == nil
	}
	if e := d.r.Owner(pod.Node); e != nil && e.Adopts != "" {
		return true
	}
	state := pod.SurgeMark().State
	return state == "" || state == d.r.State.ID
}

// otherStateHasNodeOut reports whether another installation may be taking replicas too.
func (d *Drainer) otherStateHasNodeOut() bool {
	if d.otherStateOut == nil {
		d.otherStateOut = new(slices.ContainsFunc(d.r.View.AllNodes(), func(node *corev1.Node) bool {
			return marks.TakenOutByOther(node, d.r.State.ID) != nil
		}))
	}
	return *d.otherStateOut
}
