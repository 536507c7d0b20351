package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/cked/cked"
)

// chart is the timeline of recent work: a lane for each entry that has been admitted.
type chart struct {
	list[*entry]
	From, To time.Time
	now      time.Time
}

// span is a stretch of a lane. X and Width are percentages.
type span struct {
	Look     look
	X, Width float64
}

func chartOf(entries []*entry, now time.Time, q query) chart {
	c := chart{now: now}
	rows := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.AdmittedAt.IsZero() })
	slices.SortFunc(rows, func(a, b *entry) int {
		return cmp.Or(c.end(b).Compare(c.end(a)), b.AdmittedAt.Compare(a.AdmittedAt), cmp.Compare(a.Node, b.Node))
	})
	if len(rows) > 0 {
		// Last month's work on the same axis would squeeze today's to nothing.
		c.To = c.end(rows[0])
		rows = slices.DeleteFunc(rows, func(e *entry) bool { return c.To.Sub(c.end(e)) > 24*time.Hour })
	}
	c.list, c.From = listOf("timeline", rows, fewRows, q), c.To.Add(-time.Second)
	for _, e := range c.Rows {
		if started := e.StartedAt(); started.Before(c.From) {
			c.From = started
		}
	}
	// The margin shows that the first entry waited too.
	c.From = c.From.Add(-c.To.Sub(c.From) / 20)
	return c
}

func (c chart) end(e *entry) time.Time {
	if e.Status.Finished() {
		return e.EndedAt()
	}
	return c.now
}

// Middle is the time at the centre of the axis.
func (c chart) Middle() time.Time { return c.From.Add(c.To.Sub(c.From) / 2) }

// spanLooks holds the events at which a lane changes colour.
var spanLooks = map[cked.EventKind]look{
	cked.EventRequested: queued, cked.EventRequeued: queued, cked.EventRestarted: queued,
	cked.EventAdmitted: draining, cked.EventStalled: attention, cked.EventCommand: maintenance, cked.EventInMaintenance: maintenance,
	cked.EventRemoving: retired, cked.EventCancelling: cordoned,
}

// Spans returns an entry's lane, latest first.
func (c chart) Spans(e *entry) (spans []span) {
	at := func(t time.Time) float64 {
		return min(max(100*float64(t.Sub(c.From))/float64(c.To.Sub(c.From)), 0), 100)
	}
	end := at(c.end(e))
	for _, event := range slices.Backward(e.Timeline) {
		if l, ok := spanLooks[event.Kind]; ok && end > 0 && !event.At.After(c.end(e)) {
			// A drain of seconds must still show on an axis of hours.
			const narrowest = 0.4
			start := max(min(at(event.At), end-narrowest), 0)
			spans, end = append(spans, span{l, start, end - start}), start
		}
	}
	return spans
}
