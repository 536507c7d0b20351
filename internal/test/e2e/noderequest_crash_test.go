package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

// crasher runs a server that is killed after each write to a request, a Node or a pod. The write has
// taken effect by then, and the server has had no answer.
type crasher struct {
	w      *world
	server *process
	// writing says that the running server has sent its one write, and due that this has taken effect.
	writing, due atomic.Bool
	crashes      int
}

func newCrasher(w *world) *crasher {
	c, steps := &crasher{w: w}, regexp.MustCompile(`/(noderequests|nodes|pods)/`)
	var err error
	w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet || !steps.MatchString(r.URL.Path) {
				next.ServeHTTP(rw, r)
				return
			}
			if first := !c.writing.Swap(true); first {
				next.ServeHTTP(httptest.NewRecorder(), r)
				c.due.Store(true)
			}
			<-r.Context().Done()
		})
	})
	w.must(err)
	c.server = spawn(w, "--session-ttl=5s")
	return c
}

// until replaces the server after each of its writes, until a check passes. The wait starts anew with each.
func (c *crasher) until(what string, check func() error) {
	const mostCrashes = 60
	w := c.w
	w.t.Helper()
	for ; c.crashes < mostCrashes; c.crashes++ {
		var err error
		w.eventually(what, func() error {
			if err = check(); c.due.Load() {
				return nil
			}
			return err
		})
		if err == nil {
			return
		}
		c.server.end(syscall.SIGKILL)
		// The next server need not wait for the lease to run out.
		_, err = w.etcd.Client.Delete(w.ctx, "/cked/leader/", clientv3.WithPrefix())
		w.must(err)
		c.due.Store(false)
		c.writing.Store(false)
		c.server = spawn(w, "--session-ttl=5s")
	}
	w.t.Fatalf("waiting for %s: the server goes on writing after %d crashes", what, c.crashes)
}

func TestACrashAfterEveryWriteForARequestLosesAndRepeatsNothing(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "1")
	w.addNodes("n2")
	installNodeRequests(w)
	before, report := w.looks("n1"), watchReady(w)
	c := newCrasher(w)

	applyRequests(w, "dimm", "nodeName: n1, action: Maintenance")
	c.until("the node is lent", func() error {
		body, err := rawRequest(w, "dimm")
		return errors.Join(err, contains(string(body), inPhase(cked.InMaintenance)))
	})
	equal(w, "pods on n1", slices.Contains(readyOn(w, "web"), "n1"), false)
	kubectl(w, "delete", "noderequest", "dimm", "--wait=false")
	c.until("the request is gone", func() error {
		if _, err := rawRequest(w, "dimm"); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	})

	equal(w, "the Node", w.looks("n1"), before)
	equal(w, "pods made", report().Created["web"], 2)
	accepted := slices.DeleteFunc(w.sent("create", "pods/eviction"), func(e testcluster.AuditEvent) bool { return e.Code != http.StatusCreated })
	equal(w, "evictions", len(accepted), 2)
	w.expect(0, "maintenance show n1", "maintenance/0", "maintained")
	if c.crashes < 10 {
		t.Errorf("the server crashed %d times, which is fewer than the steps of a request", c.crashes)
	}
}
