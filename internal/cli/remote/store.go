// Package remote lets the queue commands work with only a kubeconfig. It shows the cluster's
// NodeRequests as the entries of a state, and turns changes to those entries into changes to the requests.
package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

const (
	callTimeout = 30 * time.Second
	// downAfter is how old a claim gets before its server counts as down. A leader renews it each minute.
	downAfter = 3 * time.Minute
	// rereadPause is the least time between two reads of all requests.
	rereadPause = 200 * time.Millisecond
)

// ErrNotInstalled says that the cluster does not have the CustomResourceDefinition.
var ErrNotInstalled = errors.New("NodeRequests are not installed; with `kubectl apply -f deploy/requests` that server takes requests from anyone with a kubeconfig and a role")

// Store is the NodeRequests of one cluster, as one user sees them.
//
// Its entries have indexes of its own, because a request has none until the server has seen it, and
// keeps that of a state which may since have been replaced. Shown gives the server's.
type Store struct {
	// User is the caller, as the API server knows them.
	User string

	client *kube.Client
	holder *state.Holder
	nodes  *live.View

	// seen holds the last version of each request, even of one that has been deleted since.
	seen map[types.UID]*apiv1.NodeRequest
	ids  map[types.UID]cked.EntryID
	next int64
	// groups holds the requests behind each entry.
	groups map[cked.EntryID]group
	// unanswered is what Unanswered reports.
	unanswered bool
}

// Open returns the requests to the server that has the claim.
func Open(ctx context.Context, client *kube.Client, holder *state.Holder) (*Store, error) {
	s := &Store{client: client, holder: holder, seen: map[types.UID]*apiv1.NodeRequest{}, ids: map[types.UID]cked.EntryID{}}
	// The API server checks the caller's rights before it looks for the resource.
	installed, err := client.ServesNodeRequests(ctx)
	if err != nil {
		return nil, err
	} else if !installed {
		return nil, ErrNotInstalled
	}
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err = client.NodeRequests().List(bounded, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, explain("listing the NodeRequests", err)
	}
	if s.User, err = client.User(ctx); err != nil {
		return nil, err
	}
	s.nodes, err = client.NodeView(ctx)
	return s, err
}

func (s *Store) list(ctx context.Context) ([]apiv1.NodeRequest, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	all, err := s.client.NodeRequests().All(ctx)
	if err != nil {
		return nil, explain("listing the NodeRequests", err)
	}
	return all, nil
}

func explain(doing string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w; the ClusterRole cked-viewer may look, cked-operator may also reboot and maintain, and cked-admin may also decommission and approve", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Load reads the requests. The state has the default settings, since the server's are out of reach.
func (s *Store) Load(ctx context.Context) (*state.State, error) {
	items, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	s.take(items)
	return s.state(), nil
}

// Down returns why the server is taken to be down, by its claim as Open was given it, or nil.
func (s *Store) Down() error { return down(s.holder) }

// CheckLeader fails unless a server has renewed its claim lately.
func (s *Store) CheckLeader(ctx context.Context) error {
	holder, err := s.client.Holder(ctx)
	if err != nil {
		return err
	}
	return down(holder)
}

func down(holder *state.Holder) error {
	if holder == nil {
		return errors.New("no cked server has the claim on this cluster")
	}
	if silent := time.Since(holder.RenewedAt); silent > downAfter {
		return fmt.Errorf("%s seems to be down, as it last renewed its claim %s ago", holder, silent.Round(time.Second))
	}
	return nil
}

// Mirror follows the requests.
type Mirror struct {
	store   *Store
	changed chan struct{}
	stale   atomic.Bool
	last    *state.State
}

// Watch follows the requests until ctx ends.
func (s *Store) Watch(ctx context.Context) *Mirror {
	m := &Mirror{store: s, changed: make(chan struct{}, 1)}
	m.stale.Store(true)
	go func() {
		for ctx.Err() == nil {
			// A new watch begins with every object, so nothing is lost between two of them. It is
			// renewed each minute, in case a proxy keeps it open and forwards nothing.
			bounded, cancel := context.WithTimeout(ctx, time.Minute)
			if w, err := s.client.NodeRequests().Watch(bounded, metav1.ListOptions{}); err == nil {
				for range w.ResultChan() {
					m.stale.Store(true)
				}
				w.Stop()
			}
			cancel()
			m.stale.Store(true)
			_ = delay.For(ctx, time.Second)
		}
	}()
	go func() {
		for delay.For(ctx, rereadPause) == nil {
			if m.stale.Load() && len(m.changed) == 0 {
				m.changed <- struct{}{}
			}
		}
	}()
	return m
}

// Changed receives once for any number of changes.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// State reads the requests again if they have changed.
func (m *Mirror) State(ctx context.Context) (_ *state.State, err error) {
	if m.stale.Swap(false) {
		if m.last, err = m.store.Load(ctx); err != nil {
			m.stale.Store(true)
		}
	}
	return m.last, err
}
