// Package contact tells whether Kubernetes and etcd answer, and when they last did.
package contact

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// Timeout is how long a system may take to answer before it counts as down.
	Timeout = 4 * time.Second
	// reuseFor is how long one result serves everyone who asks.
	reuseFor = time.Second
)

// Status is what is known of one system.
type Status struct {
	// Err says why what cked shows of the system may be out of date. It is nil if that is current.
	Err error
	// CurrentAt is the latest time at which it is known to have been current.
	CurrentAt time.Time
}

// Report is the Status of each system that a server depends on.
type Report struct {
	Kubernetes, Etcd Status
	// Leader has an error while a server that has stopped still holds the lead.
	Leader Status
}

// Probe pings a system for any number of callers, and sends nothing while nobody asks.
type Probe struct {
	ping func(context.Context) error

	mu      sync.Mutex
	err     error
	endedAt time.Time
	// running is closed when the ping in flight ends, and nil if there is none.
	running chan struct{}
}

// NewProbe returns a probe that calls ping at most once a second.
func NewProbe(ping func(context.Context) error) *Probe { return &Probe{ping: ping} }

// Check returns the result of a recent ping, within Timeout. While the system is known to be down it
// returns at once, so that callers do not pile up.
func (p *Probe) Check(ctx context.Context) error {
	p.mu.Lock()
	age, err := time.Since(p.endedAt), p.err
	if age >= reuseFor && p.running == nil {
		p.running = make(chan struct{})
		go p.run()
	}
	running := p.running
	p.mu.Unlock()
	if age < reuseFor || err != nil && age < 2*Timeout {
		return err
	}
	select {
	case <-running:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *Probe) run() {
	silent := fmt.Errorf("no answer in %s", Timeout)
	ctx, cancel := context.WithTimeoutCause(context.Background(), Timeout, silent)
	defer cancel()
	// A login plugin heeds no context.
	result := make(chan error, 1)
	go func() { result <- p.ping(ctx) }()
	err := silent
	select {
	case err = <-result:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.running)
	p.err, p.endedAt, p.running = err, time.Now(), nil
}
