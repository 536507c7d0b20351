package kube

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/cked/cked/internal/delay"
)

const (
	// extraTries is how often a read is repeated that a gateway could not pass on, and retryPause the time between.
	extraTries = 2
	retryPause = 200 * time.Millisecond
)

// hearKey carries a listener to the transport, which tells it of each request that fails. Nothing
// higher up knows: client-go retries refused connections, timeouts and throttling in silence.
type hearKey struct{}

func hearing(ctx context.Context, hear func(code int, err error)) context.Context {
	return context.WithValue(ctx, hearKey{}, hear)
}

// transport sends a request with the credentials that are in force.
type transport struct {
	credentials *credentials
	paced       bool
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for try := 0; ; try++ {
		resp, err := t.send(req)
		if err != nil || try == extraTries || !mayRepeat(req, resp.StatusCode) {
			return resp, err
		}
		_ = resp.Body.Close()
		if err := delay.For(req.Context(), retryPause); err != nil {
			return nil, err
		}
		if req.GetBody != nil {
			req = req.Clone(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (t transport) send(req *http.Request) (*http.Response, error) {
	in := t.credentials.current.Load()
	next := in.unpaced
	if t.paced {
		next = in.paced
	}
	// The login writes its token into the request, and would then not renew it for another try.
	resp, err := next.RoundTrip(req.Clone(req.Context()))
	code := 0
	if err == nil {
		code = resp.StatusCode
	}
	if req.Context().Err() != nil || code == http.StatusOK {
		return resp, err
	}
	if code == 0 || code == http.StatusUnauthorized || code == http.StatusForbidden {
		t.credentials.reloadSoon()
	}
	if hear, ok := req.Context().Value(hearKey{}).(func(int, error)); ok {
		hear(code, err)
	}
	return resp, err
}

// mayRepeat reports whether a request changes nothing, and has failed in a way that often passes at once.
// A watch is retried by its follower.
func mayRepeat(req *http.Request, code int) bool {
	if code != http.StatusBadGateway && code != http.StatusServiceUnavailable {
		return false
	}
	if req.Method == http.MethodGet {
		return !req.URL.Query().Has("watch")
	}
	isReview := strings.HasSuffix(req.URL.Path, "/selfsubjectaccessreviews") || strings.HasSuffix(req.URL.Path, "/selfsubjectreviews")
	return isReview && req.GetBody != nil
}
