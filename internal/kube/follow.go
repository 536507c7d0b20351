package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/cked/cked/internal/delay"
)

// longestRest bounds the pause between two lists of a resource.
const longestRest = time.Minute

// source is something to list and watch.
type source struct {
	resource string
	kind     runtime.Object
	*cache.ListWatch
	// optional says that the resource may not exist, and that nodes can be drained without it.
	optional bool
}

// follow keeps a store current until ctx ends, and tells c.watches whenever it cannot. Every lasting
// watch goes through here. failed, if not nil, hears of each list or watch that has failed for good.
func (c *Client) follow(ctx context.Context, src source, store cache.TransformingStore, failed func(error)) {
	state := c.watches.add(src)
	defer c.watches.remove(state)
	// The default back-off reaches a minute, for which a drain would stand still after an outage.
	retry := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 3 * time.Second}
	backOff := retry.DelayWithReset(clock.RealClock{}, 2*time.Minute)
	for {
		// A reflector never asks for less than it has seen, so only a new one can follow a restored etcd.
		f := &follower{TransformingStore: store, source: src, state: state, patience: c.upkeep.Patience, ctx: state.begin(ctx)}
		reflector := cache.NewReflectorWithOptions(&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.open},
			src.kind, f, cache.ReflectorOptions{Name: src.resource, Backoff: &retry})
		err := reflector.ListAndWatchWithContext(f.ctx)
		f.endRead()
		switch {
		case err == nil || f.ctx.Err() != nil:
		case src.optional && apierrors.IsNotFound(err):
			state.current(f.ctx)
		default:
			state.fail(f.ctx, faultOf(err))
			if failed != nil {
				failed(err)
			}
		}
		if delay.For(ctx, max(backOff(), time.Until(f.restUntil))) != nil {
			return
		}
	}
}

// follower stands between one reflector, its source and its store, and judges each watch.
type follower struct {
	cache.TransformingStore
	source   source
	state    *watchState
	patience time.Duration
	// ctx ends when all has to be read afresh.
	ctx context.Context
	// streaming says that the objects come through a watch, which stays open after them.
	streaming atomic.Bool
	// readSince is when the first object of a list came, and nil once that list has ended.
	readSince atomic.Pointer[time.Time]
	// restUntil is when the resource may be listed again.
	restUntil time.Time
}

func (f *follower) beginRead(ctx context.Context) {
	f.readSince.Store(new(time.Now()))
	f.state.rereading(ctx)
}

// endRead keeps a large resource whose watch fails again and again from being listed back to back.
func (f *follower) endRead() {
	if since := f.readSince.Swap(nil); since != nil {
		f.restUntil = time.Now().Add(min(restFactor*time.Since(*since), longestRest))
	}
}

// list is for an API server that cannot stream a list. Left to itself, the reflector would gather
// that at full size.
func (f *follower) list(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
	f.streaming.Store(false)
	list, transform := &internalversion.List{}, f.Transformer()
	list.ResourceVersion, err = eachItem(ctx, f.source.ListWithContext, func(o runtime.Object) error {
		if len(list.Items) == 0 {
			f.beginRead(f.ctx)
		}
		kept, err := transform(o)
		if err == nil {
			list.Items = append(list.Items, kept.(runtime.Object))
		}
		return err
	})
	return list, err
}

func (f *follower) Replace(items []any, resourceVersion string) error {
	f.endRead()
	err := f.TransformingStore.Replace(items, resourceVersion)
	if err == nil && f.streaming.Load() {
		f.state.current(f.ctx)
	}
	return err
}

