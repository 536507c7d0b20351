package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
)

// feed fills one table of the view from one resource.
type feed struct {
	group, resource string
	// list fills it once.
	list func(context.Context) error
	// watch keeps it filled, closes its result once it is, and offers any failure before that.
	watch func(ctx context.Context, failed chan<- error) <-chan struct{}
}

// object is a pointer to an API type.
type object[O any] interface {
	*O
	runtime.Object
	metav1.Object
}

// newFeed returns a feed that keeps what trim makes of each object, unless that is nil.
func newFeed[O, T any, P object[O]](c *Cache, client rest.Interface, group, resource string, table *live.Table[T],
	trim func(P) *T, urgency func(f live.Focus, before, after *T) live.Urgency,
) feed {
	s := &store[O, T, P]{cache: c, table: table, trim: trim, urgency: urgency, filled: make(chan struct{})}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	return feed{
		group: group, resource: resource,
		list: func(ctx context.Context) error {
			_, err := eachItem(ctx, source, func(o runtime.Object) error { return s.Add(o) })
			return err
		},
		watch: func(ctx context.Context, failed chan<- error) <-chan struct{} {
			go s.follow(ctx, source, resource, failed)
			return s.filled
		},
	}
}

// eachItem reads a resource a page at a time, and returns the resourceVersion of what it has read.
func eachItem(ctx context.Context, source *cache.ListWatch, see func(runtime.Object) error) (string, error) {
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := source.ListWithContext(ctx, options)
		if list, ok := page.(metav1.ListInterface); ok {
			version = list.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 2
	if err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, see); err != nil {
		return "", err
	}
	return version, nil
}

// store receives a reflector's objects. An informer would keep a second index of them all.
type store[O, T any, P object[O]] struct {
	cache   *Cache
	table   *live.Table[T]
	trim    func(P) *T
	urgency func(f live.Focus, before, after *T) live.Urgency
	filled  chan struct{}
	once    sync.Once
}

func (s *store[O, T, P]) follow(ctx context.Context, source *cache.ListWatch, resource string, failed chan<- error) {
	// The default back-off reaches a minute, for which a drain would stand still after an outage.
	retry := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 3 * time.Second}
	trimming := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return s.listTrimmed(ctx, source)
		},
		WatchFuncWithContext: source.WatchFuncWithContext,
	}
	ctx = hearing(ctx, func(err error) { s.cache.hear(resource, err) })
	reflector := cache.NewReflectorWithOptions(trimming, P(new(O)), s, cache.ReflectorOptions{Name: resource, Backoff: &retry})
	backOff := retry.DelayFunc()
	for {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
			select {
			case failed <- err:
			default:
				klog.ErrorS(err, "watch failed", "resource", resource)
			}
		}
		if delay.For(ctx, backOff()) != nil {
			return
		}
	}
}

// listTrimmed is for an API server that cannot stream a list. Left to itself, the reflector would
// gather that at full size.
func (s *store[O, T, P]) listTrimmed(ctx context.Context, source *cache.ListWatch) (_ runtime.Object, err error) {
	list := &internalversion.List{}
	list.ResourceVersion, err = eachItem(ctx, source, func(o runtime.Object) error {
		t, err := s.convert(o)
		list.Items = append(list.Items, t)
		return err
	})
	return list, err
}

// trimmed stands for an object while a reflector gathers the first list, so that the whole
// cluster is never in memory at full size.
type trimmed[T any] struct {
	key   live.Key
	value *T
}

func (t *trimmed[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: t.key.Namespace, Name: t.key.Name}
}

func (t *trimmed[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject need not copy what is never changed.
func (t *trimmed[T]) DeepCopyObject() runtime.Object { return t }

func (s *store[O, T, P]) convert(item any) (*trimmed[T], error) {
	switch o := item.(type) {
	case *trimmed[T]:
		return o, nil
	case P:
		return &trimmed[T]{live.Key{Namespace: o.GetNamespace(), Name: o.GetName()}, s.trim(o)}, nil
	default:
		return nil, fmt.Errorf("unexpected %T in a watch", item)
	}
}

func (s *store[O, T, P]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.convert(item) }
}

func (s *store[O, T, P]) Add(item any) error    { return s.change(item, true) }
func (s *store[O, T, P]) Update(item any) error { return s.change(item, true) }
func (s *store[O, T, P]) Delete(item any) error { return s.change(item, false) }
func (s *store[O, T, P]) Resync() error         { return nil }

func (s *store[O, T, P]) change(item any, exists bool) error {
	t, err := s.convert(item)
	if err != nil {
		return err
	}
	if !exists {
		t.value = nil
	}
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if o, ok := item.(P); ok {
		s.table.Version = max(s.table.Version, live.VersionOf(o.GetResourceVersion()))
	}
	s.cache.signal(s.urgency(s.cache.focus, s.table.Get(t.key), t.value))
	s.set(t)
	return nil
}

func (s *store[O, T, P]) set(t *trimmed[T]) {
	if t.value == nil {
		s.table.Delete(t.key)
	} else {
		s.table.Put(t.value)
	}
}

func (s *store[O, T, P]) Replace(items []any, resourceVersion string) error {
	fresh := make(map[live.Key]*trimmed[T], len(items))
	for _, item := range items {
		t, err := s.convert(item)
		if err != nil {
			return err
		}
		fresh[t.key] = t
	}
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	for old := range s.table.All() {
		if key := s.table.KeyOf(old); fresh[key] == nil {
			s.table.Delete(key)
		}
	}
	for _, t := range fresh {
		s.set(t)
	}
	s.table.Version = live.VersionOf(resourceVersion)
	s.cache.signal(live.Urgent)
	s.once.Do(func() { close(s.filled) })
	return nil
}
