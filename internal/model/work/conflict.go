package work

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	// freeRewrites is how often a write may be undone before cked backs off. A person may do that once or twice.
	freeRewrites = 2
	// conflictLasts is how long a write must stand for a conflict over it to be forgotten. It is
	// longer than longestConflictBackoff, so that backing off does not end the conflict.
	conflictLasts          = time.Minute
	longestConflictBackoff = 30 * time.Second
)

// nodeField is one label, annotation, taint or condition of a Node, or its cordon.
type nodeField struct {
	node types.UID
	name string
}

// fieldValue is what a field is set to. The zero value is a removal.
type fieldValue struct {
	present bool
	value   string
}

// fieldWrite is the last change that cked made to a field.
type fieldWrite struct {
	fieldValue
	at time.Time
	// rewrites counts how often in a row cked has had to make the same change again.
	rewrites int
}

// editableFields returns all that cked may change of a Node, by a name that suits a message.
func editableFields(node *corev1.Node) map[string]fieldValue {
	fields := map[string]fieldValue{"the cordon": {true, strconv.FormatBool(node.Spec.Unschedulable)}}
	for key, value := range node.Labels {
		fields["the label "+key] = fieldValue{true, value}
	}
	for key, value := range node.Annotations {
		fields["the annotation "+key] = fieldValue{true, value}
	}
	for _, taint := range node.Spec.Taints {
		fields["the taint "+taint.Key+":"+string(taint.Effect)] = fieldValue{true, taint.Value}
	}
	for _, condition := range node.Status.Conditions {
		fields["the condition "+string(condition.Type)] = fieldValue{true, string(condition.Status)}
	}
	return fields
}

// wroteNode notes the fields in which two versions of a Node differ.
func (e *Effects) wroteNode(before, after *corev1.Node) {
	old, next := editableFields(before), editableFields(after)
	for _, fields := range []map[string]fieldValue{old, next} {
		for name := range fields {
			if old[name] != next[name] {
				e.written[nodeField{before.UID, name}] = next[name]
			}
		}
	}
}

// noteRewrites backs off from a task that has made the same change to a Node too often. cked sends
// only what differs, so someone else must have undone it each time. The backoff shows only when the
// task is wanted again, and so not once a write stands.
func (m *Memory) noteRewrites(run *Run, now time.Time) {
	run.effects.mu.Lock()
	defer run.effects.mu.Unlock()
	var contested []string
	most := 0
	for field, value := range run.effects.written {
		write := fieldWrite{fieldValue: value, at: now}
		if last, ok := m.writes[field]; ok && last.fieldValue == value {
			write.rewrites = last.rewrites + 1
		}
		m.writes[field] = write
		if write.rewrites > freeRewrites {
			contested, most = append(contested, field.name), max(most, write.rewrites-freeRewrites)
		}
	}
	if len(contested) == 0 {
		return
	}
	slices.Sort(contested)
	m.backoffs[run.Subject("")] = &Backoff{
		Blocker: cked.Blocker{Reason: cked.ReasonMarkConflict, Object: run.Node, NeedsAction: true, Message: fmt.Sprintf(
			"a controller or webhook keeps undoing cked's change to %s; find it in the API server's audit log, and have it leave that alone", phrase.List(contested))},
		Count: most, RetryAt: now.Add(min(time.Second<<min(most-1, 16), longestConflictBackoff)),
	}
}

// forgetWrites drops the writes that have stood for long enough, and the conflicts over them.
func (m *Memory) forgetWrites(now time.Time) {
	maps.DeleteFunc(m.writes, func(_ nodeField, w fieldWrite) bool { return now.Sub(w.at) > conflictLasts })
	maps.DeleteFunc(m.backoffs, func(_ Subject, b *Backoff) bool {
		return b.Reason == cked.ReasonMarkConflict && now.Sub(b.RetryAt) > conflictLasts
	})
}
