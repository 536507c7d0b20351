package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/metrics"
	"github.com/cked/cked/internal/model/state"
)

const (
	// saveEvery spaces the writes that note deliveries. What went out since the last is sent again after a crash.
	saveEvery  = time.Second
	firstPause = time.Second
	longPause  = time.Minute
	// lastSave is how long a leader that stops tries to note what it has delivered.
	lastSave = 300 * time.Millisecond
)

// Dispatcher turns states into letters, and delivers them. Each receiver has one try under way at a
// time, and waits for no other. Only Run touches the unexported fields but delivered.
type Dispatcher struct {
	// Save stores the outbox, or deletes it if that is nil.
	Save func(context.Context, *state.Outbox) error
	// Guard is asked just before each try.
	Guard   func() error
	Warn    func(message string, err error)
	Metrics *metrics.Notifications

	// outbox is nil while there are no receivers.
	outbox    *state.Outbox
	receivers []cked.Receiver
	couriers  map[string]*courier
	unsaved   bool
	savedAt   time.Time
	seen      int64
	delivered atomic.Int64
}

// courier is how deliveries to one receiver stand.
type courier struct {
	busy  bool
	pause time.Duration
	due   time.Time
}

type attempt struct {
	receiver string
	letter   state.Letter
	err      error
}

// Delivered reports whether the news of a revision have gone to every receiver that is not failing.
func (d *Dispatcher) Delivered(revision int64) bool { return d.delivered.Load() >= revision }

// Run goes on from a stored outbox, which may be nil, until ctx ends. It looks at first, and then at
// whatever states come.
func (d *Dispatcher) Run(ctx context.Context, stored *state.Outbox, first *state.State, states <-chan *state.State) {
	d.outbox, d.couriers = stored, map[string]*courier{}
	var tries sync.WaitGroup
	defer tries.Wait()
	defer d.Metrics.Waiting.Set(0)
	results := make(chan attempt)
	d.observe(first, time.Now())
	for ctx.Err() == nil {
		if time.Since(d.savedAt) >= saveEvery {
			d.save(ctx)
		}
		wake := d.dispatch(func(r cked.Receiver, a attempt) {
			tries.Go(func() {
				if a.err = d.Guard(); a.err == nil {
					a.err = send(ctx, r, a.letter.Body)
				}
				select {
				case results <- a:
				case <-ctx.Done():
				}
			})
		})
		select {
		case st := <-states:
			d.observe(st, time.Now())
		case a := <-results:
			d.settle(a, time.Now())
		case <-wake:
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSave)
	defer cancel()
	d.save(last)
}

func (d *Dispatcher) save(ctx context.Context) {
	if !d.unsaved {
		return
	}
	err := d.Save(ctx, d.outbox)
	if err != nil && ctx.Err() == nil {
		d.Warn("cannot store the notifications for now", err)
	}
	d.unsaved, d.savedAt = err != nil, time.Now()
}

func (d *Dispatcher) observe(st *state.State, now time.Time) {
	d.seen, d.receivers = st.Revision, st.Cluster.Notify
	if len(d.receivers) == 0 {
		d.outbox, d.unsaved = nil, d.unsaved || d.outbox != nil
		return
	}
	if d.outbox == nil {
		d.outbox = newOutbox(st, now)
	}
	o := d.outbox
	if o.Told == nil {
		o.Told = map[string]time.Time{}
	}
	told, before := len(o.Told), o.Backlogs
	o.Backlogs = rearrange(before, d.receivers)
	news := collect(o, st, now)
	// A cursor that has only moved need not be stored: the old one covers all that the new one does.
	d.unsaved = d.unsaved || len(news) > 0 || len(o.Told) != told ||
		!slices.EqualFunc(before, o.Backlogs, func(a, b state.Backlog) bool { return a.Receiver == b.Receiver })
	// News are stored before they are sent, because the next leader may no longer see a blocker.
	if len(news) > 0 {
		d.savedAt = time.Time{}
	}
	for _, n := range news {
		// Only a time beyond the year 9999 fails, and no stored entry has one.
		body, _ := json.Marshal(n)
		for i, r := range d.receivers {
			if r.Wants(n.Event) {
				o.Backlogs[i].Letters = append(o.Backlogs[i].Letters, state.Letter{ID: n.ID, Event: n.Event, Body: body})
			}
		}
	}
	for i := range o.Backlogs {
		if dropped := trim(&o.Backlogs[i], maxBytes/len(o.Backlogs)); dropped > 0 {
			d.Metrics.Dropped.Add(float64(dropped))
			d.Warn("dropping notifications", fmt.Errorf("the backlog of notify[%d] is full", i))
		}
	}
}

// dispatch starts the tries that are due, and returns when time alone will call for more work.
func (d *Dispatcher) dispatch(start func(cked.Receiver, attempt)) <-chan time.Time {
	var dues []time.Time
	if d.unsaved {
		dues = append(dues, d.savedAt.Add(saveEvery))
	}
	waiting, delivered := 0, true
	for i, r := range d.receivers {
		b := d.outbox.Backlogs[i]
		if len(b.Letters) == 0 {
			continue
		}
		if d.couriers[b.Receiver] == nil {
			d.couriers[b.Receiver] = &courier{}
		}
		c := d.couriers[b.Receiver]
		waiting, delivered = waiting+len(b.Letters), delivered && c.pause > 0
		switch {
		case c.busy:
		case time.Now().Before(c.due):
			dues = append(dues, c.due)
		default:
			c.busy = true
			start(r, attempt{receiver: b.Receiver, letter: b.Letters[0]})
		}
	}
	d.Metrics.Waiting.Set(float64(waiting))
	if delivered {
		d.delivered.Store(d.seen)
	}
	if len(dues) == 0 {
		return nil
	}
	return time.After(time.Until(slices.MinFunc(dues, time.Time.Compare)))
}

func (d *Dispatcher) settle(a attempt, now time.Time) {
	c := d.couriers[a.receiver]
	i := slices.IndexFunc(d.receivers, func(r cked.Receiver) bool { return receiverID(r) == a.receiver })
	if i < 0 || a.err == nil {
		delete(d.couriers, a.receiver)
	}
	if i < 0 {
		return
	}
	b := &d.outbox.Backlogs[i]
	isIt := func(l state.Letter) bool { return l.ID == a.letter.ID }
	if a.err == nil {
		d.Metrics.Sent.Inc()
		b.Letters, d.unsaved = slices.DeleteFunc(b.Letters, isIt), true
		return
	}
	d.Metrics.Failed.Inc()
	d.Warn("cannot notify for now", fmt.Errorf("notify[%d]: %w", i, a.err))
	c.busy, c.pause = false, min(max(2*c.pause, firstPause), longPause)
	c.due = now.Add(c.pause)
	if r, ok := errors.AsType[*refusal](a.err); ok {
		c.due = now.Add(max(c.pause, r.retryAfter))
		if r.ofTheLetter() && slices.ContainsFunc(b.Letters, isIt) {
			b.Letters = append(slices.DeleteFunc(b.Letters, isIt), a.letter)
		}
	}
}
