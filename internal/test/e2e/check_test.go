package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func contains(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is missing from:\n%s", word, text)
		}
	}
	return nil
}

// expect runs ckecli, and checks its exit status and that it prints all the words.
func (w *world) expect(status int, command string, words ...string) string {
	w.t.Helper()
	o := w.try(strings.Fields(command)...)
	if err := contains(o.stdout+o.stderr, words...); err != nil || o.status != status {
		w.t.Fatalf("ckecli %s: exit status %d, want %d: %v\n%s%s", command, o.status, status, err, o.stdout, o.stderr)
	}
	return o.stdout
}

func equal[T any](w *world, what string, got, want T) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// looks is all of a Node that cked may change.
type looks struct {
	Labels, Annotations map[string]string
	Taints, Conditions  []string
	Cordoned            bool
}

func (w *world) looks(name string) looks {
	w.t.Helper()
	node := w.node(name)
	if node == nil {
		w.t.Fatalf("Node %s is gone", name)
	}
	l := looks{Labels: node.Labels, Annotations: node.Annotations, Cordoned: node.Spec.Unschedulable}
	// Kubernetes adds its own a moment after a Node registers or is cordoned.
	delete(l.Annotations, "node.alpha.kubernetes.io/ttl")
	maps.DeleteFunc(l.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "beta.kubernetes.io/") })
	for _, t := range node.Spec.Taints {
		if t.Key != corev1.TaintNodeUnschedulable {
			l.Taints = append(l.Taints, t.ToString())
		}
	}
	for _, c := range node.Status.Conditions {
		l.Conditions = append(l.Conditions, fmt.Sprintf("%s=%s", c.Type, c.Status))
	}
	slices.Sort(l.Taints)
	slices.Sort(l.Conditions)
	return l
}

func (w *world) awaitLooks(name, what string, check func(looks) bool) {
	w.t.Helper()
	w.eventually(name+" "+what, func() error {
		if l := w.looks(name); !check(l) {
			return fmt.Errorf("it has %+v", l)
		}
		return nil
	})
}

// awaitPhase waits for the server to say, in a status that holds all the words, what it is doing.
func awaitPhase(w *world, phase string, words ...string) {
	w.t.Helper()
	w.eventually("the status", func() error { return contains(w.try("status").stdout, append(words, `"phase": "`+phase+`"`)...) })
}

// never fails if the server has sent such a request.
func (w *world) never(verb, resource string) {
	w.t.Helper()
	if sent := w.sent(verb, resource); len(sent) > 0 {
		w.t.Errorf("the server sent %v", sent)
	}
}

// evicted returns the applications of the pods whose eviction was accepted, in order.
func (w *world) evicted() (apps []string) {
	w.t.Helper()
	for _, e := range w.sent("create", "pods/eviction") {
		if app, _, _ := strings.Cut(e.Name, "-"); e.Code == http.StatusCreated {
			apps = append(apps, app)
		}
	}
	return apps
}

// watchReady returns a function that reports on the pods since this call.
func watchReady(w *world) func() testcluster.ReadyReport {
	w.t.Helper()
	watcher, err := w.WatchReady(w.ctx)
	w.must(err)
	return func() testcluster.ReadyReport {
		w.t.Helper()
		report, err := watcher.Report(w.ctx)
		w.must(err)
		return report
	}
}

func awaitEvent(w *world, node string, kind cked.EventKind) listed {
	w.t.Helper()
	return w.await(node, "has "+string(kind)+" on its timeline", func(e listed) bool {
		return slices.ContainsFunc(e.Timeline, func(event cked.Event) bool { return event.Kind == kind })
	})
}

// intercept shows each request of the servers started from now on to see, before the API server
// gets it. see reports whether it has answered by itself.
func intercept(w *world, see func(http.ResponseWriter, *http.Request) bool) {
	var err error
	w.kubeconfig, err = w.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if !see(rw, r) {
				next.ServeHTTP(rw, r)
			}
		})
	})
	w.must(err)
}

// beforeLastLook runs act once, when the server has decided that a node is empty and is about to
// read its pods afresh.
func beforeLastLook(w *world, node string, act func() error) {
	var once sync.Once
	intercept(w, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("fieldSelector") == "spec.nodeName="+node {
			once.Do(func() { w.check(act()) })
		}
		return false
	})
}

// check is must for other goroutines than the test's.
func (w *world) check(err error) {
	if err != nil && w.ctx.Err() == nil {
		w.t.Error(err)
	}
}

// newBlockedWorld returns a cluster in which n1 has the two pods of web, whose budget has no room,
// and n2 and n3 are empty.
func newBlockedWorld(t *testing.T) *world {
	w := newWorld(t, "n1")
	w.protectedApp("web", 2, "0")
	w.addNodes("n2", "n3")
	return w
}
