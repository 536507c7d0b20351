package kube

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cked/cked/internal/delay"
)

const (
	// inFlight bounds requests in place of client-go's rate limit, so that cked goes as fast as
	// the API server answers, and no faster.
	inFlight = 24
	// maxPause bounds how long a Retry-After is believed.
	maxPause = 30 * time.Second
	// EvictionGrace is how long an eviction that has been sent outlives its caller's context.
	EvictionGrace = 300 * time.Millisecond
)

// pacer is the one gate that every request passes.
type pacer struct {
	// Evictions wait on webhooks, so they have slots of their own.
	evictions, others chan struct{}
	// resume is the time, in Unix nanoseconds, before which the API server wants no requests.
	resume atomic.Int64
}

func newPacer() *pacer {
	return &pacer{evictions: make(chan struct{}, inFlight), others: make(chan struct{}, inFlight)}
}

func (p *pacer) wrap(next http.RoundTripper) http.RoundTripper { return paced{p, next} }

type paced struct {
	*pacer
	next http.RoundTripper
}

// guardKey carries a check to the last moment before a request is sent. client-go may queue,
// sleep and retry for longer than a lease lasts.
type guardKey struct{}

func guarded(ctx context.Context, guard func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

func (p paced) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	slots, send := p.others, p.next.RoundTrip
	if strings.HasSuffix(req.URL.Path, "/eviction") {
		slots, send = p.evictions, p.sendEviction
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if delay.For(ctx, time.Until(time.Unix(0, p.resume.Load()))) != nil {
		return nil, ctx.Err()
	}
	if guard, ok := ctx.Value(guardKey{}).(func() error); ok {
		if err := guard(); err != nil {
			return nil, err
		}
	}
	resp, err := send(req)
	// Throttling answers in plain text. A 429 that is an API object is about that one request.
	if err == nil && resp.StatusCode == http.StatusTooManyRequests && !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/") {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		p.resume.Store(time.Now().Add(min(time.Duration(seconds)*time.Second, maxPause)).UnixNano())
	}
	return resp, err
}

// sendEviction gives the API server time to finish. It charges the PDB first and deletes the pod
// second, and if the caller hangs up in between, the PDB stays charged for two minutes.
func (p paced) sendEviction(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	lingering, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(EvictionGrace, hangUp) })
	resp, err := p.next.RoundTrip(req.WithContext(lingering))
	if err != nil && lingering.Err() != nil {
		return nil, ctx.Err()
	}
	return resp, err
}

func (p paced) WrappedRoundTripper() http.RoundTripper { return p.next }
