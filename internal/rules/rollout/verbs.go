package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/internal/text/suggest"
)

// A rollout is one value in etcd, which takes 1.5 MiB. It has to fit even once all its nodes are skipped.
const (
	MaxNodes = 5000
	maxBytes = 640 << 10
)

// Order is what a new rollout asks for, beside the request that each node gets.
type Order struct {
	Name string
	Layout
	Soak        time.Duration
	MaxFailures int
	// Selector chose the nodes, if one did. All says that every managed node was chosen.
	Selector string
	All      bool
}

// Validate checks what does not depend on the nodes.
func (o *Order) Validate(st *state.State) error {
	switch taken := st.Rollout(o.Name); {
	case o.Name == "" || len(validation.IsValidLabelValue(o.Name)) > 0:
		return fmt.Errorf("%.70q cannot name a rollout; use up to 63 letters, digits, dots, hyphens and underscores, with a letter or digit at each end", o.Name)
	case taken != nil:
		return fmt.Errorf("the name %s is in use by a rollout that is %s; choose one that `ckecli rollout list` does not show", o.Name, taken.Status)
	case o.Soak < 0:
		return errors.New("--soak is negative; use a length of time such as 10m, or 0s for none")
	case o.MaxFailures < 0:
		return errors.New("--max-failures is negative; use 0 or more")
	}
	return nil
}

// Start returns a new rollout that makes a request for each of its targets, of which there is at least one.
// A request with Hold starts it paused.
func (o *Order) Start(by requests.Actor, st *state.State, request *requests.Request) (*cked.Rollout, error) {
	if err := o.Validate(st); err != nil {
		return nil, err
	}
	nodes := make([]*corev1.Node, len(request.Targets))
	for i, target := range request.Targets {
		nodes[i] = target.Node
	}
	nodes, ends, err := o.Plan(nodes, st.Cluster.Decommission.ZoneLabel)
	if err != nil {
		return nil, err
	}
	r := &cked.Rollout{
		Name: o.Name, Template: o.template(by, request), Selector: o.Selector, All: o.All,
		WaveEnds: ends, Soak: cked.Duration{Duration: o.Soak}, MaxFailures: o.MaxFailures, Status: cked.RolloutRunning,
	}
	for _, node := range nodes {
		listed := cked.RolloutNodeOf(node)
		for _, data := range request.Consent[node.Name] {
			listed.MayLose = append(listed.MayLose, data.ID)
		}
		r.Nodes = append(r.Nodes, listed)
	}
	r.Note(cked.Event{At: by.At, Kind: cked.EventRequested, By: by.By, Message: request.Reason})
	if request.Hold {
		r.SetStatus(cked.RolloutPaused, event(by, "it is held until someone resumes it"))
	}
	return r, checkSize(r)
}

// template is approved, because a rollout that still needs a person's word is paused until it has that.
func (o *Order) template(by requests.Actor, request *requests.Request) *cked.Entry {
	e := &cked.Entry{
		Queue: request.Queue, Status: cked.Queued, Source: cked.FromRollout, RequestedBy: by.By, RequestedAt: by.At.UTC(),
		Reason: request.Reason, Batch: o.Name, Approved: true, Named: request.Named,
		Allow: request.Allow, Surge: request.Surge, NoSurge: request.NoSurge,
	}
	if e.Queue == cked.Maintenances {
		e.Maintenance = new(request.Maintenance)
	}
	return e
}

func checkSize(r *cked.Rollout) error {
	const remedy = "divide the nodes among several rollouts, for example by zone"
	if len(r.Nodes) > MaxNodes {
		return fmt.Errorf("a rollout takes up to %d nodes, and this one has %d; %s", MaxNodes, len(r.Nodes), remedy)
	}
	stored, err := json.Marshal(r)
	if len(stored) > maxBytes {
		return fmt.Errorf("a rollout takes up to %d KiB to store, and this one needs %d KiB; %s", maxBytes>>10, len(stored)>>10, remedy)
	}
	return err
}

func event(by requests.Actor, message string) cked.Event {
	return cked.Event{At: by.At, By: by.By, Message: message}
}

func tooLate(verb string, r *cked.Rollout) error {
	return fmt.Errorf("cannot %s the rollout %s: it is %s; `ckecli rollout start` begins another", verb, r.Name, r.Status)
}

// Pause lets no further node start. Like the other verbs it changes r, which must be a clone, and
// changes nothing if there is nothing to do.
func Pause(by requests.Actor, r *cked.Rollout) error {
	if r.Status.Finished() {
		return tooLate("pause", r)
	}
	if r.Status == cked.RolloutRunning {
		r.SetStatus(cked.RolloutPaused, event(by, ""))
	}
	return nil
}

// Abort ends a rollout for good.
func Abort(by requests.Actor, r *cked.Rollout) error {
	if r.Status == cked.RolloutDone {
		return tooLate("abort", r)
	}
	if r.Status != cked.RolloutAborted {
		r.SetStatus(cked.RolloutAborted, event(by, ""))
	}
	return nil
}

// Resume leaves some nodes out, and lets the others go on. It refuses if the rollout would fail again at once.
func Resume(by requests.Actor, r *cked.Rollout, st *state.State, skip []string) error {
	if r.Status.Finished() {
		return tooLate("resume", r)
	}
	for _, node := range skip {
		if err := checkListed(r, node); err != nil {
			return err
		}
		if _, skipped := r.Skipped[node]; !skipped {
			r.Skip(node, event(by, "it was left out with --skip"))
		}
	}
	if r.Status == cked.RolloutRunning {
		return nil
	}
	r.ResumedAt = by.At.UTC()
	r.SetStatus(cked.RolloutRunning, event(by, ""))
	progress := Assess(r, st, nil, by.At)
	if failed := progress.Names(Failed); len(failed) > r.MaxFailures {
		return fmt.Errorf("%s failed, and --max-failures is %d; %s", phrase.List(failed), r.MaxFailures, progress.Remedy(r))
	}
	return nil
}

func checkListed(r *cked.Rollout, node string) error {
	names := make([]string, len(r.Nodes))
	for i, listed := range r.Nodes {
		names[i] = listed.Name
	}
	if slices.Contains(names, node) {
		return nil
	}
	remedy := "`ckecli rollout status " + r.Name + " -o json` lists them"
	if near := suggest.Near(node, names); len(near) > 0 {
		remedy = "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fmt.Errorf("%.70q is not among the nodes of the rollout %s; %s", node, r.Name, remedy)
}

// Remedy says how a rollout that has failed can go on.
func (p *Progress) Remedy(r *cked.Rollout) string {
	resume, failed := "ckecli rollout resume "+r.Name, p.Names(Failed)
	if len(failed) == 0 {
		return "`" + resume + "` goes on"
	}
	remedy := fmt.Sprintf("`%s --skip %s` goes on without %s", resume, strings.Join(failed, ","), phrase.List(failed))
	for _, n := range p.Nodes {
		if n.Standing == Failed && n.Entry != nil && n.Entry.ProcedureFailed() {
			return fmt.Sprintf("%s; to try again, run `%s approve %s --retry` and then `%s`", remedy, n.Entry.Queue.Command(), n.Name, resume)
		}
	}
	return fmt.Sprintf("%s; once the cause is mended, `%s` is enough", remedy, resume)
}
