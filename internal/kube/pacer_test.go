package kube

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// answerAfter is an API server that takes so long to answer, and drops a request whose caller hangs up.
type answerAfter time.Duration

func (d answerAfter) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(d)):
		return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func TestOnlyAnEvictionThatWasSentOutlivesItsCaller(t *testing.T) {
	const pod, moment = "/api/v1/namespaces/default/pods/web", 10 * time.Millisecond
	for name, c := range map[string]struct {
		path             string
		patience, answer time.Duration
		want             error
	}{
		"an eviction":            {pod + "/eviction", moment, 2 * moment, nil},
		"an eviction that hangs": {pod + "/eviction", moment, time.Minute, context.DeadlineExceeded},
		"an eviction not sent":   {pod + "/eviction", 0, moment, context.DeadlineExceeded},
		"another request":        {pod, moment, 2 * moment, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.patience)
				defer cancel()
				resp, err := newPacer().wrap(answerAfter(c.answer)).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPost, c.path, nil))
				if err == nil {
					resp.Body.Close()
				}
				if !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
			})
		})
	}
}
