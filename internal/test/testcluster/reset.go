package testcluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// inFlight bounds the requests of one bulk job.
const inFlight = 16

// reset returns the cluster to how it started.
func (c *Cluster) reset(ctx context.Context) error {
	c.untilReset.run()
	c.kubelets.reset(c.opts.Delays)
	if err := Poll(ctx, "the test's objects to go", func() error { return c.sweeper.sweep(ctx) }); err != nil {
		return err
	}
	return c.skipAudit()
}

// A sweeper deletes every object, of any built-in kind, that the cluster did not start with.
// The namespace controller would take five seconds to begin, and would respect finalizers.
type sweeper struct {
	client    kubernetes.Interface
	metadata  metadata.Interface
	resources []schema.GroupVersionResource
	keep      map[types.UID]bool
}

type object struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

func (o object) isNamespace() bool { return o.resource.Resource == "namespaces" }

func newSweeper(client kubernetes.Interface, config *rest.Config) (*sweeper, error) {
	meta, err := metadata.NewForConfig(config)
	return &sweeper{client: client, metadata: meta, keep: map[types.UID]bool{}}, err
}

// keepExisting learns the kinds of object, and spares the objects that exist now.
func (s *sweeper) keepExisting(ctx context.Context) error {
	lists, err := s.client.Discovery().ServerPreferredResources()
	if err != nil {
		return err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return err
	}
	for r := range resources {
		if r.Group != "events.k8s.io" { // the same objects as the core group's events
			s.resources = append(s.resources, r)
		}
	}
	objects, err := s.leftovers(ctx)
	for _, o := range objects {
		s.keep[o.UID] = true
	}
	return err
}

// sweep makes one pass, and returns nil if another is not needed.
func (s *sweeper) sweep(ctx context.Context) error {
	objects, err := s.leftovers(ctx)
	if err != nil {
		return err
	}
	// Namespaces go first, to stop controllers from refilling them, and are finalized last, once empty.
	namespaces := slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !o.isNamespace() })
	contents := slices.DeleteFunc(objects, object.isNamespace)
	if err := inParallel(ctx, namespaces, s.delete); err != nil {
		return err
	}
	if len(contents) == 0 {
		return inParallel(ctx, namespaces, s.finalize)
	}
	if err := inParallel(ctx, contents, s.delete); err != nil {
		return err
	}
	return fmt.Errorf("found %d, such as %s %s", len(contents), contents[0].resource.Resource, contents[0].Name)
}

func (s *sweeper) leftovers(ctx context.Context) ([]object, error) {
	var mu sync.Mutex
	var objects []object
	err := inParallel(ctx, s.resources, func(ctx context.Context, r schema.GroupVersionResource) error {
		list, err := s.metadata.Resource(r).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, item := range list.Items {
			if !s.keep[item.UID] && !madeByAPIServer(item.ObjectMeta) {
				objects = append(objects, object{r, item.ObjectMeta})
			}
		}
		return nil
	})
	return objects, err
}

// madeByAPIServer recognizes the few objects that the API server adds after it is ready, and would add again.
func madeByAPIServer(o metav1.ObjectMeta) bool {
	return len(o.ManagedFields) == 1 && o.ManagedFields[0].Manager == "kube-apiserver"
}

func (s *sweeper) delete(ctx context.Context, o object) error {
	client := s.metadata.Resource(o.resource).Namespace(o.Namespace)
	var err error
	if !o.isNamespace() || o.DeletionTimestamp == nil {
		err = client.Delete(ctx, o.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			PropagationPolicy:  new(metav1.DeletePropagationBackground),
		})
	}
	// A definition's finalizer is what deletes its custom resources.
	if err == nil && len(o.Finalizers) > 0 && o.resource.Resource != "customresourcedefinitions" {
		_, err = client.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	}
	return ignoreNotFound(err)
}

func (s *sweeper) finalize(ctx context.Context, o object) error {
	namespaces := s.client.CoreV1().Namespaces()
	ns, err := namespaces.Get(ctx, o.Name, metav1.GetOptions{})
	if err == nil {
		ns.Spec = corev1.NamespaceSpec{}
		_, err = namespaces.Finalize(ctx, ns, metav1.UpdateOptions{})
	}
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// inParallel calls f on every item, whether or not some fail, and returns the first error.
func inParallel[T any](ctx context.Context, items []T, f func(context.Context, T) error) error {
	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, item := range items {
		group.Go(func() error { return f(ctx, item) })
	}
	return group.Wait()
}
