package sim

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// The model of etcd keeps the guards of internal/storage. Keys that are always compared together
// count as one.
const (
	settingsKey = "settings"
	turnKey     = "turn"
	indexKey    = "index"
)

var errNotLeader = errors.New("not the leader")

// store is the etcd that holds the world's stored state.
type store struct {
	*world
	// urgencies holds how soon each revision calls for a decision.
	urgencies map[int64]live.Urgency
}

// write makes one revision, in which the keys are touched. by is nil for an administrator.
func (db *store) write(by *writer, change func(next *state.State), keys ...string) {
	before, next := db.stored, new(*db.stored)
	next.Revision++
	next.Entries = slices.Clone(next.Entries)
	if len(keys) > 0 {
		next.Revisions = maps.Clone(next.Revisions)
	}
	for _, key := range keys {
		next.Revisions[key] = next.Revision
	}
	change(next)
	db.stored, db.urgencies[next.Revision] = next, urgencyOf(before, next, keys)
	for _, e := range next.Entries {
		if e.Revision == next.Revision {
			db.logEntry(before.Entry(e.ID()), e)
		}
	}
	for _, r := range next.Rollouts {
		if r.Revision == next.Revision {
			db.logf(entries, "%s", describeRollout(r))
		}
	}
	db.check.wrote(before, by)
	for _, s := range db.servers {
		s.receive(etcd, db.latency(), func() { s.see(next) })
	}
}

// urgencyOf returns what a mirror makes of one revision, in which the keys were touched.
func urgencyOf(before, next *state.State, keys []string) live.Urgency {
	saved := slices.ContainsFunc(next.Entries, func(e *cked.Entry) bool { return e.Revision == next.Revision })
	saved = saved || !slices.Equal(before.Rollouts, next.Rollouts)
	switch {
	case saved || len(keys) > 0 || !reflect.DeepEqual(before.Notices, next.Notices):
		return state.PartOther.Urgency()
	case !reflect.DeepEqual(before.Progress, next.Progress):
		return state.PartProgress.Urgency()
	}
	return live.Ignored
}

// writer is a server at work on one decision.
type writer struct {
	*server
	// began is when it decided, and basis what etcd held when it was let start.
	began moment
	basis *state.State
	// synced is until when its cache had shown all changes of Nodes, pods and workloads.
	synced moment
}

func (db *store) logEntry(before, e *cked.Entry) {
	switch {
	case db.shown == silent:
	case before == nil || before.Status != e.Status:
		db.logf(entries, "%s", describe(e))
	case len(e.Timeline) > len(before.Timeline):
		last, level := e.Timeline[len(e.Timeline)-1], everything
		if last.By == "" && !slices.Contains([]cked.EventKind{cked.EventMoved, cked.EventStep, cked.EventCommand, cked.EventRemoving}, last.Kind) {
			level = entries
		}
		db.logf(level, "%s (%s)", describe(e), last.Kind)
	}
}

func describe(e *cked.Entry) string {
	text := e.Node + " is " + string(e.Status)
	if e.Queue != cked.Decommissions {
		text = string(e.Queue) + " of " + text
	}
	if e.Status == cked.Done {
		text += ": " + string(e.Result)
	}
	return text
}

func (db *store) unchanged(e *cked.Entry) bool {
	stored := db.stored.Entry(e.ID())
	return stored == nil && e.Revision == 0 || stored != nil && stored.Revision == e.Revision
}

func setEntry(next *state.State, e *cked.Entry) {
	e = e.Clone()
	e.Revision = next.Revision
	if i, found := next.Find(e.ID()); found {
		next.Entries[i] = e
	} else {
		next.Entries = slices.Insert(next.Entries, i, e)
		next.NextIndex = maps.Clone(next.NextIndex)
		next.NextIndex[e.Queue] = max(next.NextIndex[e.Queue], e.Index+1)
	}
}

func setRollout(next *state.State, r *cked.Rollout) {
	r = r.Clone()
	r.Revision, next.Rollouts = next.Revision, slices.Clone(next.Rollouts)
	if i := slices.Index(next.Rollouts, next.Rollout(r.Name)); i >= 0 {
		next.Rollouts[i] = r
	} else {
		next.Rollouts = append(next.Rollouts, r)
	}
}

func describeRollout(r *cked.Rollout) string {
	return fmt.Sprintf("rollout %s is %s, at wave %d of %d", r.Name, r.Status, r.Wave+1, len(r.WaveEnds))
}

// guard is the comparison at the top of a server's transaction.
func (db *store) guard(s *server, basis *state.State, keys ...string) error {
	if s != db.leader {
		return errNotLeader
	}
	for _, key := range keys {
		if basis.Revisions[key] != db.stored.Revisions[key] {
			return cked.ErrChanged
		}
	}
	return nil
}

// save is Store.Save.
func (db *store) save(by *writer, e *cked.Entry) error {
	if err := db.guard(by.server, nil); err != nil {
		return err
	}
	if !db.unchanged(e) {
		return cked.ErrChanged
	}
	db.write(by, func(next *state.State) { setEntry(next, e) })
	return nil
}

// commit is Store.Commit.
func (db *store) commit(by *writer, c state.Change) error {
	var touched []string
	if len(c.Entries) > 0 {
		touched = append(touched, turnKey)
	}
	if slices.ContainsFunc(c.Entries, func(e *cked.Entry) bool { return e.Index >= by.basis.NextIndex[e.Queue] }) {
		touched = append(touched, indexKey)
	}
	if err := db.guard(by.server, by.basis, append(touched, settingsKey)...); err != nil {
		return err
	}
	if c.Listed != nil {
		touched = append(touched, settingsKey)
	}
	db.write(by, func(next *state.State) {
		for _, e := range c.Entries {
			if db.unchanged(e) {
				setEntry(next, e)
			}
		}
		for _, r := range c.Rollouts {
			if stored := next.Rollout(r.Name); stored != nil && stored.Revision == r.Revision {
				setRollout(next, r)
			}
		}
		if len(c.Progress) > 0 {
			next.Progress = maps.Clone(next.Progress)
		}
		for id, progress := range c.Progress {
			if delete(next.Progress, id); progress != nil {
				next.Progress[id] = *progress
			}
		}
		if c.Listed != nil {
			next.Listed = *c.Listed
		}
		if c.Notices != nil {
			next.Notices = *c.Notices
		}
	}, touched...)
	return nil
}

// setCluster is Store.SetCluster.
func (db *store) setCluster(c *cked.Cluster) {
	db.write(nil, func(next *state.State) {
		next.Listed = next.EverListed()
		next.Cluster, next.Declared, next.Problems = c, true, nil
	}, settingsKey)
}

// corrupt overwrites the cluster with something unreadable.
func (db *store) corrupt() {
	db.write(nil, func(next *state.State) {
		next.Cluster, next.Declared = cked.DefaultCluster(), true
		next.Problems = []state.Problem{{Key: "cluster", Message: "unexpected end of JSON input", Halts: true}}
	}, settingsKey)
}
