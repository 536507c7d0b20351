package cli

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/rollout"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
)

type nodeCounts struct{ rollout.Counts }

func (c nodeCounts) tally() string {
	skipped := ""
	if c.Skipped > 0 {
		skipped = fmt.Sprintf("%d skipped, ", c.Skipped)
	}
	return fmt.Sprintf("%d done, %d failed, %s%d left", c.Done, c.Failed, skipped, c.Left)
}

// rolloutSummary is an item of `rollout list`.
type rolloutSummary struct {
	Name        string             `json:"name"`
	Status      cked.RolloutStatus `json:"status"`
	Queue       cked.Queue         `json:"queue"`
	Procedure   string             `json:"procedure,omitempty"`
	Params      map[string]string  `json:"params,omitempty"`
	Reason      string             `json:"reason,omitempty"`
	RequestedBy string             `json:"requested_by"`
	StartedAt   time.Time          `json:"started_at"`
	FinishedAt  time.Time          `json:"finished_at,omitzero"`
	Soak        cked.Duration      `json:"soak"`
	MaxFailures int                `json:"max_failures"`
	// Wave is the current one, and counts from 1.
	Wave      int `json:"wave"`
	WaveCount int `json:"wave_count"`
	nodeCounts
}

func (r rolloutSummary) work() string {
	if r.Procedure != "" {
		return "procedure " + r.Procedure
	}
	return string(r.Queue)
}

func (r rolloutSummary) headline() string {
	if r.Status == cked.RolloutDone {
		return fmt.Sprintf("Rollout %s is done: %s", r.Name, r.tally())
	}
	verb := "is"
	if r.Status == cked.RolloutFailed {
		verb = "has"
	}
	return fmt.Sprintf("Rollout %s %s %s in wave %d of %d: %s", r.Name, verb, r.Status, r.Wave, r.WaveCount, r.tally())
}

// rolloutStatus is what `rollout status` prints.
type rolloutStatus struct {
	rolloutSummary
	// WaitsOn is what holds up the rollout as a whole. Its nodes have their own blockers.
	WaitsOn string        `json:"waits_on,omitempty"`
	Waves   []nodeCounts  `json:"waves"`
	Nodes   []rolloutNode `json:"nodes"`
	// Canaries and NewlyMatching are known only if Kubernetes was read.
	Canaries      []canary     `json:"canaries,omitempty"`
	NewlyMatching []string     `json:"newly_matching,omitempty"`
	Timeline      []cked.Event `json:"timeline"`
}

type rolloutNode struct {
	rollout.Node
	// EntryStatus is empty until the node has an entry.
	EntryStatus cked.Status    `json:"entry_status,omitempty"`
	Blockers    []cked.Blocker `json:"blockers,omitempty"`
}

// canary is a node of the first wave that is back in service.
type canary struct {
	Node string `json:"node"`
	// WorkloadPods counts its running pods, apart from those of DaemonSets and static ones.
	WorkloadPods int `json:"workload_pods"`
}

// rolloutStatus reads a rollout's progress. view needs only the Nodes, and may be nil.
func (s *session) rolloutStatus(r *cked.Rollout, view *live.View) rolloutStatus {
	progress, t := rollout.Assess(r, s.state, view, time.Now()), r.Template
	status := rolloutStatus{Waves: make([]nodeCounts, len(r.WaveEnds)), Timeline: r.Timeline, rolloutSummary: rolloutSummary{
		Name: r.Name, Status: r.Status, Queue: t.Queue, Reason: t.Reason, RequestedBy: t.RequestedBy, StartedAt: t.RequestedAt, FinishedAt: r.FinishedAt,
		Soak: r.Soak, MaxFailures: r.MaxFailures, Wave: r.Wave + 1, WaveCount: len(r.WaveEnds),
	}}
	if t.Maintenance != nil {
		status.Procedure, status.Params = t.Maintenance.Procedure, t.Maintenance.Params
	}
	for _, n := range progress.Nodes {
		status.Add(n.Standing)
		status.Waves[n.Wave-1].Add(n.Standing)
		node := rolloutNode{Node: n}
		if n.Entry != nil {
			node.EntryStatus, node.Blockers = n.Entry.Status, s.state.Blockers(n.Entry)
		}
		status.Nodes = append(status.Nodes, node)
	}
	status.WaitsOn = progress.WaitsOn(r, s.state, clock)
	return status
}

