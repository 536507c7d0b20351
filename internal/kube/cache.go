package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
)

// Cache keeps a live.View up to date through watches.
type Cache struct {
	// Urgent receives once for any number of changes that the last Read asked to hear of, and
	// Other for the rest. Immediate receives besides, for such a change since that Read.
	Urgent, Other, Immediate chan struct{}

	mu    sync.Mutex
	view  *live.View
	focus live.Focus
	check *crossCheck
}

// Watch fills a cache and returns it. It is kept up to date until ctx ends.
func (c *Client) Watch(ctx context.Context) (*Cache, error) {
	cache := newCache()
	cache.check = c.check
	c.watches.change(func() { c.watches.listeners = append(c.watches.listeners, func() { cache.showOutage(c) }) })
	failed := make(chan error, 1)
	var filled []<-chan struct{}
	for _, f := range cache.feeds(c) {
		filled = append(filled, f.watch(ctx, c, failed))
	}
	for _, done := range filled {
		select {
		case <-done:
		case err := <-failed:
			return nil, explainRead(err)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return cache, nil
}

func (c *Cache) showOutage(client *Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.view.Outage = client.Status().Err
	c.signal(live.Urgent)
}

// View reads the cluster once, with the extensions of its API server.
func (c *Client) View(ctx context.Context) (*live.View, error) {
	view, err := c.read(ctx, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	if view.Extensions, err = c.extensions(ctx); err != nil {
		return nil, explainRead(err)
	}
	return view, nil
}

// NodeView reads the Nodes once, and nothing else.
func (c *Client) NodeView(ctx context.Context) (*live.View, error) {
	return c.read(ctx, func(resource string) bool { return resource == "nodes" })
}

// ViewAround is View without the pods of other nodes.
func (c *Client) ViewAround(ctx context.Context, node string) (*live.View, error) {
	view, err := c.read(ctx, func(resource string) bool { return resource != "pods" })
	if err != nil {
		return nil, err
	}
	pods, err := c.Pods(nil).OnNode(ctx, node)
	if err != nil {
		return nil, explainRead(err)
	}
	for i := range pods {
		view.Pods.Put(live.PodOf(&pods[i]))
	}
	return view, nil
}

func (c *Client) read(ctx context.Context, wanted func(resource string) bool) (*live.View, error) {
	cache := newCache()
	c.reading.Store(cache)
	defer c.reading.Store(nil)
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range cache.feeds(c) {
		if wanted(f.resource) {
			group.Go(func() error { return f.list(ctx) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, explainRead(err)
	}
	return cache.view, nil
}

// Progress returns how many Nodes and pods a read that is under way has got so far.
func (c *Client) Progress() (nodes, pods int, reading bool) {
	cache := c.reading.Load()
	if cache == nil {
		return 0, 0, false
	}
	cache.Peek(func(view *live.View) { nodes, pods = view.Nodes.Len(), view.Pods.Len() })
	return nodes, pods, true
}

func explainRead(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; %s", err, grantRights)
	}
	return fmt.Errorf("reading the cluster: %w", err)
}

func newCache() *Cache {
	return &Cache{view: live.NewView(), Urgent: make(chan struct{}, 1), Other: make(chan struct{}, 1), Immediate: make(chan struct{}, 1)}
}

// Read calls read with the view, which stands still meanwhile. read returns what it must hear of
// at once from now on.
func (c *Cache) Read(read func(*live.View) live.Focus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.Immediate:
	default:
	}
	c.focus = read(c.view)
}

// Peek is Read for work beside the loop, which leaves the focus as it is.
func (c *Cache) Peek(read func(*live.View)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read(c.view)
}

// Nodes returns every Node, sorted by name, for work that must not hold the cache up.
func (c *Cache) Nodes() []*corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.view.AllNodes())
}

func (c *Cache) signal(urgency live.Urgency) {
	switch urgency {
	case live.Ignored:
	case live.Debounced:
		delay.Wake(c.Other)
	case live.Urgent:
		delay.Wake(c.Urgent)
	case live.Immediate:
		delay.Wake(c.Immediate)
		delay.Wake(c.Urgent)
	}
}

// feeds lists what is watched. With a nil client it serves only to name the resources.
func (c *Cache) feeds(client *Client) []feed {
	var core, apps, policy, storage rest.Interface
	v := live.NewView()
	if client != nil {
		api := client.api
		v, core, apps = c.view, client.pruning, api.AppsV1().RESTClient()
		policy, storage = api.PolicyV1().RESTClient(), api.StorageV1().RESTClient()
	}
	return []feed{
		newFeed(c, core, "", "nodes", v.Nodes, live.NodeOf, live.NodeUrgency),
		newFeed(c, core, "", "pods", v.Pods, new(live.Trimmer).PodOf, live.PodUrgency),
		newFeed(c, policy, "policy", "poddisruptionbudgets", v.Budgets, live.BudgetOf, live.BudgetUrgency),
		newFeed(c, core, "", "persistentvolumes", v.Volumes, live.VolumeOf, live.ObjectUrgency),
		newFeed(c, core, "", "persistentvolumeclaims", v.Claims, live.ClaimOf, live.ObjectUrgency),
		newFeed(c, storage, "storage.k8s.io", "volumeattachments", v.Attachments, live.AttachmentOf, live.ObjectUrgency),
		newFeed(c, storage, "storage.k8s.io", "csinodes", v.CSINodes, live.CSINodeOf, live.ObjectUrgency),
		newFeed(c, apps, "apps", "deployments", v.Deployments, live.DeploymentOf, live.ObjectUrgency),
		newFeed(c, apps, "apps", "replicasets", v.ReplicaSets, live.ReplicaSetOf, live.ObjectUrgency),
		newFeed(c, apps, "apps", "daemonsets", v.DaemonSets, live.DaemonSetOf, live.ObjectUrgency),
		newFeed(c, core, "", "namespaces", v.Namespaces, live.NamespaceOf, live.ObjectUrgency),
		newFeed(c, core, "", "services", v.LocalServices, live.LocalServiceOf, live.ObjectUrgency),
		newFeed(c, apps, "apps", "statefulsets", v.StatefulSets, live.StatefulSetOf, live.ObjectUrgency),
	}
}
