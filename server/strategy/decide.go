// Package strategy decides what the server does next. It is pure: it has no clock, client or
// logger, and gives the same answer to the same snapshot at the same time.
//
// Each queue's workflow is a value, in the file of its name. The engine runs it, and never asks
// which queue an entry is in.
//
// It serves the server and ckecli, and takes their internal types. It is not a stable interface.
package strategy

import (
	"cmp"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy/admission"
	"github.com/cked/cked/server/strategy/attributes"
	"github.com/cked/cked/server/strategy/drain"
	"github.com/cked/cked/server/strategy/round"
	"github.com/cked/cked/server/strategy/sources"
)

// Cache is carried from one decision to the next to save work. It changes no answer. The zero value
// is ready for use.
type Cache struct {
	cluster    *cked.Cluster
	roster     *roster.Roster
	drain      drain.Cache
	admission  admission.Cache
	attributes attributes.Cache
}

// DecideOps compares the declared cluster and the open entries with the live cluster. cache may be nil.
func DecideOps(s round.Snapshot, cache *Cache, now time.Time) *round.Decision {
	g := newEngine(s, cache, now)
	if err := s.View.Outage; err != nil {
		g.Apply(nil, round.Notice(state.CutOff, "", phrase.Clip(err.Error())+"; what cked shows of the cluster may be out of date. "+
			"Check the API server, and cked's route, credentials and role"))
	}
	if file := s.State.ClusterFile; file != nil && file.Problem != "" {
		g.Apply(nil, round.Notice(state.BadClusterFile, "", "the settings stay as they were, because "+file.String()+" was not applied: "+file.Problem))
	}
	if s.Scope == nil {
		sources.Follow(g.Round)
	}
	for _, e := range g.Open {
		if !e.Decided {
			g.Apply(e, advance(g, e))
		}
	}
	g.admission.Admit()
	markWaiting(g)
	for _, e := range g.Open {
		g.Apply(e, completeProgress(g, e))
	}
	updating := g.attributes.Reconcile()
	g.drainer.SettleSurges()
	sources.WriteBack(g.Round)
	sources.Expire(g.Round)
	return g.Decision(updating)
}

// engine is a round with the parts that work on it.
type engine struct {
	*round.Round
	workflows  map[cked.Queue]*workflow
	drainer    *drain.Drainer
	admission  *admission.Controller
	attributes *attributes.Reconciler
}

func newEngine(s round.Snapshot, cache *Cache, now time.Time) *engine {
	cache = cmp.Or(cache, &Cache{})
	if cache.cluster != s.State.Cluster {
		*cache = Cache{cluster: s.State.Cluster}
	}
	if cache.roster == nil || !cache.roster.Follow(s.View) {
		cache.roster = roster.New(s.View, s.State.Cluster)
	}
	g := &engine{workflows: workflows}
	g.Round = round.New(s, cache.roster, func(queue cked.Queue) *round.Policy { return &workflows[queue].Policy }, now)
	g.drainer = drain.New(g.Round, &cache.drain)
	g.admission = admission.New(g.Round, g.drainer, &cache.admission, func(e *entry) []admission.Gate { return g.workflowOf(e).gates(g, e) })
	g.attributes = attributes.New(g.Round, g.drainer, &cache.attributes)
	return g
}

func (g *engine) workflowOf(e *entry) *workflow { return g.workflows[e.Queue] }

// advance takes the next step of an entry's life.
func advance(g *engine, e *entry) outcome {
	w := g.workflowOf(e)
	if e.Status == cked.Cancelling {
		return g.run(e, respectOwner, guardRestored, w.cancel)
	}
	out := g.run(e, wakeWhenDown, respectOwner, guardRestored, w.onNodeChanged)
	if out.Stop {
		return out
	}
	return out.And(g.run(e, w.stages[e.Status]...))
}
