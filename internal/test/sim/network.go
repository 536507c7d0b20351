package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Operators run in real goroutines, but never touch the world: each call posts a request and
// blocks. The world waits until all of them are blocked, takes the requests in a fixed order, and
// answers one at a time. So the seed alone decides how they interleave.

// request is one exchange between a server and something outside it.
type request struct {
	what string
	to   peer
	// node is the name of the node that it is about, if any.
	node   string
	writes bool
	// serve is its effect, and answer gets the outcome, once.
	serve  func() error
	answer func(error)
	from   *server
	ctx    context.Context
}

type peer int

const (
	toKubernetes peer = iota
	toEtcd
	toMachine
)

// mishap is what may become of a request.
type mishap string

const (
	none      mishap = ""
	slow      mishap = "is slow"
	lost      mishap = "is lost"
	forbidden mishap = "is forbidden"
	// These take effect, but are reported as failed: the first before that, the second after.
	unanswered mishap = "gets no answer"
	late       mishap = "times out, and arrives late"
	// The server crashes before it is sent, or after.
	crashBefore mishap = "is cut off by a crash"
	crashAfter  mishap = "is followed by a crash"
	// The server has checked its lease, and freezes before the request leaves.
	frozen mishap = "is held up by a freeze"
)

// longestDelay bounds how long a request is held up, a watch stalls or a server is frozen.
const longestDelay = 25 * time.Second

var errTimeout = errors.New("i/o timeout")

func (r *request) finish(err error) {
	if answer := r.answer; answer != nil {
		r.answer = nil
		answer(err)
	}
}

// send delivers a request, and then its answer.
func (s *server) send(r *request) {
	w, fate := s.w, none
	if r.from = s; w.mishap != nil {
		fate = w.mishap(r)
	}
	if fate != none {
		w.logf(everything, "%s: %s %s %s", s.name, r.what, r.node, fate)
	}
	reply := func(after time.Duration, err error) { s.after(after, func() { r.finish(err) }) }
	delay := w.latency()
	switch fate {
	case lost:
		reply(delay, errTimeout)
		return
	case forbidden:
		reply(delay, apierrors.NewForbidden(nodeResource, r.node, errors.New("a policy denies it")))
		return
	case crashBefore:
		w.after(0, s.crash)
		return
	case slow:
		delay = w.between(delay, 3*time.Second)
	case late:
		reply(delay, errTimeout)
		delay = w.between(2*delay, longestDelay)
	case frozen:
		delay = s.freeze()
	default:
	}
	w.after(delay, func() {
		err, stored := r.serve(), w.stored
		switch {
		case fate == crashAfter:
			s.crash()
		case fate == unanswered:
			reply(w.latency(), errTimeout)
		case r.to == toMachine:
			reply(w.between(time.Second, 3*time.Second), err)
		case r.to == toEtcd && r.writes && err == nil && fate != late:
			// A mirror answers only once it shows the writes that its server knows it has made.
			s.after(w.latency(), func() {
				s.see(stored)
				r.finish(nil)
			})
		default:
			reply(w.latency(), err)
		}
	})
}

// crash kills a server. Another leads once its lease has run out, or at once if it restarts.
func (s *server) crash() {
	s.stop()
	s.depose(s.w.between(time.Second, leaseTTL))
}

// freeze halts a server, and returns for how long. If that outlasts its lease, it wakes deposed.
func (s *server) freeze() time.Duration {
	d := s.w.between(time.Second, longestDelay)
	s.thaw = max(s.thaw, s.w.now+d)
	if d >= leaseTTL {
		s.depose(leaseTTL)
		s.w.after(d, s.stop)
	}
	return d
}

// mailbox is all that the operators' goroutines touch.
type mailbox struct {
	mu     sync.Mutex
	posted []posting
}

// posting is what a goroutine asks the world to do.
type posting struct {
	order string
	do    func()
}

func (b *mailbox) post(order string, do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.posted = append(b.posted, posting{order, do})
}

// collect waits for the goroutines to block, and does what they have asked for.
func (b *mailbox) collect() {
	synctest.Wait()
	posted := b.posted
	b.posted = nil
	slices.SortFunc(posted, func(a, b posting) int { return cmp.Compare(a.order, b.order) })
	for _, p := range posted {
		p.do()
	}
}

// call sends a request from one of a task's goroutines, and waits for the answer.
func (t *task) call(ctx context.Context, r *request) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	answered := make(chan error)
	r.ctx, r.node = ctx, t.Node
	r.answer = func(err error) {
		t.waiting = slices.DeleteFunc(t.waiting, func(other *request) bool { return other == r })
		answered <- err
		t.w.mail.collect()
	}
	t.w.mail.post(r.what, func() {
		if t.waiting = append(t.waiting, r); t.over {
			r.finish(errNotLeader)
		} else {
			t.send(r)
		}
	})
	return <-answered
}
