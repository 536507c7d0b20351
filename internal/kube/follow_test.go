package kube

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/cked/cked/internal/delay"
)

// followPods follows a source until the test ends. Its tests run on the clock of synctest.
func followPods(t *testing.T, optional bool, list cache.ListWithContextFunc, open cache.WatchFuncWithContext) *Client {
	c := &Client{upkeep: &Upkeep{Patience: defaultPatience}, watches: &watches{log: slog.New(slog.DiscardHandler)}}
	src := source{resource: "pods", kind: &corev1.Pod{}, optional: optional, ListWatch: &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: open}}
	go c.follow(t.Context(), src, newObjects(func(_, _ *corev1.Pod) {}), nil)
	return c
}

func refuseWatch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return nil, apierrors.NewServiceUnavailable("no watches")
}

func TestALargeResourceIsNotListedBackToBack(t *testing.T) {
	for name, lastPage := range map[string]error{"its watch fails": nil, "its last page fails": errors.New("cut off")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var lists atomic.Int32
				followPods(t, false, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					if options.Continue == "" {
						lists.Add(1)
						return &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "more"}, Items: make([]corev1.Pod, 1)}, nil
					}
					_ = delay.For(ctx, 15*time.Second)
					return &corev1.PodList{}, lastPage
				}, refuseWatch)

				_ = delay.For(t.Context(), 10*time.Minute-time.Second)

				if n := lists.Load(); n != 10 {
					t.Errorf("a list that takes 15 s was made %d times in 10 minutes, want 10", n)
				}
			})
		})
	}
}

func TestAnOptionalResourceThatIsNotServedIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var back atomic.Bool
		c := followPods(t, true, func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			if back.Load() {
				return nil, apierrors.NewNotFound(corev1.Resource("pods"), "")
			}
			return nil, apierrors.NewServiceUnavailable("restarting")
		}, refuseWatch)
		synctest.Wait()
		if c.Status().Err == nil {
			t.Fatal("the outage is not shown")
		}

		back.Store(true)
		_ = delay.For(t.Context(), time.Minute)

		if err := c.Status().Err; err != nil {
			t.Errorf("the outage is over, and still shown: %v", err)
		}
	})
}

func TestAQuietResourceWithoutBookmarksStaysCurrentAndIsListedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lists, outages atomic.Int32
		c := followPods(t, false, func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			lists.Add(1)
			return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}, nil
		}, func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, apierrors.NewBadRequest("this API server cannot stream a list")
			}
			quiet := watch.NewRaceFreeFake()
			time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second, quiet.Stop)
			return quiet, nil
		})
		c.watches.change(func() { c.watches.listeners = append(c.watches.listeners, func() { outages.Add(1) }) })

		_ = delay.For(t.Context(), time.Hour)

		if lists.Load() != 1 || outages.Load() != 0 {
			t.Errorf("an hour brought %d lists and %d changes of status", lists.Load(), outages.Load())
		}
	})
}
