package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/roster"
)

// maxRemark bounds what --reason and --batch put on each entry.
const maxRemark = 1000

// request is what `add` asks for, and `plan` supposes.
type request struct {
	*selection
	waivers
	reason, batch  string
	hold, keepNode bool

	view  *live.View
	nodes []*corev1.Node
	// gone are the entries of nodes that were named, but whose Node is no longer there.
	gone []*cked.Entry
	// approved says that a person has named or confirmed each node.
	approved bool
	// named says that they gave the names, and not a selector.
	named bool
}

func (a *app) newRequest(cmd *cobra.Command) *request {
	r := &request{selection: a.newSelection(cmd)}
	r.register(cmd)
	cmd.Flags().BoolVar(&r.keepNode, "keep-node", false, "drain the Node, and leave it cordoned for another tool to delete")
	return r
}

// resolve looks the chosen nodes up. whole reads all that a plan needs.
func (r *request) resolve(s *session, c choice, whole bool) (err error) {
	if len(r.reason) > maxRemark || len(r.batch) > maxRemark {
		return fmt.Errorf("--reason and --batch take up to %d bytes; shorten them", maxRemark)
	}
	if r.view, err = s.view(whole); err != nil {
		return err
	}
	// The same command may be run again, to resume it.
	finder, latest := roster.NewFinder(r.view), s.state.Latest(cked.Decommissions)
	c.words = slices.DeleteFunc(c.words, func(word string) bool {
		if len(finder.Find(word)) > 0 {
			return false
		}
		found := named(latest, word)
		gone := len(found) == 1 && found[0].Status != cked.Cancelled && r.view.Node(found[0].Node) == nil
		if gone {
			r.gone = append(r.gone, found[0])
		}
		return gone
	})
	r.approved, r.named = c.selector == nil, c.selector == nil
	r.nodes, err = c.nodes(s, r.view)
	return err
}

// entries returns a new entry for each node, or its open one as the request would leave it.
func (r *request) entries(s *session) ([]*cked.Entry, error) {
	latest := s.state.Latest(cked.Decommissions)
	first := s.state.NextIndex[cked.Decommissions]
	var all, made []*cked.Entry
	var errs []error
	for _, node := range r.nodes {
		e := latest[node.Name]
		if e != nil && !e.Status.Finished() && e.Status != cked.Cancelling && e.Result == "" && e.Machine.Runs(node) {
			e = e.Clone()
			r.name(e, node)
			errs = append(errs, r.merge(s, e))
		} else {
			e = r.newEntry(s, first+int64(len(made)), node)
			e.Request, made = first, append(made, e)
		}
		errs = append(errs, r.check(e, node))
		r.apply(s, e, node)
		all = append(all, e)
	}
	roster.New(r.view, s.state.Cluster).Guard(s.state, made, time.Now())
	return all, errors.Join(errs...)
}

func (r *request) newEntry(s *session, index int64, node *corev1.Node) *cked.Entry {
	e := cked.NewEntry(index, node, cked.FromRequest, s.event(cked.EventRequested, r.reason))
	e.Reason, e.Batch, e.KeepNode, e.Approved = r.reason, r.batch, r.keepNode, r.approved
	r.name(e, node)
	if r.hold {
		hold(s, e)
	}
	return e
}

func (r *request) name(e *cked.Entry, node *corev1.Node) {
	if r.named {
		e.NameNode(node)
	}
}

// merge makes an open entry the request's own. Only `approve` lifts a --hold.
func (r *request) merge(s *session, e *cked.Entry) error {
	switch {
	case r.hold && e.Status != cked.Held, r.keepNode && !e.KeepNode && e.Status == cked.Removing:
		return fmt.Errorf("%s is %s already, which is too late for --hold or --keep-node; see `ckecli decommission show %s`", e.Node, e.Status, e.Node)
	case !r.approved:
		return nil
	}
	asked := s.event(cked.EventRequested, r.reason)
	if e.Source != cked.FromRequest || r.keepNode && !e.KeepNode || r.batch != "" && r.batch != e.Batch || r.reason != "" && r.reason != e.Reason {
		e.Source, e.RequestedBy, e.KeepNode = cked.FromRequest, cmp.Or(e.RequestedBy, asked.By), e.KeepNode || r.keepNode
		e.Reason, e.Batch = cmp.Or(r.reason, e.Reason), cmp.Or(r.batch, e.Batch)
		e.Note(asked)
	}
	if r.hold && e.HeldFor != cked.ReasonHold {
		hold(s, e)
	} else if e.HeldFor != cked.ReasonHold {
		approve(s, e)
	}
	return nil
}

func hold(s *session, e *cked.Entry) {
	e.Hold(cked.ReasonHold, s.event(cked.EventHeld, "it was added with --hold"))
}

// approve releases a held entry, and takes any other out of the mass guard's count.
func approve(s *session, e *cked.Entry) {
	if e.HeldFor == cked.ReasonNodeOptOut && !e.Named {
		return
	}
	if e.Status == cked.Held || !e.Approved {
		e.Approved, e.HeldFor = true, ""
		e.Note(s.event(cked.EventApproved, ""))
	}
	if e.Status == cked.Held {
		e.Status = cked.Queued
	}
}
