package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/test/testcluster"
)

func awaitHealth(w *world, code int, words ...string) {
	w.t.Helper()
	w.eventually("/health", func() error {
		reply := httptest.NewRecorder()
		w.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/health", nil))
		return contains(fmt.Sprint(reply.Code, " ", reply.Body), append(words, fmt.Sprint(code))...)
	})
}

// mutedWatches has a proxy keep some watches open and forward nothing more of them.
type mutedWatches struct {
	mu sync.Mutex
	// generation rises with each call of mute, which silences all watches opened before it.
	generation int
	// later says that the watches that are opened now are silent too.
	later bool
}

func (m *mutedWatches) mute(later bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.generation, m.later = m.generation+1, later
}

func muteWatchesOf(w *world, resource string) *mutedWatches {
	m := &mutedWatches{}
	var err error
	w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("watch") || !strings.HasSuffix(r.URL.Path, "/"+resource) {
				next.ServeHTTP(rw, r)
				return
			}
			m.mu.Lock()
			generation, silent := m.generation, m.later
			m.mu.Unlock()
			muted := func() bool {
				m.mu.Lock()
				defer m.mu.Unlock()
				return silent || generation != m.generation
			}
			next.ServeHTTP(mutedWriter{rw, muted}, r)
			if muted() {
				<-r.Context().Done()
			}
		})
	})
	w.must(err)
	return m
}

type mutedWriter struct {
	http.ResponseWriter
	muted func() bool
}

func (m mutedWriter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m mutedWriter) Write(p []byte) (int, error) {
	if m.muted() {
		return len(p), nil
	}
	return m.ResponseWriter.Write(p)
}

func TestAWatchThatFallsSilentIsReportedAndRenewed(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.sessionTTL = 2 * time.Second
	watches := muteWatchesOf(w, "nodes")
	w.serve()
	awaitPhase(w, "completed", `"notices": []`)

	watches.mute(true)
	w.addNodes("n3")
	awaitPhase(w, "completed", string(state.CutOff), "cannot watch nodes", "proxy")
	awaitHealth(w, http.StatusInternalServerError, "Kubernetes")

	watches.mute(false)
	awaitPhase(w, "completed", `"notices": []`)
	awaitHealth(w, http.StatusOK)
	w.add("n3")
	w.awaitDone("n3", cked.Removed)
}

func TestAThrottledWatchIsNotOpen(t *testing.T) {
	for _, resource := range []string{"pods", "leases", "customresourcedefinitions"} {
		t.Run(resource, func(t *testing.T) {
			w := newWorld(t, "n1")
			var throttled atomic.Bool
			var opened atomic.Int32
			session, endSession := context.WithCancel(w.ctx)
			defer endSession()
			var err error
			w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
					ctx, cancel := context.WithCancel(r.Context())
					defer cancel()
					switch {
					case !r.URL.Query().Has("watch") || !strings.HasSuffix(r.URL.Path, "/"+resource):
					case throttled.Load():
						rw.Header().Set("Retry-After", "1")
						http.Error(rw, "Too many requests, please try again later.", http.StatusTooManyRequests)
						return
					case session.Err() == nil:
						opened.Add(1)
						defer context.AfterFunc(session, cancel)()
					}
					next.ServeHTTP(rw, r.WithContext(ctx))
				})
			})
			w.must(err)
			w.serve()
			w.eventually("the watch", func() error { return contains(fmt.Sprint(opened.Load() > 0), "true") })

			throttled.Store(true)
			endSession()
			awaitPhase(w, "completed", string(state.CutOff), "cannot watch "+resource, "429 Too Many Requests")

			throttled.Store(false)
			awaitPhase(w, "completed", `"notices": []`)
		})
	}
}

func TestAViewThatFreshReadsKeepContradictingIsReadAgain(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	watches := muteWatchesOf(w, "nodes")
	w.serve()
	awaitPhase(w, "completed")

	watches.mute(false)
	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	if reads := len(w.sent("get", "nodes")); reads > 40 {
		t.Errorf("the Node was read %d times", reads)
	}
	w.must(contains(w.log.String(), "fresh reads"))
}