// open starts a watch. The API server sends no bookmarks for a resource in which nothing changes, so
// the only sure sign of life is that it ends the watch at the time asked for.
func (f *follower) open(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	a := &attempt{follower: f, initial: options.SendInitialEvents != nil, lasts: 4 * f.patience, events: make(chan watch.Event)}
	f.streaming.Store(a.initial)
	if !a.initial {
		if a.unproven = f.state.needsProof(); a.unproven {
			a.lasts = f.patience / 3
		}
		a.lasts = max(a.lasts.Truncate(time.Second), time.Second)
		options.TimeoutSeconds = new(int64(a.lasts.Seconds()))
	}
	ctx, a.stop = context.WithCancel(hearing(ctx, a.refused))
	// A login plugin that hangs heeds no context.
	unanswered := time.AfterFunc(a.longestSilence(), func() {
		a.fellSilent()
		a.stop()
	})
	upstream, err := f.source.WatchWithContext(ctx, options)
	unanswered.Stop()
	if err != nil {
		a.stop()
		return nil, err
	}
	if !a.initial && !a.unproven {
		f.state.current(ctx)
	}
	go a.relay(ctx, upstream)
	return a, nil
}

// attempt is one watch request.
type attempt struct {
	*follower
	// initial is true until a watch that begins with every object has sent them all.
	initial bool
	// unproven says that an earlier watch was opened and useless, so this one counts once it delivers.
	unproven bool
	lasts    time.Duration
	events   chan watch.Event
	stop     context.CancelFunc
}

func (a *attempt) Stop()                          { a.stop() }
func (a *attempt) ResultChan() <-chan watch.Event { return a.events }
func (a *attempt) longestSilence() time.Duration  { return a.lasts + a.patience }

// refused hears each try to open the watch that has failed. code is 0 if there was no answer.
func (a *attempt) refused(code int, err error) {
	switch {
	case code == http.StatusTooManyRequests:
		a.state.fail(a.ctx, statusFault(code))
	case code == 0 && a.initial:
		a.state.fail(a.ctx, faultOf(err))
	case code == 0:
		// The API server may have been stopped for a restore of its etcd. It would take a
		// resourceVersion from before that for one that is yet to come, and wait in silence.
		a.state.restart(a.ctx, faultOf(err))
	case code >= http.StatusInternalServerError && !a.initial:
		a.state.restart(a.ctx, statusFault(code))
	}
	// The reflector answers all else with a list, which tells.
}

func (a *attempt) fellSilent() {
	why := fault{cause: silent, err: fmt.Errorf("the watch has been silent for %s, as it is when a proxy keeps it open and forwards nothing", a.longestSilence())}
	if a.initial {
		a.state.fail(a.ctx, why)
	} else {
		a.state.restart(a.ctx, why)
	}
}

func (a *attempt) relay(ctx context.Context, upstream watch.Interface) {
	defer close(a.events)
	defer upstream.Stop()
	began, streamed := time.Now(), a.initial
	silence := time.NewTimer(a.longestSilence())
	defer silence.Stop()
	for first := true; ; first = false {
		var event watch.Event
		select {
		case event = <-upstream.ResultChan():
		case <-silence.C:
			if streamed && !a.initial {
				// This watch was not asked to end so soon, so it may only be quiet. The next one tells.
				return
			}
			a.fellSilent()
			event = watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(errors.New("the watch is silent")).ErrStatus}
		case <-ctx.Done():
			return
		}
		if event.Object == nil {
			if !streamed && time.Since(began) > a.lasts/2 {
				a.state.current(ctx)
			}
			return
		}
		a.judge(ctx, event, first)
		select {
		case a.events <- event:
			silence.Reset(a.longestSilence())
		case <-ctx.Done():
			return
		}
	}
}

func (a *attempt) judge(ctx context.Context, event watch.Event, first bool) {
	if event.Type == watch.Error {
		if err := apierrors.FromObject(event.Object); apierrors.IsTooManyRequests(err) {
			a.state.fail(ctx, fault{cause: aborted, err: err})
		}
		return
	}
	a.state.heard()
	switch {
	case first && a.initial:
		a.beginRead(ctx)
	case first && a.unproven:
		a.state.current(ctx)
	}
	if o, ok := event.Object.(metav1.Object); ok && event.Type == watch.Bookmark && o.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
		a.initial = false
	}
}
