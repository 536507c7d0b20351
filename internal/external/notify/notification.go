// Package notify tells the receivers of cluster.yml what has become of entries and rollouts.
package notify

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// Notification is what a receiver gets. Only Text is safe to show as markup.
type Notification struct {
	Text string `json:"text"`
	// ID is the same in a repeat of one notification.
	ID      string           `json:"id"`
	Event   cked.NotifyEvent `json:"event"`
	Time    time.Time        `json:"time"`
	Cluster string           `json:"cluster"`
	Queue   cked.Queue       `json:"queue"`
	// Node and Entry are empty if it is about a rollout as a whole.
	Node        string         `json:"node,omitempty"`
	Entry       string         `json:"entry,omitempty"`
	Rollout     string         `json:"rollout,omitempty"`
	Status      string         `json:"status"`
	Result      cked.Result    `json:"result,omitempty"`
	Failure     string         `json:"failure,omitempty"`
	RequestedBy string         `json:"requested_by,omitempty"`
	Reason      string         `json:"reason,omitempty"`
	Blockers    []cked.Blocker `json:"blockers"`
	Namespaces  []string       `json:"namespaces"`
}

// These keep Text short enough for a chat message, and a notification small enough to store.
const (
	maxBlockers   = 10
	shownBlockers = 3
)

func newNotification(st *state.State, e *cked.Entry, event cked.NotifyEvent, now time.Time) Notification {
	return Notification{
		Event: event, Time: now.UTC().Truncate(time.Second), Cluster: cmp.Or(st.Cluster.Name, string(st.ClusterUID)), Queue: e.Queue,
		RequestedBy: phrase.Clip(e.RequestedBy), Reason: phrase.Clip(e.Reason), Blockers: []cked.Blocker{}, Namespaces: []string{},
	}
}

func aboutEntry(st *state.State, e *cked.Entry, event cked.NotifyEvent, now time.Time) Notification {
	n := newNotification(st, e, event, now)
	n.Node, n.Entry, n.Status, n.Result = e.Node, fmt.Sprint(e.Index), string(e.Status), e.Result
	if e.Rollout != nil {
		n.Rollout = e.Rollout.Name
	}
	if event == cked.NotifyFailed {
		n.Failure = phrase.Clip(failureOf(e))
	}
	blockers := st.ActionBlockers(e)
	n.Blockers = append(n.Blockers, blockers[:min(len(blockers), maxBlockers)]...)
	for _, b := range blockers {
		if _, object := b.Namespaced(); object.Namespace != "" {
			n.Namespaces = append(n.Namespaces, object.Namespace)
		}
	}
	slices.Sort(n.Namespaces)
	n.Namespaces = slices.Compact(n.Namespaces)
	n.Text = n.word(fmt.Sprintf("the %s of %s", e.Queue, literal(e.Node, e.Node)), len(blockers))
	return n
}

func failureOf(e *cked.Entry) string {
	if e.Attempt != nil && e.Attempt.Run != nil && e.Attempt.Run.Failure != "" {
		return e.Attempt.Run.Failure
	}
	if e.Status.Finished() {
		return e.Failure()
	}
	return lastEvent(e.Timeline, cked.EventCommand).Message
}

func aboutRollout(st *state.State, r *cked.Rollout, event cked.NotifyEvent, now time.Time) Notification {
	n := newNotification(st, r.Template, event, now)
	n.Rollout, n.Status = r.Name, string(r.Status)
	if event == cked.NotifyFailed {
		n.Failure = phrase.Clip(lastEvent(r.Timeline, cked.EventKind(cked.RolloutFailed)).Message)
	}
	n.Text = n.word(fmt.Sprintf("the rollout %s of %s", literal(r.Name, ""), phrase.Count(len(r.Nodes), "node")), 0)
	return n
}

func lastEvent(timeline []cked.Event, kind cked.EventKind) cked.Event {
	for _, event := range slices.Backward(timeline) {
		if event.Kind == kind {
			return event
		}
	}
	return cked.Event{}
}

var verbs = map[cked.NotifyEvent]string{cked.NotifyNeedsAction: "needs action", cked.NotifyFailed: "has failed", cked.NotifyDone: "is done"}

// word returns the Text. All that cked has not written itself goes through literal.
func (n *Notification) word(subject string, blockers int) string {
	lines := []string{fmt.Sprintf("cked on %s: %s %s", literal(n.Cluster, ""), subject, verbs[n.Event])}
	if n.Event == cked.NotifyDone && n.Result != "" {
		lines[0] += " (" + string(n.Result) + ")"
	}
	if n.Failure != "" {
		lines = append(lines, "Failure: "+literal(n.Failure, n.Node))
	}
	for _, b := range n.Blockers[:min(blockers, shownBlockers)] {
		lines = append(lines, "Blocker: "+literal(fmt.Sprintf("%s %s: %s", b.Reason, b.Subject(), b.Message), n.Node))
	}
	if blockers > shownBlockers {
		lines = append(lines, "And "+phrase.Count(blockers-shownBlockers, "more blocker"))
	}
	if n.Reason != "" {
		lines = append(lines, "Reason: "+literal(n.Reason, n.Node))
	}
	return strings.Join(lines, "\n")
}

var (
	// Chat tools agree on code spans and on little else. Slack reads <...> even inside one, and
	// others find mentions there, so those signs become ones that look alike.
	lookalikes  = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "＠", "://", "[:]//")
	hostPattern = regexp.MustCompile(`[\pL\pN-]+(\.[\pL\pN-]+)*\.\pL{2,}[\pL\pN.-]*`)
)

// literal returns text as one code span in which no chat tool finds a mention, a link or markup.
// name is that of the node, which stays as it is so that commands can be copied.
func literal(text, name string) string {
	const longest = 400
	text = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
	text = strings.Join(strings.Fields(text), " ")
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "..."
	}
	text = hostPattern.ReplaceAllStringFunc(lookalikes.Replace(text), func(host string) string {
		if host == name || host == "cluster.yml" {
			return host
		}
		return strings.ReplaceAll(host, ".", "[.]")
	})
	// A backslash would escape the closing quote.
	if text == "" || strings.HasSuffix(text, `\`) {
		text += " "
	}
	return "`" + text + "`"
}
