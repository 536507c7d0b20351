// Package work remembers what the leader has started and how it went. None of it needs to outlive
// the leader: it only keeps the next decision from repeating itself.
package work

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// Lane holds one task at a time. Each node has two, so that a slow hook does not keep its Node
// from being cordoned again.
type Lane struct {
	Node       string
	Background bool
}

// Task is an operator that a decision wants run.
type Task struct {
	Lane
	Operator cked.Operator
	// Entry is what it was decided from, if it serves one.
	Entry *cked.Entry
	// Moves are the pods that it acts on. Each succeeds or fails alone.
	Moves []Move
	// Info goes into its record.
	Info string
	// Retry says that all it does was refused before, so that it needs no new record.
	Retry bool
}

// Move is something to do with one pod.
type Move struct {
	Pod    *live.Pod
	Method Method
	// Budget is the one whose room it uses up, if any.
	Budget *live.Budget
	// Probe says that the budget is expected to refuse. The request is for the operators that wait for one.
	Probe bool
	// Baseline is stored on the entry before the move is made. If Paced is set, so is the pod.
	Baseline *cked.Baseline
	Paced    bool
	// Controller and Mark are what a Surge, Restore or Migrate gives the pod.
	Controller *live.Workload
	Mark       *live.SurgeMark
}

// Subject returns what a failure of the move is remembered under. A refused probe must not delay
// the eviction once the budget allows it.
func (m *Move) Subject() Subject { return Subject{Node: m.Pod.Node, Pod: m.Pod.UID, Probe: m.Probe} }

// Method is a way to act on a pod.
type Method string

// The methods.
const (
	Evict   Method = "evict"
	Delete  Method = "delete"  // only where a reboot or repair leaves the namespace unprotected
	Surge   Method = "surge"   // have its replacement started while it still serves
	Restore Method = "restore" // undo Surge
	Migrate Method = "migrate" // bring a surge of format 1 into today's form
)

// Past returns the word for a move that has been made.
func (m Method) Past() string { return strings.TrimSuffix(string(m), "e") + "ed" }

// Subject is what a Backoff is about: an operation on a node, or on one of its pods.
type Subject struct {
	Node      string
	Entry     cked.EntryID
	Operation string
	Pod       types.UID
	Probe     bool
}

// Subject returns the task's own subject, or that of one of its pods.
func (t *Task) Subject(pod types.UID) Subject {
	s := Subject{Node: t.Node, Pod: pod}
	if pod == "" {
		s.Operation = t.Operator.Name()
		if t.Entry != nil {
			s.Entry = t.Entry.ID()
		}
	}
	return s
}

// ErrStale says that a task found the world other than its decision saw it, and so did nothing.
var ErrStale = errors.New("the cluster has changed since this was decided")

// Raced reports whether a task failed only because something changed under it.
func Raced(err error) bool { return errors.Is(err, ErrStale) || errors.Is(err, cked.ErrChanged) }

// Refusal is an error that knows which blocker it amounts to.
type Refusal struct {
	// Pod is set if only that pod's Move failed.
	Pod    types.UID
	Reason cked.Reason
	Object string
	// NotYet says that nothing is wrong, and that the task is to be tried again soon.
	NotYet bool
	// Final says that the entry holds the failure, and that only a person can ask for another try.
	Final bool
	Err   error
}

func (r *Refusal) Error() string { return r.Object + ": " + r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// Refusals are those of a task's moves.
type Refusals []*Refusal

func (rs Refusals) Error() string { return errors.Join(rs.Unwrap()...).Error() }

func (rs Refusals) Unwrap() []error {
	errs := make([]error, len(rs))
	for i, r := range rs {
		errs[i] = r
	}
	return errs
}