// holdingBalancer hides an outage of the API server, as a load balancer may: hold ends the watches as
// the API server would, and keeps new requests waiting until release.
func holdingBalancer(w *world) (hold func() (release func())) {
	var held sync.RWMutex
	session, endSession := context.WithCancel(w.ctx)
	var err error
	w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			held.RLock()
			early := session.Err() == nil
			held.RUnlock()
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			if early && r.URL.Query().Has("watch") {
				defer context.AfterFunc(session, cancel)()
				// The proxy would abort the stream.
				defer func() { _ = recover() }()
			}
			next.ServeHTTP(rw, r.WithContext(ctx))
		})
	})
	w.must(err)
	return func() func() {
		held.Lock()
		endSession()
		return held.Unlock
	}
}

func TestTheViewFollowsARestoreOfTheClustersEtcd(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Objects: func(func(runtime.Object) bool) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster)
	nodes := w.Client.CoreV1().Nodes()
	for _, name := range []string{"n1", "n2", "n3"} {
		_, err := nodes.Create(w.ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}, metav1.CreateOptions{})
		w.must(err)
	}
	restore, err := w.Backup(w.ctx)
	w.must(err)
	// The server's watches come to be far ahead of the backup.
	for i := range 200 {
		patchNode(w, "n2", fmt.Sprintf(`{"metadata":{"labels":{"turn":"%d"}}}`, i))
	}
	w.must(nodes.Delete(w.ctx, "n1", metav1.DeleteOptions{}))
	hold := holdingBalancer(w)
	w.serve()
	w.add("n3")
	w.awaitDone("n3", cked.Removed)

	release := hold()
	w.must(restore())
	release()

	w.add("n1")
	w.awaitDone("n1", cked.Removed)
	if w.node("n1") != nil {
		t.Error("the Node is still there")
	}
	w.must(contains(w.log.String(), "restore of the cluster's etcd"))
	if records := strings.Count(w.log.String(), " record="); records > 60 {
		t.Errorf("the server made %d records", records)
	}
	awaitHealth(w, http.StatusOK)
}

func TestAFullEtcdIsNamedWithItsRemedy(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.serve()
	awaitPhase(w, "completed")
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		members, err := w.etcd.Client.MemberList(w.ctx)
		w.must(err)
		_, err = pb.NewMaintenanceClient(w.etcd.Client.ActiveConnection()).Alarm(w.ctx,
			&pb.AlarmRequest{Action: action, MemberID: members.Members[0].ID, Alarm: pb.AlarmType_NOSPACE})
		w.must(err)
	}

	alarm(pb.AlarmRequest_ACTIVATE)
	w.expect(1, "decommission add n1 --yes", "NOSPACE", "etcdctl defrag", "etcdctl alarm disarm")
	w.expect(1, "status", "NOSPACE", "etcdctl alarm disarm")
	awaitHealth(w, http.StatusInternalServerError, "NOSPACE")

	alarm(pb.AlarmRequest_DEACTIVATE)
	awaitHealth(w, http.StatusOK)
	w.add("n1")
	w.awaitDone("n1", cked.Removed)
}

func TestTheListOfANodesPodsIsPaged(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 3, "3")
	w.addNodes("n2")
	var whole, continued atomic.Int32
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		query := r.URL.Query()
		if !strings.HasPrefix(query.Get("fieldSelector"), "spec.nodeName") {
			return false
		}
		if query.Has("continue") {
			continued.Add(1)
		}
		if !query.Has("limit") {
			whole.Add(1)
			return false
		}
		query.Set("limit", "1")
		r.URL.RawQuery = query.Encode()
		return false
	})
	access, err := config.Flags{Kubeconfig: w.kubeconfig}.Kubernetes()
	w.must(err)
	client, err := kube.Connect(w.ctx, access)
	w.must(err)

	pods, err := client.Pods(nil).OnNode(w.ctx, "n1")

	w.must(err)
	equal(w, "pods", len(pods), 3)
	equal(w, "lists with no limit", whole.Load(), 0)
	equal(w, "later pages", continued.Load() >= 2, true)
}
