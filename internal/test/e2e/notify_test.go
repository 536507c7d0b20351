package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/external/notify"
)

// chat is a webhook. While it hangs, it takes requests and answers none.
type chat struct {
	*httptest.Server
	w     *world
	hangs atomic.Bool
	mu    sync.Mutex
	got   []notify.Notification
}

func (w *world) chat() *chat {
	c := &chat{w: w}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notify.Notification
		body, err := io.ReadAll(r.Body)
		if c.hangs.Load() {
			<-r.Context().Done()
		} else if err == nil && json.Unmarshal(body, &n) == nil {
			w.t.Logf("%s", body)
			c.mu.Lock()
			defer c.mu.Unlock()
			if !slices.ContainsFunc(c.got, func(earlier notify.Notification) bool { return earlier.ID == n.ID }) {
				c.got = append(c.got, n)
			}
		}
	}))
	w.t.Cleanup(c.Close)
	return c
}

// await waits until the chat has got just these, as "n1 done", repeats aside. It returns the last.
func (c *chat) await(want ...string) (last notify.Notification) {
	c.w.t.Helper()
	c.w.eventually("the notifications", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		var got []string
		for _, last = range c.got {
			got = append(got, strings.TrimSpace(last.Rollout+" "+last.Node)+" "+string(last.Event))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
	return last
}

func TestNotificationsOutlastAReceiverThatHangsAndALeaderThatDies(t *testing.T) {
	w := newBlockedWorld(t)
	good, slow := w.chat(), w.chat()
	slow.hangs.Store(true)
	w.setCluster("decommission: {settle: 0s}")
	leader := spawn(w)
	awaitLeader(w)
	w.add("n3")
	w.awaitDone("n3", cked.Removed)
	w.setCluster(fmt.Sprintf("name: tokyo\ndecommission: {settle: 0s}\nnotify: [{url: %s}, {url_file: %s}]", slow.URL, w.file("url", good.URL+"\n")))

	w.add("n1", "--reason", "<!channel> bad disk")
	n := good.await("n1 needs-action")
	equal(w, "the cluster and queue", []string{n.Cluster, string(n.Queue)}, []string{"tokyo", "decommission"})
	equal(w, "the namespaces", n.Namespaces, []string{w.Namespace})
	equal(w, "the blocker", n.Blockers[0].Reason, cked.ReasonPDB)
	w.must(contains(n.Text, "needs action", "can never pass", "`‹!channel› bad disk`"))
	setMaxUnavailable(w, "web", 2)
	w.awaitDone("n1", cked.Removed)
	good.await("n1 needs-action", "n1 done")

	leader.end(syscall.SIGKILL)
	for _, lease := range candidates(w, 1) {
		_, err := w.etcd.Client.Revoke(w.ctx, lease)
		w.must(err)
	}
	slow.hangs.Store(false)
	w.serve()
	slow.await("n1 needs-action", "n1 done")

	w.setCluster("name: tokyo")
	w.eventually("the outbox is gone", func() error {
		stored, err := w.etcd.Client.Get(w.ctx, "/cked/outbox")
		if err == nil && stored.Count > 0 {
			return fmt.Errorf("it is %s", stored.Kvs[0].Value)
		}
		return err
	})
}

func TestAFailedRolloutIsNotifiedAndItsOutputStaysOutOfKubernetes(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	failures, command := w.chat(), w.script(`cat >>"$0.got"`)
	w.setCluster(fmt.Sprintf("procedures: {kernel: {command: [%s]}}\ndecommission: {settle: 0s}\nnotify: [{url: %s, events: [failed]}, {command: [%s]}]",
		w.script("echo '@all no space'; exit 1"), failures.URL, command))
	w.serve()

	w.ckecli("rollout", "start", "k", "--all", "--procedure", "kernel", "--soak", "0s")

	failures.await("k n1 failed", "k failed")
	w.eventually("the command's input", func() error { return contains(command.read(".got"), `"event":"needs-action"`, "＠all no space") })
	w.eventually("the condition", func() error { return contains(fmt.Sprint(w.node("n1").Status.Conditions), "needs action: hook") })
	events, err := w.Client.CoreV1().Events("").List(w.ctx, metav1.ListOptions{})
	w.must(err)
	equal(w, "Kubernetes shows the output", strings.Contains(fmt.Sprint(events, w.node("n1")), "no space"), false)
}

func TestARunNotifiesBeforeItEnds(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	done := w.chat()
	w.setCluster(fmt.Sprintf("decommission: {settle: 0s}\nnotify: [{url: %s}]", done.URL))
	// The command connects first, so it hears that the node is done before its own engine does.
	config := w.file("config.yml", fmt.Sprintf("endpoints: [%q]", slowButForTheFirst(w, w.etcd.Endpoints[0])))
	w.runs(0, "cked", []string{"--config", config, "--kubeconfig", w.Kubeconfig}, "decommission n1")
	done.await("n1 done")
}

// slowButForTheFirst returns a way to an endpoint on which answers come late, except on the first connection.
func slowButForTheFirst(w *world, endpoint string) string {
	const latency = 50 * time.Millisecond
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn, late time.Duration) {
		defer client.Close()
		server, err := net.Dial("tcp", strings.TrimPrefix(endpoint, "http://"))
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(client, lateReader{server, late})
	}
	go func() {
		for late := time.Duration(0); ; late = latency {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, late)
		}
	}()
	return "http://" + listener.Addr().String()
}

type lateReader struct {
	reader io.Reader
	by     time.Duration
}

func (r lateReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	<-time.After(r.by)
	return n, err
}

func TestATeamSeesWhatItBlocksWithKubectlAlone(t *testing.T) {
	w := newBlockedWorld(t)
	gate := w.script(`until [ -e "$0.open" ]; do sleep 0.1; done`)
	w.setCluster(fmt.Sprintf("decommission: {settle: 0s, hooks: {post_drain: {command: [%s]}}}", gate))
	pdb, err := w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Get(w.ctx, "web", metav1.GetOptions{})
	w.must(err)
	blocked := func() []corev1.Event {
		// This is what `kubectl describe` asks for.
		selector := "reason=DrainBlocked,involvedObject.kind=PodDisruptionBudget,involvedObject.name=web,involvedObject.uid=" + string(pdb.UID)
		events, err := w.Client.CoreV1().Events(w.Namespace).List(w.ctx, metav1.ListOptions{FieldSelector: selector})
		w.must(err)
		return events.Items
	}
	says := func(message string) func() error {
		return func() error {
			return contains(fmt.Sprint(w.node("n1").Status.Conditions), "MaintenancePlanned True", message)
		}
	}
	stop := w.serve()

	w.add("n1")

	w.eventually("the Event", func() error {
		return contains(fmt.Sprint(blocked()), "decommission of node n1 needs action", "can never pass")
	})
	w.eventually("the condition", says("needs action: pdb "+w.Namespace+"/web (Deployment "+w.Namespace+"/web); see `ckecli decommission show n1`"))
	stop()
	w.serve()
	setMaxUnavailable(w, "web", 2)
	w.eventually("the condition is cleared", func() error {
		if says("needs action")() == nil {
			return fmt.Errorf("it is %v", w.node("n1").Status.Conditions)
		}
		return nil
	})
	equal(w, "the Events", len(blocked()), 1)
	gate.open()
	w.awaitDone("n1", cked.Removed)
}
