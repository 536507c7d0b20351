package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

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

// hear keeps the first failure in the view, until every resource is watched again.
func (c *Cache) hear(resource string, err error) {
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
