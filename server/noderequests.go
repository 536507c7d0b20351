package server

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/live"
)

const (
	// requestWritesAtOnce leaves most of the room for requests in flight to the drains.
	requestWritesAtOnce = 4
	requestRetryAfter   = 2 * time.Second
)

// requestFollower reads the NodeRequests, and writes their finalizers and status beside the loop, so
// that no drain waits for that. A nil one has no requests.
type requestFollower struct {
	feed *kube.RequestFeed
	// wanted holds the writes of the latest decision, which replace those of the one before.
	wanted chan []live.RequestWrite
}

func (t *term) followRequests(ctx context.Context) *requestFollower {
	if t.isOneCommand() {
		return nil
	}
	wake := func() { delay.Wake(t.cache.Urgent) }
	var mu sync.Mutex
	var last dedupLogger
	failed := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		last.log(t.log, "cannot serve NodeRequests", err)
	}
	f := &requestFollower{feed: t.kube.NewRequestFeed(wake, failed), wanted: make(chan []live.RequestWrite, 1)}
	t.background.Go(func() { f.feed.Run(ctx) })
	t.background.Go(func() { t.writeRequests(ctx, f.wanted, failed) })
	return f
}

func (f *requestFollower) all() []live.NodeRequest {
	if f == nil {
		return nil
	}
	return f.feed.All()
}

// want never blocks, as only the loop calls it.
func (f *requestFollower) want(writes []live.RequestWrite) {
	if f == nil {
		return
	}
	select {
	case <-f.wanted:
	default:
	}
	f.wanted <- writes
}

// writeRequests makes one write to each version of a request. The watch then brings the next version.
func (t *term) writeRequests(ctx context.Context, wanted <-chan []live.RequestWrite, failed func(error)) {
	var writes []live.RequestWrite
	var retry <-chan time.Time
	var written map[types.UID]string
	for {
		select {
		case writes = <-wanted:
		case <-retry:
		case <-ctx.Done():
			return
		}
		var group errgroup.Group
		group.SetLimit(requestWritesAtOnce)
		errs := make([]error, len(writes))
		for i, write := range writes {
			if written[write.Request.UID] != write.Request.ResourceVersion {
				group.Go(func() error {
					errs[i] = t.writeRequest(ctx, write)
					return errs[i]
				})
			}
		}
		retry = nil
		if err := group.Wait(); err != nil && ctx.Err() == nil {
			failed(err)
			retry = time.After(requestRetryAfter)
		}
		written = map[types.UID]string{}
		for i, write := range writes {
			if errs[i] == nil {
				written[write.Request.UID] = write.Request.ResourceVersion
			}
		}
	}
}

func (t *term) writeRequest(ctx context.Context, write live.RequestWrite) error {
	if err := t.lease.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	err := t.kube.NodeRequests().Write(ctx, write)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
