package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) leaderCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "leader",
		Short:   "Print the host name of the leading server",
		Example: "  ckecli leader",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if s.state.Leader == "" {
				return errNoLeader
			}
			return render(s, s.state.Leader, func() { fmt.Fprintln(s.out, s.state.Leader) })
		}),
	}
}

// status is CKE's, and more.
type status struct {
	state.Status
	Leader  string       `json:"leader"`
	StateID cked.StateID `json:"state_id"`
	// Open counts the open entries of each queue by status.
	Open     map[cked.Queue]map[cked.Status]int `json:"open"`
	Paused   []cked.Queue                       `json:"paused"`
	Notices  []state.Notice                     `json:"notices"`
	Problems []state.Problem                    `json:"problems"`
	// NeedsAction lists the entries that get nowhere until someone acts.
	NeedsAction []needyEntry `json:"needs_action"`
	// Pause is the one of `ckecli pause`. Paused lists the queues that are disabled.
	Pause       *state.Pause       `json:"pause,omitempty"`
	ClusterFile *state.ClusterFile `json:"cluster_file,omitempty"`
	// Rollouts are those that are not finished.
	Rollouts []rolloutSummary `json:"rollouts"`
	// Inventories holds those that are set up and enabled.
	Inventories map[state.Inventory]state.Poll `json:"inventories"`
}

// needyEntry is an entry that needs action, with the blocker that a person should hear of first.
type needyEntry struct {
	Queue   cked.Queue   `json:"queue"`
	Index   int64        `json:"index,string"`
	Node    string       `json:"node"`
	Blocker cked.Blocker `json:"blocker"`
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show what the server is doing, what needs action, the nodes it awaits, and stored values that it cannot read",
		Example: "  ckecli status",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			// A server that cannot write cannot say so itself.
			if s.store != nil {
				if err := s.store.CheckWritable(s.ctx); errors.Is(err, storage.ErrNoSpace) {
					return err
				}
			}
			if s.state.Status == nil || s.state.Leader == "" {
				for _, problem := range s.state.Problems {
					fmt.Fprintf(s.err, "%s: %s\n", problem.Key, problem.Message)
				}
				return errNoLeader
			}
			st := statusOf(s.state)
			st.Rollouts = s.openRollouts()
			return render(s.asCKE(), st, func() { st.print(s.out) })
		}),
	}
}

func statusOf(st *state.State) status {
	s := status{
		Status: *st.Status, Leader: st.Leader, StateID: st.ID, Open: map[cked.Queue]map[cked.Status]int{}, Paused: []cked.Queue{},
		Notices: append([]state.Notice{}, st.Notices...), Problems: append([]state.Problem{}, st.Problems...), Inventories: st.Polls,
		Pause: st.Pause, ClusterFile: st.ClusterFile, NeedsAction: []needyEntry{},
	}
	for _, e := range st.NeedingAction() {
		blockers := st.ActionBlockers(e)
		if len(blockers) == 0 {
			_, shown := st.Shown(e)
			blockers = shown.Blockers
		}
		s.NeedsAction = append(s.NeedsAction, needyEntry{e.Queue, e.Index, e.Node, blockers[0]})
	}
	for _, e := range open(st.Entries) {
		if s.Open[e.Queue] == nil {
			s.Open[e.Queue] = map[cked.Status]int{}
		}
		s.Open[e.Queue][e.Status]++
	}
	for _, queue := range slices.Sorted(maps.Keys(st.Paused)) {
		if st.Paused[queue] {
			s.Paused = append(s.Paused, queue)
		}
	}
	return s
}

func (s status) print(w io.Writer) {
	facts := table{{"Leader:", s.Leader}, {"State ID:", string(s.StateID)}, {"Phase:", fmt.Sprintf("%s, as of %s ago", s.Phase, age(s.Timestamp))}}
	for _, queue := range slices.Sorted(maps.Keys(s.Open)) {
		var counts []string
		for _, status := range slices.Sorted(maps.Keys(s.Open[queue])) {
			counts = append(counts, fmt.Sprintf("%d %s", s.Open[queue][status], status))
		}
		facts.add("Open "+string(queue)+"s:", strings.Join(counts, ", "))
	}
	if n := len(s.NeedsAction); n > 0 {
		facts.add("Need action:", phrase.Count(n, "entry"))
	}
	if s.ClusterFile != nil {
		facts.add("Cluster file:", s.ClusterFile.String())
	}
	if s.Pause != nil {
		facts.add("Paused:", "every queue, "+s.Pause.String())
	}
	for _, queue := range s.Paused {
		facts.add("Disabled:", "the "+string(queue)+" queue")
	}
	facts.print(w, "")
	var needy, notices, problems table
	for _, e := range s.NeedsAction {
		b := e.Blocker
		why := b.Message
		if b.Object != e.Node {
			why = b.Subject() + ": " + why
		}
		needy.add(e.Node, string(b.Reason), "for "+age(b.Since), string(e.Queue), why)
	}
	for _, n := range s.Notices {
		notices.add(cmp.Or(n.Node, "all nodes"), string(n.Kind), "for "+age(n.Since), n.Message)
	}
	for _, p := range s.Problems {
		problems.add(p.Key, p.Message)
	}
	section(w, "Need action", fewOfEachKind(needy))
	if len(s.Rollouts) > 0 {
		section(w, "Rollouts", rolloutTable(s.Rollouts))
	}
	section(w, "Inventories", pollTable(s.Inventories))
	section(w, "Notices", fewOfEachKind(notices))
	section(w, "Unreadable values in etcd", problems.cut(false, wholeStatus))
}

const wholeStatus = "ckecli status -o json"

// fewOfEachKind shortens a table whose second column is a kind, so that thousands of one kind hide no other.
func fewOfEachKind(t table) (short table) {
	const few = 5
	byKind := map[string]table{}
	for _, row := range t {
		byKind[row[1]] = append(byKind[row[1]], row)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		rows := byKind[kind]
		if len(rows) > few+1 {
			rest := make([]string, len(rows[0]))
			rest[0], rest[1], rest[len(rest)-1] = fmt.Sprintf("and %d more", len(rows)-few), kind, "`"+wholeStatus+"` shows them"
			rows = append(rows[:few], rest)
		}
		short = append(short, rows...)
	}
	return short
}

func pollTable(polls map[state.Inventory]state.Poll) (t table) {
	for _, inventory := range slices.Sorted(maps.Keys(polls)) {
		p, success := polls[inventory], "none yet"
		if !p.LastSuccess.IsZero() {
			success = age(p.LastSuccess) + " ago"
		}
		t.add(string(inventory), "last success", success)
		if p.LastError != "" {
			t.add("", "last error", age(p.LastFailure)+" ago: "+p.LastError)
		}
		var skipped table
		for _, why := range p.Skipped {
			skipped.add("", "skipped", why)
		}
		t = append(t, fewOfEachKind(skipped)...)
	}
	return t
}
