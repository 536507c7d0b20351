package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
)

const (
	// askAgainAfter is the pause after a read of the CRD has failed, and forbiddenFor that after it was forbidden.
	askAgainAfter = time.Second
	forbiddenFor  = 5 * time.Minute
)

// RequestFeed follows the NodeRequests for as long as their CRD exists. Without the CRD, all that it
// costs is one watch on that name.
type RequestFeed struct {
	client  *Client
	changed func()
	failed  func(error)

	mu    sync.Mutex
	items map[types.UID]live.NodeRequest
	// sorted is nil when it has to be made again.
	sorted []live.NodeRequest
}

// NewRequestFeed returns a feed that calls changed after each change, and failed when it cannot read the CRD.
func (c *Client) NewRequestFeed(changed func(), failed func(error)) *RequestFeed {
	return &RequestFeed{client: c, changed: changed, failed: failed, items: map[types.UID]live.NodeRequest{}}
}

// All returns the requests, oldest first. The result must not be changed.
func (f *RequestFeed) All() []live.NodeRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sorted == nil {
		f.sorted = slices.SortedFunc(maps.Values(f.items), func(a, b live.NodeRequest) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
	}
	return f.sorted
}

func (f *RequestFeed) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.sorted = nil
	f.changed()
}

// Run keeps the feed current until ctx ends.
func (f *RequestFeed) Run(ctx context.Context) {
	// A watch would ask again and again for what an older role forbids.
	if _, err := f.readCRD(ctx); err != nil {
		return
	}
	stop := func() {}
	defer func() { stop() }()
	const named = "metadata.name=" + apiv1.CRDName
	crds := f.client.requests.crds
	open := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = named
		return crds.Watch(ctx, options)
	}
	// The CRD changes when it comes to be served, so each change starts afresh.
	store := newObjects(func(_, crd *metav1.PartialObjectMetadata) {
		stop()
		if crd != nil {
			stop = f.startFollowing(ctx, crd.UID)
		}
	})
	f.client.follow(ctx, source{
		resource: "customresourcedefinitions", kind: &metav1.PartialObjectMetadata{}, optional: true,
		ListWatch: &cache.ListWatch{ListWithContextFunc: cache.ListWithContextFunc(selecting(crds.List, named)), WatchFuncWithContext: open},
	}, store, nil)
}

// startFollowing follows the requests of one CRD. stop also forgets them.
func (f *RequestFeed) startFollowing(ctx context.Context, crd types.UID) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	store := newObjects(func(before, after *apiv1.NodeRequest) {
		if after == nil {
			f.edit(func() { delete(f.items, before.UID) })
		} else {
			f.put(ctx, crd, after)
		}
	})
	requests := f.client.requests
	var running sync.WaitGroup
	running.Go(func() {
		f.client.follow(ctx, source{
			resource: apiv1.Resource, kind: &apiv1.NodeRequest{}, optional: true,
			ListWatch: &cache.ListWatch{ListWithContextFunc: cache.ListWithContextFunc(selecting(requests.List, "")), WatchFuncWithContext: requests.Watch},
		}, store, nil)
	})
	return func() {
		cancel()
		running.Wait()
		f.edit(func() { clear(f.items) })
	}
}

func (f *RequestFeed) put(ctx context.Context, crd types.UID, object *apiv1.NodeRequest) {
	f.mu.Lock()
	known := f.items[object.UID]
	f.mu.Unlock()
	next := live.NodeRequest{NodeRequest: object, Orphaned: known.Orphaned}
	if object.DeletionTimestamp != nil && (known.NodeRequest == nil || known.DeletionTimestamp == nil) {
		// Deleting the CRD marks it first, and then each request. Its watch may lag, so only a read tells.
		now, err := f.readCRD(ctx)
		if err != nil {
			return
		}
		next.Orphaned = now == nil || now.UID != crd || now.DeletionTimestamp != nil
	}
	f.edit(func() { f.items[object.UID] = next })
}

// readCRD returns the CRD, or nil if there is none. It fails only when ctx ends.
func (f *RequestFeed) readCRD(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	for {
		bounded, cancel := context.WithTimeout(ctx, contactTimeout)
		crd, err := f.client.requests.crds.Get(bounded, apiv1.CRDName, metav1.GetOptions{})
		cancel()
		pause := askAgainAfter
		switch {
		case err == nil:
			return crd, nil
		case apierrors.IsNotFound(err):
			return nil, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case apierrors.IsForbidden(err):
			pause, err = forbiddenFor, fmt.Errorf("%w; %s", err, grantRights)
		}
		f.failed(err)
		if err := delay.For(ctx, pause); err != nil {
			return nil, err
		}
	}
}
