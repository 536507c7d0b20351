package e2e

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// expiringCredentials has the servers started from now on turned away, with their watches ended,
// from when expire is called until renew is.
func expiringCredentials(w *world) (expire, renew func()) {
	var expired atomic.Bool
	session, endSession := context.WithCancel(w.ctx)
	var err error
	w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			if session.Err() == nil {
				defer context.AfterFunc(session, cancel)()
			} else if expired.Load() {
				http.Error(rw, "expired", http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(rw, r.WithContext(ctx))
		})
	})
	w.must(err)
	return sync.OnceFunc(func() { expired.Store(true); endSession() }), func() { expired.Store(false) }
}

func TestAnIdleLeaderSaysWhenItCannotSeeTheCluster(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	expire, renew := expiringCredentials(w)
	w.serve()
	awaitPhase(w, "completed", `"notices": []`)

	expire()
	awaitPhase(w, "completed", string(state.CutOff), "401 Unauthorized")

	renew()
	awaitPhase(w, "completed", `"notices": []`)
}

func TestAnIdleLeaderThatCannotSeeTheClusterGivesWay(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.sessionTTL = 3 * time.Second
	direct := w.kubeconfig
	expire, _ := expiringCredentials(w)
	w.serve()
	w.kubeconfig = direct
	w.serve()
	candidates(w, 2)
	awaitPhase(w, "completed")

	expire()

	w.awaitOutput(&w.log, "giving way to another server")
	w.add("n1")
	w.awaitDone("n1", cked.Removed)
}

func TestAnAPIServerThatCannotStreamListsIsReadInPages(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	var whole atomic.Int32
	intercept(w, func(rw http.ResponseWriter, r *http.Request) bool {
		query := r.URL.Query()
		// An API server may ignore the limit of a list at resourceVersion 0.
		if r.URL.Path == "/api/v1/pods" && !query.Has("watch") && !query.Has("fieldSelector") && (!query.Has("limit") || query.Has("resourceVersion")) {
			whole.Add(1)
		}
		if query.Has("sendInitialEvents") {
			http.Error(rw, "sendInitialEvents is forbidden", http.StatusUnprocessableEntity)
		}
		return query.Has("sendInitialEvents")
	})
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"web", "web"})
	equal(w, "lists of all pods at once", whole.Load(), 0)
}