// liveRolloutStatus adds what only Kubernetes knows. A rollout is often looked at when that is in trouble.
func liveRolloutStatus(s *session, r *cked.Rollout) rolloutStatus {
	view, err := s.view(false)
	status := s.rolloutStatus(r, view)
	if err == nil {
		status.NewlyMatching = newlyMatching(r, roster.New(view, s.state.Cluster).Managed)
		status.Canaries, err = s.canaries(status)
	}
	if err != nil {
		fmt.Fprintf(s.err, "The canaries' pods and new nodes are not shown: %v\n", err)
	}
	return status
}

// newlyMatching returns the nodes that the rollout would choose if it started now, and that it does not have.
func newlyMatching(r *cked.Rollout, managed []*corev1.Node) (names []string) {
	selector, err := labels.Parse(r.Selector)
	if err != nil || r.Selector == "" && !r.All {
		return nil
	}
	listed := make(map[string]string, len(r.Nodes))
	for _, n := range r.Nodes {
		listed[n.Name] = n.ID
	}
	for _, node := range managed {
		if selector.Matches(labels.Set(node.Labels)) && listed[node.Name] != cked.RolloutNodeOf(node).ID {
			names = append(names, node.Name)
		}
	}
	return names
}

// canaries looks at no more nodes than a summary shows.
func (s *session) canaries(status rolloutStatus) (found []canary, _ error) {
	for _, n := range status.Nodes {
		if n.Wave > 1 || n.Standing != rollout.Passed || status.Queue == cked.Decommissions || len(found) == maxShown {
			continue
		}
		view, err := s.kube.ViewAround(s.ctx, n.Name)
		if err != nil {
			return nil, err
		}
		c := canary{Node: n.Name}
		for _, pod := range view.PodsOn(n.Name) {
			if pod.Phase == corev1.PodRunning && pod.Deadline.IsZero() && !pod.Mirror && pod.Owner.Kind != "DaemonSet" {
				c.WorkloadPods++
			}
		}
		found = append(found, c)
	}
	return found, nil
}

// openEntries returns those that the rollout has made, in its order.
func (r rolloutStatus) openEntries() (entries []*cked.Entry) {
	for _, n := range r.Nodes {
		if n.Entry != nil && !n.Entry.Status.Finished() {
			entries = append(entries, n.Entry)
		}
	}
	return entries
}

// staysOut reports whether an entry's node is out of service, and is not expected back by itself.
func staysOut(e *cked.Entry) bool {
	return e.Parked() || e.ProcedureFailed() || e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Overdue && !e.Attempt.Run.Abandoned
}

// advice says what is left for a person to do.
func (r rolloutStatus) advice() (lines []string) {
	if r.Status == cked.RolloutFailed || r.Status == cked.RolloutPaused {
		lines = append(lines, "It waits on "+r.WaitsOn+".")
	}
	var out []string
	for _, n := range r.Nodes {
		needsAction := slices.ContainsFunc(n.Blockers, func(b cked.Blocker) bool { return b.NeedsAction })
		if n.Entry != nil && n.Entry.HandedOver() && !n.Entry.Maintenance.Ended && !n.Entry.Maintenance.Retry && (needsAction || staysOut(n.Entry)) {
			out = append(out, n.Name)
		}
	}
	if len(out) > 0 {
		lines = append(lines, fmt.Sprintf("Still out of service: %s. To give back a node that is mended, run `%s end %s`.",
			phrase.List(out), r.Queue.Command(), out[0]))
	}
	return lines
}

// note says what a node waits on, or else why it failed or was skipped.
func (n rolloutNode) note() string {
	var r row
	r.Blockers = n.Blockers
	if chief := r.chief(); chief != nil && n.Why == "" {
		return fmt.Sprintf("%s %s: %s", chief.Reason, chief.Object, chief.Message)
	}
	return n.Why
}
