package strategy_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy"
)

// history is a scene in which time passes. Every decision is that of a new leader, and only its entries,
// causes and notices take effect, so entries stay queued until a step moves them.
type history struct {
	*scene
	now    time.Time
	writes int
}

type step func(*history)

func (h *history) settle() {
	for range 10 {
		for _, e := range h.State.Entries {
			// An operator would do this, once it had looked at the Node.
			if e.Status == cked.Cancelling {
				e.Status, e.FinishedAt = cked.Cancelled, h.now
			}
		}
		d := strategy.DecideOps(h.Snapshot, nil, h.now)
		d.Progress = nil
		if d.Empty() {
			return
		}
		h.writes++
		for _, e := range d.Entries {
			if i, found := h.State.Find(e.ID()); found {
				h.State.Entries[i] = e
			} else {
				h.State.Entries, h.State.NextIndex[e.Queue] = slices.Insert(h.State.Entries, i, e), e.Index+1
			}
		}
		maps.Copy(h.State.Causes, d.Causes)
		maps.DeleteFunc(h.State.Causes, func(_ string, c state.Causes) bool { return c == nil })
		if d.Notices != nil {
			h.State.Notices = *d.Notices
		}
	}
	h.t.Fatalf("the decisions do not come to rest: %s; next: %+v", h, strategy.DecideOps(h.Snapshot, nil, h.now).Change)
}

func play(t *testing.T, steps ...step) *history {
	h := &history{scene: newScene(t), now: now}
	h.State.Causes = map[string]state.Causes{}
	for _, s := range steps {
		s(h)
		h.settle()
	}
	return h
}

func (h *history) String() string {
	var said []string
	for _, e := range h.State.Entries {
		said = append(said, fmt.Sprint(e.Node, " ", e.Queue, " ", e.Status))
	}
	for _, n := range h.State.Notices {
		said = append(said, fmt.Sprint(n.Node, " ", n.Kind))
	}
	return strings.Join(said, "; ")
}

func then(facts ...fact) step {
	return func(h *history) {
		for _, f := range facts {
			f(h.scene)
		}
	}
}

func after(d time.Duration) step { return func(h *history) { h.now = h.now.Add(d) } }

func lastEntry(edit func(*cked.Entry, time.Time)) step {
	return func(h *history) { edit(h.State.Entries[len(h.State.Entries)-1], h.now) }
}

// withTriggers has no window that opens, so that nothing is admitted.
func withTriggers(list string) step {
	return then(file(`
decommission: {windows: [{schedule: "0 0 1 1 *", duration: 1h}]}
reboot: {reboot_command: [cycle]}
procedures: {patch: {command: [patch]}}
triggers: [` + list + "]"))
}

var (
	rebootOnLabel = withTriggers("{name: r, when: {label: sick=yes}, action: reboot}")
	sick          = then(labelled("n1", "sick", "yes"))
	well          = then(node("n1", func(n *corev1.Node) { delete(n.Labels, "sick") }))
)

func TestATrigger(t *testing.T) {
	var (
		slow   = withTriggers("{name: r, when: {label: sick}, for: 5m, action: reboot}")
		twice  = withTriggers("{name: r, when: {label: sick}, action: reboot, max_per_node_per_day: 2}")
		starts = lastEntry(func(e *cked.Entry, at time.Time) {
			e.Status, e.AdmittedAt, e.Attempt = cked.Draining, at, &cked.Attempt{Slot: true}
		})
		ends = lastEntry(func(e *cked.Entry, at time.Time) {
			e.Status, e.AdmittedAt, e.FinishedAt, e.Attempt = cked.Done, at, at, nil
		})
		cancels = lastEntry(func(e *cked.Entry, at time.Time) { e.Cancel(cked.Event{At: at}) })
		expires = then(func(s *scene) { s.State.Entries = nil })
		pause   = then(func(s *scene) { s.State.Pause = &state.Pause{} })
		resume  = then(func(s *scene) { s.State.Pause = nil })
		minute  = after(time.Minute)
	)
	const queued, done = "n1 reboot queued", "n1 reboot done"
	for _, c := range []struct {
		name  string
		steps []step
		want  string
	}{
		{"fires", []step{rebootOnLabel, sick}, queued},
		{"waits for its time", []step{slow, sick, after(4 * time.Minute)}, ""},
		{"and then fires", []step{slow, sick, after(5 * time.Minute)}, queued},
		{"counts it afresh after a break", []step{slow, sick, minute, well, minute, sick, after(4 * time.Minute)}, ""},
		{"or for a new machine", []step{slow, sick, minute, then(registers("n1", "z"), labelled("n1", "sick", "")), after(time.Second), after(4 * time.Minute)}, ""},
		{"withdraws a queued entry", []step{rebootOnLabel, sick, well}, "n1 reboot cancelled"},
		{"which does not count", []step{rebootOnLabel, sick, well, minute, sick}, "n1 reboot cancelled; " + queued},
		{"lets a drain go on", []step{rebootOnLabel, sick, starts, well}, "n1 reboot draining"},
		{"withdraws when it is removed", []step{rebootOnLabel, sick, withTriggers("")}, "n1 reboot cancelled"},
		{"follows a change of its action", []step{rebootOnLabel, sick, withTriggers("{name: r, when: {label: sick=yes}, action: maintenance, procedure: patch}"), minute},
			"n1 maintenance queued; n1 reboot cancelled"},
		{"reports a cause that outlasts its entry", []step{rebootOnLabel, sick, ends, after(48 * time.Hour)}, done + "; n1 trigger-outlasted"},
		{"even once that has expired", []step{rebootOnLabel, sick, ends, expires, after(48 * time.Hour)}, "n1 trigger-outlasted"},
		{"or was cancelled", []step{twice, sick, cancels, minute}, "n1 reboot cancelled; n1 trigger-outlasted"},
		{"or hid while the node was out", []step{twice, sick, starts, well, minute, sick, ends, minute}, done + "; n1 trigger-outlasted"},
		{"keeps to the daily limit", []step{rebootOnLabel, sick, ends, well, expires, after(23 * time.Hour), sick}, "n1 trigger-limit"},
		{"if the Node registers again too", []step{rebootOnLabel, sick, ends, expires, then(deleted("n1")), minute, then(registers("n1", "z")), sick}, "n1 trigger-limit"},
		{"until the day is over", []step{rebootOnLabel, sick, ends, well, minute, sick, after(24 * time.Hour)}, done + "; " + queued},
		{"or the limit is higher", []step{twice, sick, ends, well, minute, sick}, done + "; " + queued},
		{"stops for a pause", []step{rebootOnLabel, pause, sick, minute}, ""},
		{"until it ends", []step{rebootOnLabel, pause, sick, resume}, queued},
		{"is held by an opt-out", []step{rebootOnLabel, then(node("n1", func(n *corev1.Node) { n.Annotations["karpenter.sh/do-not-disrupt"] = "true" })), sick}, "n1 reboot held"},
		{"ignores a node that is out", []step{then(entry("n1", cordoned)), rebootOnLabel, sick}, "n1 decommission draining"},
		{"adds nothing to a person's reboot", []step{rebootOnLabel, then(entry("n1", requested, reboot)), sick, well}, queued},
		{"gives a node one entry at a time", []step{withTriggers("{name: a, when: {label: sick}, action: reboot}, {name: b, when: {label: sick}, action: reboot}, " +
			"{name: c, when: {label: sick}, action: maintenance}"), sick}, queued},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := play(t, c.steps...).String(); got != c.want {
				t.Errorf("\n got: %s\nwant: %s", got, c.want)
			}
		})
	}
}

