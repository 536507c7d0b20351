package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
)

const (
	// leaseName is that of the Lease in kube-system by which a server claims the cluster.
	leaseName              = "cked"
	serverAnnotation       = "cked/server"
	uninstallingAnnotation = "cked/uninstalling"
)

// leases is unpaced, so that a claim never queues behind a drain's requests.
func (c *Client) leases() typedcoordinationv1.LeaseInterface {
	return c.unpaced.CoordinationV1().Leases(metav1.NamespaceSystem)
}

func holderOf(lease *coordinationv1.Lease) *state.Holder {
	return &state.Holder{
		State: cked.StateID(ptr.Deref(lease.Spec.HolderIdentity, "")), Generation: int64(ptr.Deref(lease.Spec.LeaseTransitions, 0)),
		Server: lease.Annotations[serverAnnotation], RenewedAt: ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
		Uninstalling: lease.Annotations[uninstallingAnnotation] != "", Version: lease.ResourceVersion,
	}
}

func explainLease(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s the Lease kube-system/%s: %w; %s", doing, leaseName, err, grantRights)
	}
	return fmt.Errorf("%s the Lease kube-system/%s: %w", doing, leaseName, err)
}

// Holder reads who has claimed the cluster. It returns nil if nobody has.
func (c *Client) Holder(ctx context.Context) (*state.Holder, error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	switch lease, err := c.leases().Get(ctx, leaseName, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, explainLease("reading", err)
	default:
		return holderOf(lease), nil
	}
}

// SetHolder writes the Lease if it is still at next.Version, or creates it if that is empty.
func (c *Client) SetHolder(ctx context.Context, next state.Holder) error {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	lease := &coordinationv1.Lease{
		TypeMeta:   metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, ResourceVersion: next.Version, Annotations: map[string]string{serverAnnotation: next.Server}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new(string(next.State)), LeaseTransitions: new(int32(next.Generation)), RenewTime: new(metav1.NewMicroTime(next.RenewedAt)),
		},
	}
	if next.Uninstalling {
		lease.Annotations[uninstallingAnnotation] = "true"
	}
	kind := types.MergePatchType
	if next.Version == "" {
		// A role that is confined to one name cannot POST, but it can apply. Each state is a field
		// manager of its own, so the second of two that try at once gets a conflict.
		kind = types.ApplyYAMLPatchType
	}
	body, err := json.Marshal(lease)
	if err == nil {
		_, err = c.leases().Patch(ctx, leaseName, kind, body, metav1.PatchOptions{FieldManager: "cked-" + string(next.State)})
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// This is the only request of an idle server, and so its only way to learn that its watches are wrong.
		c.check.note("the Lease", next.Version, func() bool { return false })
	}
	return explainLease("writing", err)
}

// DeleteLease gives up the claim, if the Lease is still as holder shows it.
func (c *Client) DeleteLease(ctx context.Context, holder *state.Holder) error {
	only := &metav1.Preconditions{ResourceVersion: &holder.Version}
	return explainLease("deleting", c.leases().Delete(ctx, leaseName, metav1.DeleteOptions{Preconditions: only}))
}

// LeaseWatch follows the Lease.
type LeaseWatch struct {
	// Changed receives once for any number of changes.
	Changed chan struct{}

	mu          sync.Mutex
	holder      *state.Holder
	uninstalled map[cked.StateID]bool
}

// WatchLease returns once the Lease has been read. It is followed until ctx ends.
func (c *Client) WatchLease(ctx context.Context) (*LeaseWatch, error) {
	w := &LeaseWatch{Changed: make(chan struct{}, 1), uninstalled: map[cked.StateID]bool{}}
	store := newObjects(func(_, lease *coordinationv1.Lease) {
		if lease == nil {
			w.set(nil)
		} else {
			w.set(holderOf(lease))
		}
	})
	read := make(chan struct{})
	store.listed = sync.OnceFunc(func() { close(read) })
	go c.follow(ctx, source{
		resource: "leases", kind: &coordinationv1.Lease{},
		ListWatch: cache.NewListWatchFromClient(c.unpaced.CoordinationV1().RESTClient(), "leases", metav1.NamespaceSystem,
			fields.OneTermEqualSelector("metadata.name", leaseName)),
	}, store, nil)
	select {
	case <-read:
		return w, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (w *LeaseWatch) set(holder *state.Holder) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holder = holder; holder != nil && holder.Uninstalling {
		w.uninstalled[holder.State] = true
	}
	delay.Wake(w.Changed)
}

// Holder returns who has claimed the cluster, or nil, and whether a state has been uninstalled since
// the watch began.
func (w *LeaseWatch) Holder(id cked.StateID) (holder *state.Holder, uninstalled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.holder, w.uninstalled[id]
}
