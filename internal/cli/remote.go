package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/cli/remote"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/storage/embedded"
	"github.com/cked/cked/internal/text/phrase"
)

// entryStore is where the queue commands find their entries: in a state, or else in NodeRequests.
type entryStore interface {
	Load(context.Context) (*state.State, error)
	Amend(ctx context.Context, entries []*cked.Entry, edit func(*cked.Entry) bool) ([]*cked.Entry, error)
	CheckLeader(context.Context) error
}

// mirror follows an entryStore.
type mirror interface {
	State(context.Context) (*state.State, error)
	Changed() <-chan struct{}
}

func (s *session) entryStore() entryStore {
	if s.remote != nil {
		return s.remote
	}
	return s.store
}

func (s *session) mirror(ctx context.Context) (mirror, error) {
	if s.remote != nil {
		return s.remote.Watch(ctx), nil
	}
	return s.store.Watch(ctx, 10*time.Second)
}

// runAnywhere is run for a command that works on NodeRequests where there is no state.
func (v verbs) runAnywhere(run func(s *session, args []string) error) runner {
	if v.queue == cked.Repairs {
		return v.run(run)
	}
	return v.runAfter((*session).openOrRemote, run)
}

func (s *session) openOrRemote() error {
	noState := s.open()
	holder := serverInstead(s, noState)
	if holder == nil {
		return noState
	}
	err := openRemote(s, holder)
	if errors.Is(err, remote.ErrNotInstalled) {
		return fmt.Errorf("%s %w, and %s has the claim on this cluster; pass its --data-dir or --config. %w", s.config.DataDir, errNoState, holder, err)
	}
	return err
}

// openStateOnly is open for a command that NodeRequests cannot serve, and says so to someone who may expect it.
func (s *session) openStateOnly() error {
	err := s.open()
	if holder := serverInstead(s, err); holder != nil {
		return fmt.Errorf("%s %w, and this command needs that of %s; pass its --data-dir or --config. "+
			"NodeRequests serve only add, start, end, list, show, wait, approve and cancel of decommissions, reboots and maintenances", s.config.DataDir, errNoState, holder)
	}
	return err
}

// serverInstead returns the server that has the claim, if err says that there is no state to open.
func serverInstead(s *session, err error) *state.Holder {
	if !errors.Is(err, errNoState) || s.connect() != nil {
		return nil
	}
	holder, err := s.kube.Holder(s.ctx)
	if err != nil || holder == nil || holder.Uninstalling {
		return nil
	}
	return holder
}

// stateOnlyFlags are those for which a NodeRequest has no field, with what to do instead.
var stateOnlyFlags = [][2]string{
	{"adopt", "take the node over with the server's --config or --data-dir"},
	{"until", "leave it out, or put the time in --reason"},
	{"retry", "end the maintenance, and start it again"},
	{"by", "leave it out, since Kubernetes knows who you are"},
	{"cluster-file", "leave it out, since the server has its own settings"},
}

// openRemote makes the session work on NodeRequests, in place of any state.
func openRemote(s *session, holder *state.Holder) (err error) {
	store, err := remote.Open(s.ctx, s.kube, holder)
	if err != nil {
		return err
	}
	for _, flag := range stateOnlyFlags {
		if s.commandFlags.Changed(flag[0]) {
			return fmt.Errorf("this goes to %s as a NodeRequest, which cannot carry --%s; %s", holder, flag[0], flag[1])
		}
	}
	s.close()
	s.remote = store
	fmt.Fprintf(s.err, "Using the NodeRequests of %s, as %s. Entries that were made in other ways are out of sight.\n", holder, store.User)
	return s.reload()
}

// openOrHandOver opens the state of a one-command run, or else the NodeRequests if the work is that of another state's server.
func openOrHandOver(s *session, in intent, args []string) (err error) {
	holder, err := s.kube.Holder(s.ctx)
	if err != nil {
		return err
	}
	if s.config, err = s.flags.Load(); err != nil {
		return err
	}
	// A new state would keep ckecli from the NodeRequests from then on.
	stateless := holder != nil && !holder.Uninstalling && s.config.DataDir != "" && !embedded.Exists(s.config.DataDir)
	if !stateless {
		if err := openOrCreate(s); err != nil {
			return err
		}
		if holder == nil || holder.Uninstalling || holder.State == s.state.ID || !in.takesNodes && hasOwnWork(s, in.queue, args) {
			return checkClaim(s, in)
		}
	}
	switch err := openRemote(s, holder); {
	case !errors.Is(err, remote.ErrNotInstalled):
		return err
	case stateless || in.takesNodes:
		return fmt.Errorf("%w. %w", claimedBy(holder), err)
	}
	return checkClaim(s, in)
}

// hasOwnWork reports whether the state has an open entry for one of these nodes, or with none for any node.
func hasOwnWork(s *session, queue cked.Queue, words []string) bool {
	latest := s.state.Latest(queue)
	return len(words) == 0 && len(open(s.queue(queue))) > 0 ||
		slices.ContainsFunc(words, func(word string) bool { return len(open(requests.Find(latest, word))) > 0 })
}

// confirmUnplanned asks without a plan, which takes the server's settings. A yes consents to no loss of data.
func confirmUnplanned(s *session, entries []*cked.Entry) error {
	s.name("Chosen", entries)
	return s.confirm(fmt.Sprintf(wordings[entries[0].Queue].question, phrase.Count(len(entries), "node")) + "?")
}

// sayWhoKeeps names the nodes that other people's requests keep out, and returns the other entries.
func sayWhoKeeps(s *session, ended []*cked.Entry) (rest []*cked.Entry) {
	if s.remote == nil {
		return ended
	}
	for _, e := range ended {
		if who := s.remote.KeptBy(e); len(who) > 0 {
			s.say("Your request for %s has ended. The work goes on for %s.", e.Node, phrase.List(who))
		} else {
			rest = append(rest, e)
		}
	}
	return rest
}
