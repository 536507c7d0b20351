package kube

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/cked/cked/internal/model/live"
)

// feed fills one table of the view from one resource.
type feed struct {
	group, resource string
	// list fills it once.
	list func(context.Context) error
	// watch keeps it filled, closes its result once it is, and offers any failure before that.
	watch func(ctx context.Context, client *Client, failed chan<- error) <-chan struct{}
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
	all := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	return feed{
		group: group, resource: resource,
		list: func(ctx context.Context) error {
			_, err := eachItem(ctx, all.ListWithContext, func(o runtime.Object) error { return s.Add(o) })
			return err
		},
		watch: func(ctx context.Context, client *Client, failed chan<- error) <-chan struct{} {
			go client.follow(ctx, source{resource: resource, kind: P(new(O)), ListWatch: all}, s, func(err error) {
				if !isClosed(s.filled) {
					select {
					case failed <- err:
					default:
					}
				}
			})
			return s.filled
		},
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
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
