package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// nodeHistory holds every version of every Node.
type nodeHistory struct {
	sync.Mutex
	// askedBy holds the reason in each version's cked/owner, which the test sets to the user who asks.
	askedBy map[string]string
	// changed receives for each new version.
	changed chan struct{}
}

func recordNodes(w *world) *nodeHistory {
	watcher, err := w.Client.CoreV1().Nodes().Watch(w.ctx, metav1.ListOptions{})
	w.must(err)
	h := &nodeHistory{askedBy: map[string]string{}, changed: make(chan struct{}, 1)}
	go func() {
		for event := range watcher.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok && event.Type != watch.Deleted {
				var o owner
				// A Node without the annotation has no owner.
				_ = json.Unmarshal([]byte(node.Annotations["cked/owner"]), &o)
				h.Lock()
				h.askedBy[node.ResourceVersion] = o.Reason
				h.Unlock()
				select {
				case h.changed <- struct{}{}:
				default:
				}
			}
		}
	}()
	return h
}

// laptopOf returns a laptop whose Kubernetes user is its own, with cked's role.
func laptopOf(w *world, user string) laptop {
	_, err := w.Client.RbacV1().ClusterRoleBindings().Create(w.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cked"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	w.must(err)
	kubeconfig, err := w.KubeconfigFor(user)
	w.must(err)
	return newLaptopWith(w, kubeconfig)
}

func TestTwoStatesUnderFaultsNeverChangeWhatTheOtherHasMarked(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, nodes, users := rand.New(rand.NewPCG(seed, 0)), []string{"a", "b", "c", "d"}, []string{"alice", "bob"}
			w := newWorld(t, nodes...)
			w.addNodes("stays", "only-alice", "only-bob")
			history, laptops := recordNodes(w), []laptop{laptopOf(w, users[0]), laptopOf(w, users[1])}
			ask := func(who int, node string) *process {
				p, _ := laptops[who].start("cked decommission --keep-node --allow budget --reason " + users[who] + " " + node)
				return p
			}
			for range 6 {
				// Both ask at once, often for the same node, and are killed after some write or other.
				node := nodes[random.IntN(len(nodes))]
				runs := []*process{ask(0, node), ask(1, []string{node, nodes[random.IntN(len(nodes))]}[random.IntN(2)])}
				for writes := 1 + random.IntN(10); writes > 0; writes-- {
					select {
					case <-history.changed:
					case <-runs[0].exited:
					case <-runs[1].exited:
					}
				}
				if random.IntN(3) == 0 {
					patchNode(w, node, `{"spec":{"unschedulable":false}}`)
				}
				for _, p := range runs {
					p.end(syscall.SIGKILL)
				}
				undo := []string{"cked decommission --cancel " + node, "ckecli uninstall --yes"}[random.IntN(2)]
				p, _ := laptops[random.IntN(2)].start(undo)
				<-p.exited
			}
			// Each finishes what it has begun, beside the marks of the other. One may have lost every
			// race, so each also has a node that the other never asks for.
			for who, user := range users {
				for _, node := range nodes {
					if strings.Contains(w.node(node).Annotations["cked/owner"], strconv.Quote(user)) {
						w.awaitExit(ask(who, node), 0)
					}
				}
				w.awaitExit(ask(who, "only-"+user), 0)
			}
			checkEachKeptToItsOwn(w, history, users)
		})
	}
}

// checkEachKeptToItsOwn goes by the resourceVersion in each patch, which says what it was applied to.
func checkEachKeptToItsOwn(w *world, history *nodeHistory, users []string) {
	requests, err := w.Audit()
	w.must(err)
	wrote := map[string]bool{}
	for _, request := range requests {
		var patch struct{ Metadata metav1.ObjectMeta }
		if request.Verb != "patch" || request.Resource != "nodes" || request.Code != http.StatusOK || !slices.Contains(users, request.User) {
			continue
		}
		w.must(json.Unmarshal(request.Body, &patch))
		var askedBy string
		w.eventually("the watch has shown that version", func() error {
			history.Lock()
			defer history.Unlock()
			var seen bool
			if askedBy, seen = history.askedBy[patch.Metadata.ResourceVersion]; !seen {
				return fmt.Errorf("%s patched an unknown version: %s", request.User, request.Body)
			}
			return nil
		})
		if wrote[request.User] = true; askedBy != "" && askedBy != request.User {
			w.t.Errorf("%s changed %s, which %s had marked: %s", request.User, request.Name, askedBy, request.Body)
		}
	}
	equal(w, "the users who wrote", len(wrote), len(users))
}
