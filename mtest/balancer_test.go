//go:build mtest

package mtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/mtest/lab"
)

// balancer is a load balancer that sends calls to the ready endpoints of Services. It never tries
// a call twice.
type balancer struct {
	mu sync.Mutex
	// backends is by Service. One this small has a single EndpointSlice.
	backends map[string][]backend
	// fewest is the least number of backends that a Service has had since its traffic began.
	fewest   map[string]int
	inFlight map[string]int
}

type backend struct{ address, node string }

func (w *world) startBalancer() *balancer {
	b := &balancer{backends: map[string][]backend{}, fewest: map[string]int{}, inFlight: map[string]int{}}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(w.kube.DiscoveryV1().RESTClient(), "endpointslices", namespace, fields.Everything()),
		ObjectType:    &discoveryv1.EndpointSlice{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(slice any) { b.observe(slice.(*discoveryv1.EndpointSlice)) },
			UpdateFunc: func(_, slice any) { b.observe(slice.(*discoveryv1.EndpointSlice)) },
		},
	})
	go informer.RunWithContext(w.ctx)
	return b
}

func (b *balancer) observe(slice *discoveryv1.EndpointSlice) {
	var ready []backend
	for _, e := range slice.Endpoints {
		if *e.Conditions.Ready && e.NodeName != nil {
			ready = append(ready, backend{e.Addresses[0], *e.NodeName})
		}
	}
	service := slice.Labels[discoveryv1.LabelServiceName]
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends[service], b.fewest[service] = ready, min(b.fewest[service], len(ready))
}

func (b *balancer) backendsOf(service string) []backend {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.backends[service]
}

// release answers a pod once it gets no more calls. It does what a sleep in preStop does for a
// real application, however slow the machine is.
func (b *balancer) release(_ http.ResponseWriter, r *http.Request) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	// If the wait runs out, the pod stops and calls to it fail.
	_ = testcluster.Poll(r.Context(), "a pod to be idle", func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		busy := b.inFlight[address] > 0
		for _, backends := range b.backends {
			busy = busy || slices.ContainsFunc(backends, func(to backend) bool { return to.address == address })
		}
		return expect(!busy, "it is not")
	})
}

// call sends the nth call to a Service.
func (b *balancer) call(ctx context.Context, service string, n int) (backend, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	backends := b.backends[service]
	if len(backends) == 0 {
		return backend{}, errors.New("no endpoint is ready")
	}
	to := backends[n%len(backends)]
	b.inFlight[to.address]++
	b.mu.Unlock()
	err := get(ctx, to.address)
	b.mu.Lock()
	b.inFlight[to.address]--
	return to, err
}

// get calls one pod on a new connection, as Go repeats a request that fails on an old one.
func get(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s:%d/", address, appPort), nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return errors.Join(err, expect(response.StatusCode == http.StatusOK && len(body) > 0, "%s answers %s, %q", address, response.Status, body))
}

// traffic is a client that calls one Service many times a second.
type traffic struct {
	balancer *balancer
	service  string
	stop     func()
	// lost is a worker that the test took away, with its pods.
	lost *lab.Host

	mu       sync.Mutex
	answered int
	// failures is by node.
	failures map[string][]error
}

// call starts traffic that lasts until it is checked.
func (w *world) call(service string) *traffic {
	b := w.balancer
	b.mu.Lock()
	b.fewest[service] = len(b.backends[service])
	b.mu.Unlock()

	ctx, cancel := context.WithCancel(w.t.Context())
	var calls sync.WaitGroup
	tr := &traffic{balancer: b, service: service, failures: map[string][]error{}, stop: func() { cancel(); calls.Wait() }}
	calls.Go(func() {
		for n, tick := 0, time.Tick(w.stretch(40*time.Millisecond)); ctx.Err() == nil; n++ {
			calls.Go(func() { tr.note(b.call(ctx, service, n)) })
			<-tick
		}
	})
	return tr
}

func (tr *traffic) note(to backend, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	switch {
	case err == nil:
		tr.answered++
	case !errors.Is(err, context.Canceled):
		tr.failures[to.node] = append(tr.failures[to.node], err)
	}
}

// check fails the test if a call failed or fewer pods than the budget's were ever Ready. Only what
// a lost worker took with it is excused.
func (tr *traffic) check(t *testing.T, minAvailable int) {
	t.Helper()
	tr.stop()
	tr.balancer.mu.Lock()
	fewest := tr.balancer.fewest[tr.service]
	tr.balancer.mu.Unlock()
	t.Logf("%s answered %d calls, with %d pods Ready at the fewest", tr.service, tr.answered, fewest)
	if tr.answered == 0 || tr.lost == nil && fewest < minAvailable {
		t.Errorf("want some calls, and %d pods or more", minAvailable)
	}
	for node, errs := range tr.failures {
		if tr.lost == nil || node != tr.lost.Name {
			t.Errorf("%d calls to %s failed on node %q, the first with: %v", len(errs), tr.service, node, errs[0])
		}
	}
}
