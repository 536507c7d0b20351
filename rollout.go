package cked

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Rollout is a stored list of nodes that feeds one queue, wave by wave. How each node has fared is
// read from its entry, so the rollout itself changes only between waves.
type Rollout struct {
	Name string `json:"name"`
	// Template is what each node's entry is made from. It has no node.
	Template *Entry `json:"template"`
	// Selector chose the nodes, if one did. All says that every managed node was chosen.
	Selector string `json:"selector,omitempty"`
	All      bool   `json:"all,omitempty"`
	// Nodes are in the order in which they go. WaveEnds holds how many have gone after each wave.
	Nodes    []RolloutNode `json:"nodes"`
	WaveEnds []int         `json:"wave_ends"`
	// Soak is how long a wave has to work before the next starts.
	Soak        Duration `json:"soak"`
	MaxFailures int      `json:"max_failures"`

	Status RolloutStatus `json:"status"`
	// Wave is the index of the current one.
	Wave int `json:"wave"`
	// SoakingSince is when the current wave's soak began, or began again.
	SoakingSince time.Time `json:"soaking_since,omitzero"`
	// SoakWaitsOn says what keeps the soak from running.
	SoakWaitsOn string `json:"soak_waits_on,omitempty"`
	// Skipped says, by node, why it is left out.
	Skipped map[string]string `json:"skipped,omitempty"`
	// GivenUp says, by node, how it failed, if its entry was taken back or has given way to another.
	GivenUp map[string]string `json:"given_up,omitempty"`
	// ResumedAt is when a person last resumed it. That gives a new try to the nodes that only wait.
	ResumedAt  time.Time `json:"resumed_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Timeline   []Event   `json:"timeline"`

	// Revision is the etcd revision at which the rollout was read. Saving compares it.
	Revision int64 `json:"-"`
}

// RolloutNode is a node, and the machine that stood behind its name when the rollout started.
type RolloutNode struct {
	Name string `json:"name"`
	// ID is its systemUUID, or else its Node's UID.
	ID string `json:"id"`
	// MayLose names its data that the prompt listed, and that a person agreed to lose.
	MayLose []DataID `json:"may_lose,omitempty"`
}

// RolloutNodeOf returns how a rollout lists a Node.
func RolloutNodeOf(node *corev1.Node) RolloutNode {
	return RolloutNode{Name: node.Name, ID: cmp.Or(node.Status.NodeInfo.SystemUUID, string(node.UID))}
}

// RolloutRef says which rollout made an entry.
type RolloutRef struct {
	Name string `json:"name"`
	// Position is the index of the entry's node in the rollout's Nodes.
	Position int `json:"position"`
}

// RetriedByHand reports whether a maintenance has been through its procedure once. It is queued again
// only if a person asks, so its rollout neither holds it back nor withdraws it.
func (e *Entry) RetriedByHand() bool {
	return e.Maintenance != nil && !e.HandedOver() && slices.ContainsFunc(e.Timeline, func(event Event) bool { return event.Kind == EventCommand })
}

// RolloutStatus is where a rollout stands.
type RolloutStatus string

// The statuses of a rollout.
const (
	RolloutRunning RolloutStatus = "running"
	RolloutPaused  RolloutStatus = "paused"
	RolloutFailed  RolloutStatus = "failed"
	RolloutDone    RolloutStatus = "done"
	RolloutAborted RolloutStatus = "aborted"
)

// RolloutStatuses returns every status.
func RolloutStatuses() []RolloutStatus {
	return []RolloutStatus{RolloutRunning, RolloutPaused, RolloutFailed, RolloutDone, RolloutAborted}
}

// Finished reports whether the status is final. A rollout that has failed can be resumed.
func (s RolloutStatus) Finished() bool { return s == RolloutDone || s == RolloutAborted }

// Released reports whether the node at a position may start now.
func (r *Rollout) Released(position int) bool {
	return r.Status == RolloutRunning && position < r.WaveEnds[r.Wave]
}

// Made reports whether an entry is the rollout's own, and not that of an earlier one of the same name.
func (r *Rollout) Made(e *Entry) bool {
	ref := e.Rollout
	return ref != nil && ref.Name == r.Name && ref.Position >= 0 && ref.Position < len(r.Nodes) && !e.RequestedAt.Before(r.Template.RequestedAt)
}

// WaveOf returns the index of the wave of the node at a position.
func (r *Rollout) WaveOf(position int) int {
	wave, _ := slices.BinarySearch(r.WaveEnds, position+1)
	return wave
}

// SetStatus changes the status, and notes that on the timeline. A soak that is interrupted begins again.
func (r *Rollout) SetStatus(status RolloutStatus, why Event) {
	r.Status, r.SoakingSince, r.SoakWaitsOn = status, time.Time{}, ""
	if status.Finished() {
		r.FinishedAt = why.At.UTC()
	}
	why.Kind = EventKind(status)
	r.Note(why)
}

// Note adds an event to the timeline. A full timeline drops its oldest event but the first.
func (r *Rollout) Note(event Event) {
	event.At = event.At.UTC()
	if len(r.Timeline) >= maxTimeline {
		r.Timeline = slices.Delete(r.Timeline, 1, 2)
	}
	r.Timeline = append(r.Timeline, event)
}

// Skip leaves a node out.
func (r *Rollout) Skip(node string, why Event) {
	if r.Skipped == nil {
		r.Skipped = map[string]string{}
	}
	r.Skipped[node] = why.Message
	why.Kind, why.Message = EventSkipped, node+": "+why.Message
	r.Note(why)
}

// GiveUp goes on without a node that has failed.
func (r *Rollout) GiveUp(node string, why Event) {
	if r.GivenUp == nil {
		r.GivenUp = map[string]string{}
	}
	r.GivenUp[node] = why.Message
	why.Kind, why.Message = EventKind(RolloutFailed), node+": "+why.Message
	r.Note(why)
}

// Clone returns a copy that can be changed without changing r. Template and Nodes never change.
func (r *Rollout) Clone() *Rollout {
	c := *r
	c.WaveEnds, c.Skipped, c.Timeline = slices.Clone(r.WaveEnds), maps.Clone(r.Skipped), slices.Clone(r.Timeline)
	c.GivenUp = maps.Clone(r.GivenUp)
	return &c
}

// Validate reports what would keep a stored rollout from being run.
func (r *Rollout) Validate() error {
	switch t := r.Template; {
	case t == nil || !slices.Contains(Queues(), t.Queue) || t.Queue == Repairs || (t.Queue == Maintenances) != (t.Maintenance != nil):
		return errors.New("it feeds no queue")
	case !slices.Contains(RolloutStatuses(), r.Status):
		return fmt.Errorf("%q is not a status", r.Status)
	case r.Wave < 0 || r.Wave >= len(r.WaveEnds) || r.WaveEnds[0] < 1 || !slices.IsSorted(r.WaveEnds) || r.WaveEnds[len(r.WaveEnds)-1] != len(r.Nodes):
		return errors.New("its waves do not cover its nodes")
	}
	return nil
}
