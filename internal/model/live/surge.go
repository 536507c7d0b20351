package live

import (
	"encoding/json"

	"github.com/cked/cked"
)

// SurgeMark is the value of SurgedAnnotation.
type SurgeMark struct {
	// ReplicaSet is the one that owned the pod, and Generation that of the Deployment at the time.
	ReplicaSet string `json:"replica_set"`
	Generation int64  `json:"generation"`
	// State is the one that surged the pod.
	State cked.StateID `json:"state,omitempty"`
}

func (m SurgeMark) String() string {
	// Strings and numbers always have a JSON form.
	data, _ := json.Marshal(m)
	return string(data)
}

// Surged reports whether cked has taken the pod from its ReplicaSet, which has started another.
// The pod's controller is its Deployment meanwhile.
func (p *Pod) Surged() bool {
	return p.Annotations != nil && p.Annotations[SurgedAnnotation] != "" && (p.Owner.Is("apps", "Deployment") || p.SurgedInFormat1())
}

// SurgeMark returns the mark of a surged pod. An unreadable one names no ReplicaSet to go back to.
func (p *Pod) SurgeMark() (m SurgeMark) {
	_ = json.Unmarshal([]byte(p.Annotations[SurgedAnnotation]), &m)
	return m
}

// SurgedInFormat1 reports whether the pod has no owner and no HashLabel, whose value is in
// SurgedAnnotation. Such a pod is migrated before anything else is done with it.
func (p *Pod) SurgedInFormat1() bool {
	return p.Annotations[SurgedAnnotation] != "" && p.Labels[HashLabel] == ""
}
