package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/model/live"
)

// hearKey carries a listener to the transport, which tells it whether each watch could be opened.
// Nothing higher up knows: client-go retries refused connections and timeouts in silence.
type hearKey struct{}

func hearing(ctx context.Context, hear func(error)) context.Context {
	return context.WithValue(ctx, hearKey{}, hear)
}

func tellOutcome(req *http.Request, resp *http.Response, err error) {
	hear, ok := req.Context().Value(hearKey{}).(func(error))
	if !ok || req.Context().Err() != nil || !req.URL.Query().Has("watch") {
		return
	}
	if err == nil && (resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden || resp.StatusCode >= http.StatusInternalServerError) {
		err = errors.New(resp.Status)
	}
	hear(err)
}

// watches knows which watches of a Client have failed.
type watches struct {
	mu         sync.Mutex
	answeredAt time.Time
	failed     map[string]contact.Status
}

func (w *watches) answered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answeredAt = time.Now()
}

func (w *watches) hear(resource string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.failed[resource]; err == nil {
		w.answeredAt = time.Now()
		delete(w.failed, resource)
	} else if !known {
		w.failed[resource] = contact.Status{Err: fmt.Errorf("cannot watch %s: %w", resource, err), CurrentAt: w.answeredAt}
	}
}

// Status says whether every watch is open, and when the API server last gave proof of that. It sends nothing.
func (c *Client) Status() contact.Status {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	oldest := contact.Status{CurrentAt: c.watches.answeredAt}
	for _, status := range c.watches.failed {
		if oldest.Err == nil || status.CurrentAt.Before(oldest.CurrentAt) {
			oldest = status
		}
	}
	return oldest
}

// hear keeps the first failure in the view, until every resource is watched again.
func (c *Cache) hear(resource string, err error) {
	c.watches.hear(resource, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unwatched[resource] = true; err == nil {
		delete(c.unwatched, resource)
	}
	switch {
	case err != nil && c.view.Outage == nil:
		c.view.Outage = fmt.Errorf("cannot watch %s: %w", resource, err)
	case len(c.unwatched) == 0 && c.view.Outage != nil:
		c.view.Outage = nil
	default:
		return
	}
	c.signal(live.Urgent)
}