func TestWhatSetsOffATrigger(t *testing.T) {
	signs := node("n1", func(n *corev1.Node) {
		n.Labels["l"], n.Annotations["a"] = "1", "x: y=z"
		n.Spec.Taints = []corev1.Taint{{Key: "t", Value: "1", Effect: corev1.TaintEffectNoSchedule}, {Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue})
		marks.Cordon(n)
		marks.Exclude(n)
		marks.Shield(n, true, earlier)
	})
	for when, fires := range map[string]bool{
		"label: l": true, "label: l=1": true, "label: l=2": false, "label: l=": false, "label: a": false,
		"annotation: a": true, `annotation: "a=x: y=z"`: true, "annotation: a=x": false,
		"taint: t": true, `taint: "t=1:noschedule"`: true, `taint: "t:NoExecute"`: false, "taint: t=2": false,
		"condition: KernelDeadlock": true, "condition: KernelDeadlock=true": true, "condition: KernelDeadlock=False": false, "condition: Other=False": false,
		// These are cked's own.
		"label: " + corev1.LabelNodeExcludeBalancers: false, "annotation: karpenter.sh/do-not-disrupt": false,
		"taint: " + corev1.TaintNodeUnschedulable: false, "condition: MaintenanceInProgress": false,
	} {
		h := play(t, then(signs), withTriggers("{name: r, when: {"+when+"}, action: reboot}"))
		if got := len(h.State.Entries) > 0; got != fires {
			t.Errorf("%s: fired = %v, want %v", when, got, fires)
		}
	}
}

func TestAFlappingCauseWritesLittle(t *testing.T) {
	h := play(t, withTriggers("{name: r, when: {label: sick}, for: 1m, action: reboot}"))
	for range 1000 {
		for _, s := range []step{sick, after(2 * time.Second), well, after(2 * time.Second)} {
			s(h)
			h.settle()
		}
	}
	if h.writes > 40 || len(h.State.Entries) > 0 {
		t.Errorf("1,000 flaps made %d writes and %d entries", h.writes, len(h.State.Entries))
	}
	after(2 * time.Hour)(h)
	h.settle()
	if len(h.State.Causes) > 0 {
		t.Errorf("a quiet node is still remembered: %v", h.State.Causes)
	}
}

func TestATriggeredEntry(t *testing.T) {
	triggered := func(e *cked.Entry) {
		e.Source, e.Approved, e.Trigger = cked.FromTrigger, false, &cked.TriggerRef{Name: "r"}
	}
	patch := func(e *cked.Entry) {
		e.Queue, e.Maintenance = cked.Maintenances, &cked.MaintenanceOrder{Procedure: "patch"}
	}
	oneSlot := file("{decommission: {max_concurrent: 1}, reboot: {reboot_command: [cycle]}, triggers: [{name: r, when: {condition: Ready=Unknown}, action: reboot}]}")
	wipes := file("procedures: {patch: {command: [wipe], destroys_data: true}}")
	for _, c := range []struct {
		name  string
		given []fact
		want  string
	}{
		{"needs a slot though its Node says that it is long dead",
			given(oneSlot, down("n2"), entry("n1", cordoned), entry("n2", marked, reboot, triggered)), "n2 waits on budget max_concurrent"},
		{"unlike a person's", given(oneSlot, down("n2"), entry("n1", cordoned), entry("n2", marked, reboot)), "n2 is draining"},
		{"does not run a procedure that has come to destroy data", given(wipes, entry("n1", drained, patch, triggered)), "n1 waits on hook destroys_data"},
		{"as a person's does", given(wipes, entry("n1", drained, patch)), "wipe) procedure"},
	} {
		if got := newScene(t, c.given...).decide(); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got: %s\nwant: %s", c.name, got, c.want)
		}
	}
}
