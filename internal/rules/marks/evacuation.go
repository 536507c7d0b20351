package marks

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// EvacuationAnnotation holds an Evacuation.
const EvacuationAnnotation = "cked/evacuated"

// Evacuation says which workloads have lost replicas ahead of a declared NoExecute taint. No entry
// stands behind those moves, so the Node keeps their baselines for other drains to pace themselves by.
type Evacuation struct {
	// At is the time of the last move.
	At        time.Time       `json:"at"`
	Baselines []cked.Baseline `json:"baselines"`
}

// EvacuationOf returns a Node's note, or nil if it has none. A damaged one is long past.
func EvacuationOf(node *corev1.Node) *Evacuation {
	note, noted := node.Annotations[EvacuationAnnotation]
	if !noted {
		return nil
	}
	var e Evacuation
	if json.Unmarshal([]byte(note), &e) != nil {
		return &Evacuation{}
	}
	return &e
}

// EvacuatedFrom returns the baselines of a Node's note, unless its last move was before a time.
func EvacuatedFrom(node *corev1.Node, since time.Time) []cked.Baseline {
	if e := EvacuationOf(node); e != nil && e.At.After(since) {
		return e.Baselines
	}
	return nil
}

// NoteEvacuation adds baselines to a Node's note. Of two for one workload, the higher stays.
func NoteEvacuation(node *corev1.Node, baselines []cked.Baseline, now time.Time) {
	e := Evacuation{At: now.UTC()}
	if earlier := EvacuationOf(node); earlier != nil {
		e.Baselines = earlier.Baselines
	}
	for _, b := range baselines {
		if i := slices.IndexFunc(e.Baselines, func(other cked.Baseline) bool { return other.UID == b.UID }); i < 0 {
			e.Baselines = append(e.Baselines, b)
		} else {
			e.Baselines[i].Ready = max(e.Baselines[i].Ready, b.Ready)
		}
	}
	// Times, strings and numbers always have a JSON form.
	note, _ := json.Marshal(e)
	node.Annotations[EvacuationAnnotation] = string(note)
}
